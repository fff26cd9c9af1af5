"""Recorded votes: answers that people already have from their models."""
