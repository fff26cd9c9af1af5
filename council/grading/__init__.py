"""A table in, a verdict table out: `decide`, `aggregate` and `sample`."""
