"""What a log shows, set against the margins that were found in simulation.

`verdicts.judge_against_margins` is the entry point. It goes through these steps:

1. `of_channels` or `of_a_fit` expresses what was measured in the terms of each margin, as a `measured.MeasuredValue`.
   For channels, `simulated` works out how much of the response the margin's own study has already.
2. `edges` places that value's interval inside the margin, outside it, or neither.
3. `verdicts` withholds a verdict for which there is one of the reasons in `doubts`.
"""
