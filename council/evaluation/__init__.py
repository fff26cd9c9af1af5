"""Comparing decision rules on stored traces."""
