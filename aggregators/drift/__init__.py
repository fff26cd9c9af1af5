"""Noticing when seats stop behaving as they did, and which labels can be learned from. It serves every rule."""
