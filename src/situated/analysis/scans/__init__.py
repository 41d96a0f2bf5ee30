"""The methods by which a scan judges its arms. Both the search and the check of a stored scan use them."""
