"""A log's times, in whatever unit and on whatever clock they were written."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from rigs import DELAY, servo_log
from support import mentions

import situated
from situated.logs import text as text_files

FINAL = {"kind": "final", "tolerance": 0.05}
SECONDS = np.arange(500) / 50
STATES = np.where(SECONDS < 9, 0.0, 1.0)
"""It leaves its target a second before the end."""


def scored(times, column="t", states=STATES, **keys):
    pl.DataFrame({column: times, "x": states}).write_csv("log.csv")
    layout = {"time": column, "state": "x", "target": 0, "unattended": True} | keys
    return situated.score("log.csv", {"log": layout, "success": FINAL, "metrics": {"area": {"kind": "integral"}}})


def is_read_rightly(result):
    episode = result.episodes.row(0, named=True)
    return episode["outcome"] == "failure" and episode["metrics.area"] == pytest.approx(1, abs=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("column", "per_second"),
    [
        *((name, 1e3) for name in ("time_ms", "Time (ms)", "timeMs", "millis", "ms_since_boot", "t [msec]")),
        *((name, 1e6) for name in ("time_usec", "t/\u00b5s", "microseconds")),
        ("stamp_ns", 1e9),
        ("Time (min)", 1 / 60),
        *((name, 1) for name in ("time_s", "times", "timestamps", "status_time", "items")),
    ],
)
def test_the_unit_in_a_columns_name_is_used(column, per_second):
    assert is_read_rightly(scored(SECONDS * per_second, column))


@pytest.mark.slow
@pytest.mark.parametrize("per_second", [1, 1e3, 1e6, 1e9])
def test_the_unit_of_times_since_1970_is_told_by_their_size(per_second):
    assert is_read_rightly(scored((1.7e9 + SECONDS) * per_second))


def test_a_declared_unit_outranks_the_name():
    assert is_read_rightly(scored(SECONDS, "time_ms", time_unit="s"))


@pytest.mark.parametrize(
    ("times", "column", "keys"),
    [
        (1e6 * (30 + SECONDS), "timestamp", {}),
        (1e6 * (1500 + SECONDS), "timestamp", {}),
        (1e9 * (1500 + SECONDS), "timestamp", {}),
        (1e9 * (200 + SECONDS), "timestamp", {}),
        (1.7e9 + SECONDS, "time_ms", {}),
        (1e3 * SECONDS, "time_ms", {"max_gap": 50}),
    ],
)
def test_a_unit_that_is_in_doubt_is_refused(times, column, keys):
    with pytest.raises(situated.InputError, match=r"log\.time_unit"):
        scored(times, column, **keys)


@pytest.mark.slow
@pytest.mark.parametrize("piece", [2**23, 200])
@pytest.mark.parametrize(
    ("unit", "per_second", "span", "start"),
    [("ms", 1000, 2**16, 60_000), ("us", 10**6, 2**32, 2**32 - 10**6), ("s", 1, 86_400, 86_395)],
)
def test_a_clock_that_wraps_goes_on(monkeypatch, piece, unit, per_second, span, start):
    monkeypatch.setattr(text_files, "_BYTES_AT_ONCE", piece)
    result = scored((start + SECONDS * per_second).round(6) % span, time_unit=unit)
    assert is_read_rightly(result)


@pytest.mark.slow
def test_times_of_day_cross_midnight():
    clock = (86_395 + SECONDS) % 86_400
    assert is_read_rightly(scored([f"{int(at // 3600)}:{int(at // 60 % 60):02}:{at % 60:05.2f}" for at in clock]))


@pytest.mark.slow
def test_a_recording_whose_clock_wraps_can_be_split():
    result = scored((60_000 + 1000 * SECONDS).round() % 2**16, "ms", split={"every": "5 s"})
    assert result.episodes["outcome"].to_list() == ["autonomous", "failure"]


@pytest.mark.slow
@pytest.mark.parametrize("keys", [{}, {"max_gap": 1000}])
@pytest.mark.parametrize("back", [1.507, 8.0, 108.0])
def test_a_clock_that_is_reset_leaves_its_trial_unscored(back, keys):
    result = scored(100 + SECONDS - back * (SECONDS >= 8.5), **keys)
    assert result.episodes["outcome"].to_list() == ["unscored"]
    assert mentions(result, "clock that goes back", "row 427")


@pytest.mark.slow
@pytest.mark.parametrize(
    "order",
    [np.r_[250:500, 0:250], np.r_[499:-1:-1], np.r_[0:100, 101:500, 100], np.random.default_rng(0).permutation(500)],
)
def test_rows_that_are_only_out_of_order_are_sorted(order):
    assert is_read_rightly(scored(SECONDS[order], states=STATES[order]))


@pytest.mark.slow
def test_a_delay_is_measured_on_each_side_of_a_reset():
    pl.concat([servo_log(0), servo_log(1).with_columns(pl.col("t") + 0.007)]).write_csv(log := Path("log.csv"))
    (channel,) = situated.identify(log, {"log": {"time": "t", "command": "u", "state": "y"}})["channels"]
    assert channel["delay_ms"] == pytest.approx(1000 * DELAY, abs=1.5)
