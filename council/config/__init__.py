"""The council file: its keys and its loader."""
