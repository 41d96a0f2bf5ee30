"""Grey-box identification: parameters of a study's own world and stack, fitted to a log.

The log's commands are replayed through the world in short windows, each from an initial state that is fitted too
(multiple shooting). The errors are whitened by an autoregressive (AR) model of each state's noise.

`rivals.fit_world` is the entry point. The modules build on each other in this order:

1. `windows`, `open_loop` and `replay` simulate the log. `unknowns` says what is to be found.
2. `weighting`, `fitting` and `optimiser` make one fit under one set of assumptions.
3. `offsets`, `starts`, `wrapping` and `alternatives` each test one of those assumptions.
4. `linearisation` and `estimates` give intervals, which `symptoms` and `grid` widen. `identifiability` withholds them.

In shapes, `rows` are the log's rows that are replayed, `channels` are the logged states, and `order` is the number of
the world's own states.
"""
