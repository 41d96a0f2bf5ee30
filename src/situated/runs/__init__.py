"""A study run into an evidence folder: resumed, extended, retried, run again and closed."""
