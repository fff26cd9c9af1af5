"""The demo: a council of tiny local models, and the questions written for it."""
