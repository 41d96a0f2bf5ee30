"""A few short segments must not make a single sine look like a rich command."""

import numpy as np
import pytest
from scipy.signal import lfilter

from situated.identification.channel.measurement import measure_channel
from situated.identification.excitation import MANY_SINES, count_sines
from situated.logs.segments import Segment, Signals

DELAY_MS = 60
LAG_MS = 30


def piece_of_a_sine(first_ms, length_ms):
    """Commands of 0.3 Hz at 50 Hz, and the states that follow them at 100 Hz."""
    milliseconds = np.arange(first_ms + length_ms + 1)
    commands = np.sin(2 * np.pi * 0.3 * (milliseconds // 20 * 20) / 1000)
    kept = np.exp(-1 / LAG_MS)
    states = lfilter([0, 1 - kept], [1, -kept], np.r_[np.zeros(DELAY_MS), commands[:-DELAY_MS]])
    states += np.random.default_rng(first_ms).normal(0, 0.005, len(states))
    sensed = milliseconds[first_ms::10]
    sent = milliseconds[first_ms::20]
    return Segment(
        "log", (sensed - first_ms) / 1000, states[sensed, None], (sent - first_ms) / 1000, commands[sent, None]
    )


def signals_of(*segments):
    return Signals(list(segments), ["y"], ["u"], [])


@pytest.mark.parametrize(
    "pieces",
    [[(5000, 10000), (20000, 140)], [(first, 180) for first in range(5000, 15000, 400)]],
    ids=["beside a long one", "all short"],
)
def test_short_pieces_of_one_sine_give_no_delay(pieces):
    signals = signals_of(*(piece_of_a_sine(*piece) for piece in pieces))
    assert count_sines(signals, 0) == 1
    assert measure_channel(signals, 0, 0).delay_ms is None


def test_a_staircase_whose_commands_are_logged_once_is_rich():
    times = np.arange(500) / 100
    staircase = Segment("log", times, np.floor(times)[:, None], np.arange(5.0), np.arange(5.0)[:, None])
    assert count_sines(signals_of(staircase), 0) == MANY_SINES
