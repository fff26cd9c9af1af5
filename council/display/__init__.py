"""How any result is shown: in a terminal, in a notebook, and as a data frame."""
