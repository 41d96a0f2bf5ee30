"""Figures, as Plotly's plain dicts."""
