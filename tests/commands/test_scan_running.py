"""A scan gives the same answer however it is run: cut off, in workers, or into a folder that holds another."""

from itertools import count
from pathlib import Path

import pytest
from known_scans import BIAS, GAIN, NOISY, copy_scan, scan_once, scan_one_step
from support import stored_facts

import situated
from situated.runs.growing import GrowingRun

pytestmark = pytest.mark.slow

FAULTS = {"bias": BIAS | {"expected": 1.5}, "gain": GAIN}


def findings_of(answer):
    return {key: answer[key] for key in ("verdict", "level", "baseline", "service", "faults", "budget")}


def scan(folder, **options):
    return scan_one_step(FAULTS, NOISY, folder, options=options)


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return scan_once(tmp_path_factory, FAULTS, NOISY)


def test_a_scan_that_is_cut_off_resumes_to_the_same_answer(whole, monkeypatch):
    run_round = GrowingRun.run
    numbers = count()

    def run_some(*arguments):
        if next(numbers) == 9:
            raise KeyboardInterrupt
        return run_round(*arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(GrowingRun, "run", run_some)
        scan("cut")
    assert findings_of(scan("cut")) == findings_of(whole)
    assert stored_facts(situated.load("cut")).equals(stored_facts(situated.load(whole["folder"])))
    assert situated.verify("cut")["ok"]


def test_a_scan_that_is_repeated_runs_nothing_more(whole):
    again = scan(copy_scan(whole))
    assert (findings_of(again), again["episodes"]) == (findings_of(whole), whole["episodes"])


def test_another_question_of_the_same_folder_gets_the_answer_that_it_would_have_alone(whole):
    options = {"only": ["bias"], "at_least": 0.8, "confidence": 0.9}
    again = findings_of(scan(copy_scan(whole), **options))
    again["service"]["arm"] = "service"
    assert again == findings_of(scan("alone", **options))
    assert situated.verify("out")["ok"]


def test_another_study_is_refused_in_the_same_folder(whole):
    with pytest.raises(situated.InputError, match="another study"):
        scan_one_step(FAULTS, {"sensor.noise.std": 0.2}, copy_scan(whole))


def test_workers_and_a_cluster_give_the_same_scan_and_start_only_once(dask, write):
    marks = f"pathlib.Path({str(Path.cwd())!r}, str(os.getpid()) + '.seen').touch()"
    write("policy.py", f"import os, pathlib\ndef act(x):\n    {marks}\n    return -x")
    controller = {"kind": "python", "entry": "policy.py:act", "batched": True}
    here, *elsewhere = (
        findings_of(scan_one_step({"bias": FAULTS["bias"]}, controller=controller, options=where))
        for where in ({"workers": 0}, {"workers": 1}, {"workers": None, "cluster": dask.address})
    )
    assert here["service"]["causes"]
    assert elsewhere == [here, here]
    assert 3 <= len(list(Path().glob("*.seen"))) <= 5  # This process, a worker, and up to three of the cluster's.
