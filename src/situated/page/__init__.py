"""The report: one HTML page, made from the evidence alone."""
