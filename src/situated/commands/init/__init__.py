"""`init`, which writes a first study."""
