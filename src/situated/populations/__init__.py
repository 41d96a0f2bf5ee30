"""Populations of stacks: what a few episodes on a stack tell of its success in others.

A *population* is the arms of a study's `[sample]` or `[grid]`, and each arm is a *stack*. A few of each stack's
episodes are its *probes*, and the others are *held out*, to be predicted. `population.py` reads both from evidence.

`transfer` sorts the stacks into `classes.py`, divides those by `splits.py`, and runs `protocol.py`. That sets seven
predictors against each other by minimum description length: each pays a *charge* for the bits that it is told about a
stack, and a log *loss* on the stack's held-out episodes. Their sum is its *net*.

`predict` checks new probes by `compatibility.py`, and `prediction.py` gives them to the model in `predictor.py`.

Every random draw here has a fixed seed, so the same evidence gives the same answer.
"""
