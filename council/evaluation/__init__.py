"""Studies of stored work: comparing rules, attacking them, measuring rates and choosing seats."""
