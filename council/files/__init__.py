"""Readers and writers of questions, votes, traces and fits."""
