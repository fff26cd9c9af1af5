"""Tallies, and the other arithmetic that the rules share."""
