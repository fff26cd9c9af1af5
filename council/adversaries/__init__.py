"""Attacks on a council: who lies, when, and how."""
