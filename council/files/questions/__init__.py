"""From a table's rows to questions: their wording, their options and their golds."""
