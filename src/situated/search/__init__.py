"""The search for where passing ends along a line, which `scan` and `margin` share.

A model of how failure grows with the level chooses where to look. It claims nothing: each pass and each failure is a
test at one level on fresh seeds, so a wrong model costs tightness and never validity.

A line's search goes `survey`, `margins.estimate_edge` and `margins.prove_margin`. Those call on `exact` where nothing
is random, and otherwise on `locating` and `proving`. `inquiry` has the state that they share. `trials` runs them.
"""
