"""What the user declares: the study, its arms and their stacks."""
