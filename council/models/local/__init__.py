"""Seats that run a transformers checkpoint in this process."""
