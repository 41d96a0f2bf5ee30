"""The HTML report: one file that holds its figures, its episode viewer and all of their scripts and data."""
