"""Users' tables in any format, as rows of named cells. It knows nothing of what the cells mean."""
