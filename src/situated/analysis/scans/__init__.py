"""The records and tests of a scan, a gate and a margin. Both the search and the check of a stored answer use them."""
