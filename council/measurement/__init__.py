"""Figures about the graded systems, from verdicts and labels."""
