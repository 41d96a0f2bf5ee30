"""A run whose last checks fail, or find a doubt, gives no answer that rests on them."""

import pytest
from support import tracker_study

import situated
from situated.engine.plan import plan

AFTER_THE_RUN = """
import os, signal
from pathlib import Path

def act(reading):
    ledger = Path("out/ledger.jsonl")
    if Path("armed").exists() and ledger.exists() and '"holds"' in ledger.read_text():
        {}
    return -0.55 * reading
"""
OWN = {
    "controller": {"kind": "python", "entry": "own.py:act"},
    "require": {"arm": "reference", "success_at_least": 0.9},
}


@pytest.mark.slow
def test_a_run_whose_last_checks_crash_is_refused_until_they_can_be_made(write):
    write("own.py", AFTER_THE_RUN.format("os.kill(os.getpid(), signal.SIGSEGV)"))
    armed = write("armed", "")
    with pytest.raises(situated.InputError, match=r"last checks could not be made.*SIGSEGV"):
        situated.run(tracker_study(**OWN), "out", workers=1)
    assert situated.load("out").requirements[0]["verdict"] == "inconclusive"
    armed.unlink()
    assert situated.run(tracker_study(**OWN), "out", workers=1).requirements[0]["verdict"] == "pass"


def test_an_episode_that_went_another_way_only_once_is_not_called_exact(write, monkeypatch):
    monkeypatch.setattr(plan, "_SMALL_STUDY_BYTES", 0)
    write("own.py", AFTER_THE_RUN.format("Path('armed').unlink(); return reading"))
    write("armed", "")
    assert situated.run(tracker_study(**OWN), "out", workers=0).arms["basis"].item() != "exact"
