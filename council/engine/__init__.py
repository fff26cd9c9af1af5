"""Plays the game: turns, players, the judge, and the trace that results."""
