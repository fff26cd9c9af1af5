"""A simulation: made-up seats play the real game. No model is called."""
