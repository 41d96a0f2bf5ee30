"""`transfer`: whether what is learned on some stacks of a population predicts success on others."""
