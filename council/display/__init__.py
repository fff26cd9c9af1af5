"""How results are shown: in a terminal, in a notebook, as a data frame, as charts, and on HTML pages."""
