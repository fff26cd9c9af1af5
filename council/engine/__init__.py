"""Plays the game: turns, players, the helper model, and the trace that results."""
