"""`calibrate`: a monitor's threshold for a stated false-alarm rate, checked on fresh seeds, with its trade-offs."""
