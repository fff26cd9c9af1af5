"""The labels of a table: drawing rows for a person, reading their golds back, and checking that they are fair."""
