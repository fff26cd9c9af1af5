"""The default rule: its model, priors, features, redundancy, drift tests and early stopping."""
