"""Identification of one channel: a state, set against the command that it follows, with no world.

The state y is modelled as

    y = gain * G(u) + level + free response + v,        v[k] = a[1] v[k-1] + ... + a[n] v[k-n] + e[k],

where u is the command, G is a delay with lags and perhaps a speed limit and backlash, v is autoregressive (AR) noise
and e is white. A prediction-error fit minimises e. An output-error fit has no model of the noise (n = 0).

Time is counted in the log's usual period, and amplitudes of the command in shares of its range.

`measurement.measure_channel` is the entry point. It goes through these steps:

1. `correlation` guesses the delay.
2. `baseline` chooses the wrapping of angles, the start and the order of the noise, on a first-order model.
3. `family` adds one part at a time. Each `model` is simulated by `channel` and `kernels`, scored by `predictor`, and
   improved by `descent`.
4. `repeats`, `diagnostics` and `timing` look for reasons to doubt the result.
5. `selection` picks the rival whose figures are given, with `intervals` that hold the others.
"""
