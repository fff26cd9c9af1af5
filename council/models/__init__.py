"""Calling models: requests, limits, retries and failures."""
