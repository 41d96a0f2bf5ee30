"""System identification: what a log of commands and states settles of the stack that made it.

There are two methods. `channel/` needs no world: it fits a family of small models to each state and the command that
it follows, once `pairing.py` has matched them. `world/` replays the commands through a study's own world, and fits
numbers of that study's stack. Both are prediction-error methods with autoregressive (AR) noise, which feedback does not
bias. Both give intervals that also hold the rival models that fit about as well, and withhold what the log cannot tell.

`by_channel.py` and `by_replay.py` are the ways in to them, and `against/` sets what they measure against margins. The
other modules here serve both methods.
"""
