"""Rules that call a model."""
