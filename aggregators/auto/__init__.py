"""The default rule: its models and their priors, its bias by column, early stopping and escalation."""
