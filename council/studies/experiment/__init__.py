"""`experiment`: a grid of questions, protocols, adversaries and rules, from one file to tables and figures."""
