"""System identification: what a log of commands and states reveals about the stack that made it.

There are two methods. `channel/` needs no world: it fits a family of small models to each state and the command that
it follows, once `pairing.py` has matched them. `world/` replays the commands through a study's own world, and fits
parameters of that study's stack. Both are prediction-error methods with autoregressive (AR) noise, which feedback does
not bias. Both give intervals that also cover the rivals, which are the other candidate models that fit about as well,
and both withhold what the log cannot identify.

`by_channel.py` and `by_replay.py` are their entry points, and `against/` sets what they measure against margins. The
other modules here serve both methods.
"""
