"""The Jinja templates, one role a file, and their loader."""
