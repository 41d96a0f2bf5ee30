"""A study run into an evidence folder: resumed, extended, retried and closed, and later run or scored again."""
