"""Evidence that release 0.2 stored, under rules that have since been corrected. Never regenerate it."""

import shutil
from pathlib import Path

import pytest
from support import mentions

import situated

STORED = Path(__file__).with_name("release-0.2")


@pytest.fixture(autouse=True)
def copies(scratch):
    shutil.copytree(STORED, ".", dirs_exist_ok=True)


@pytest.mark.parametrize("folder", ["misread", "truncated", "truncated-scan"])
def test_it_verifies_and_says_that_a_rule_was_corrected(folder):
    assert situated.verify(folder)
    assert mentions(situated.load(folder), "since been corrected")


def test_an_episode_that_left_its_arena_no_longer_survives():
    result = situated.load("truncated")
    assert result.episodes["outcome"].to_list() == ["autonomous", "unscored"]
    assert result.requirements[0]["verdict"] == "inconclusive"


def test_it_can_be_scored_again_with_what_a_truncation_means():
    again = situated.score("truncated", folder="again", set={"success.truncation": "failure"})
    assert again.requirements[0]["verdict"] == "fail"
    assert situated.verify("again")


def test_records_that_were_made_wrongly_pass_no_requirement(cli):
    shown = cli("show", "misread")
    assert shown.code == 3
    assert "OUTDATED" in shown.out


@pytest.mark.slow
def test_a_stored_answer_is_kept_and_marked_as_outdated(cli):
    shown = cli("show", "truncated-scan", "--json")
    assert shown.json["answer"]["faults"]["sensor-delay"]["last_pass"] == 1000
    assert shown.code == 3
    assert "OUTDATED" in Path(situated.report("truncated-scan", "page.html")).read_text()
