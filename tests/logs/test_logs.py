import json
import random
import re
from pathlib import Path

import polars as pl
import pytest
from support import cartpole, mentions, play, tracker

import situated
from situated.logs import buckets
from situated.logs import text as text_files
from situated.logs.formats import delimited, json_rows, parquet

LOG = {
    "episode": "trial",
    "step": "tick",
    "state": ["x"],
    "target": ["goal"],
    "intervened": "help",
    "claimed": "result",
}
FINAL = {"kind": "final", "tolerance": 0.05}
CLEAN = """trial,tick,x,goal,help,result
a,0,1.5,0.5,0,
a,1,0.52,0.5,0,success
b,0,1.5,0.5,1,
b,1,0.5,0.5,0,autonomous
c,0,1.5,0.5,0,
c,1,-1250.5,0.5,0,yes
d,0,0.5,0.5,0,
d,1,,0.5,0,fail
e,0,1.5,0.5,0,
e,2,0.5,0.5,0,
"""
OUTCOMES = ["autonomous", "assisted", "failure", "unscored", "unscored"]


def scored(text, success=FINAL, name="log.csv", more=(), **log):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    layout = {key: value for key, value in (LOG | log).items() if value is not None}
    return situated.score(name, {"log": layout, "success": success, **dict(more)})


def outcomes(result):
    return result.episodes["outcome"].to_list()


def test_claims_are_checked_and_each_disagreement_is_listed():
    result = scored(CLEAN)
    assert outcomes(result) == OUTCOMES
    assert result.episodes["final_error"][2] == 1251
    assert [(each["episode"], each["claimed"]) for each in result.to_dict()["disputed_claims"]] == [
        ("b", "autonomous"),
        ("c", "success"),
        ("d", "failure"),
    ]
    assert mentions(result, "rows are missing", '"e"')
    assert mentions(result, "value that the rule needs", '"d"')
    assert situated.verify(result)
    assert "imported from a log" in repr(result)


def shuffled(text):
    header, *rows = text.splitlines()
    random.Random(0).shuffle(rows)
    return "\n".join([header, *rows])


SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
SAVED = {
    "decimal commas": SEMICOLONS,
    "grouped thousands": SEMICOLONS.replace("-1250,5", "\u22121.250,5"),
    "tabs in utf-16": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "windows-1252": ("Prüfstand, März\n" + CLEAN).encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r"),
    "titles and empty rows": "\ufeffRig 2; trial list\n\n"
    + CLEAN.replace("\nc,0", "\n,,,,,\n\n# lunch\nc,0")
    + ",,,,,\n",
    "capitals and spaces": CLEAN.replace("trial,tick,x", " Trial , TICK,X")
    .replace(",0,", ", 0 ,")
    .replace("success", "SUCCESS"),
    "words for flags": CLEAN.replace("0.5,0,", "0.5,FALSE,").replace("0.5,1,", "0.5,Yes,"),
    "all quoted": "\n".join(
        ",".join(f'"{cell.replace(".", ",")}"' for cell in row.split(",")) for row in CLEAN.splitlines()
    ),
    "no trailing commas": CLEAN.replace(",\n", "\n"),
    "joined files": CLEAN.replace("c,0,", CLEAN.splitlines()[0] + "\nc,0,"),
    "not available": CLEAN.replace("d,1,,", "d,1,#N/A,"),
    "out of order": shuffled(CLEAN),
}


@pytest.mark.slow
@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_gives_the_clean_files_result(form):
    assert scored(SAVED[form]).episodes.equals(scored(CLEAN).episodes)


@pytest.mark.slow
def test_other_formats_many_files_and_small_batches_change_nothing(monkeypatch):
    clean, rows, study = scored(CLEAN).episodes, pl.read_csv(CLEAN.encode()), {"log": LOG, "success": FINAL}
    for module in (delimited, json_rows, parquet):
        monkeypatch.setattr(module, "CELLS_AT_ONCE", 13)
    monkeypatch.setattr(text_files, "_BYTES_AT_ONCE", 7)
    monkeypatch.setattr(buckets, "_CELLS_IN_A_BUCKET", 50)
    lines = "\n".join(
        json.dumps({key: [value] if key == "x" else value for key, value in row.items() if value is not None})
        for row in rows.to_dicts()
    )
    assert scored(lines, name="log.jsonl").episodes.equals(clean)
    assert situated.score(rows, study).episodes.equals(clean)
    Path("logs").mkdir()
    for (trial,), own in rows.group_by("trial"):
        own.drop("trial").write_parquet(f"logs/{trial}.parquet") if trial < "c" else own.write_csv(
            f"logs/{trial}.tsv", separator="\t"
        )
    del (by_file := dict(LOG))["episode"]
    assert situated.score("logs", study | {"log": by_file}).episodes.equals(clean)


@pytest.mark.slow
def test_success_is_not_autonomous_unless_the_log_or_the_study_says_that_nobody_helped():
    assert outcomes(scored(CLEAN, intervened=None))[:3] == ["unscored", "unscored", "failure"]
    assert outcomes(scored(CLEAN, intervened=None, unattended=True))[:3] == ["autonomous", "autonomous", "failure"]
    blanks = CLEAN.replace("0.5,0,", "0.5,,")
    assert [outcomes(scored(blanks, blank_is_no=each))[:3] for each in (False, True)] == [
        ["unscored", "assisted", "failure"],
        OUTCOMES[:3],
    ]
    assert outcomes(scored("trial,tick,x,goal,help,result\na,0,1,0,0,\na,1,0,0,1,")) == ["assisted"]


def trials(**states):
    rows = (
        f"{name},{tick},{x},0,{int(name == 'helped' and tick == 2)},"
        for name, xs in states.items()
        for tick, x in enumerate(xs)
    )
    return "\n".join(["trial,tick,x,goal,help,result", *rows])


def test_a_missing_value_is_unscored_only_where_the_rule_needs_it():
    text = trials(
        a=[1, "", 0, 0],
        b=[1, 1, "", 0],
        c=[1, 0, 1, ""],
        d=[1, "", 1, 1],
        e=[0, 0],
        f=[1, 1, 1, "inf"],
        helped=[1, 0, 1, 0],
    )
    assert outcomes(scored(text, {"kind": "settle", "tolerance": 0.1, "steps": 2})) == [
        "autonomous",
        "unscored",
        *["failure"] * 5,
    ]
    assert outcomes(scored(text, {"kind": "arrive", "tolerance": 0.1})) == [
        *["autonomous"] * 3,
        "unscored",
        "autonomous",
        "failure",
        "autonomous",
    ]


@pytest.mark.parametrize(
    ("stamp", "keys"),
    [("{}", {}), ("{}e3", {"time_unit": "ms"}), ("2026-03-01T23:59:{:06.3f}+01:00", {}), ("9:05:{:06.3f}", {})],
)
def test_timestamps_order_the_rows_and_show_gaps(stamp, keys):
    times = {"a": [0.1, 0.21, 0.3, 0.4], "b": [5.0, 5.1, 5.3, 5.4]}
    rows = [
        f"{trial},{stamp.format(time)},{3 - place},0,0," for trial in times for place, time in enumerate(times[trial])
    ]
    result = scored(shuffled("\n".join(["trial,tick,x,goal,help,result", *rows])), step=None, time="tick", **keys)
    assert (outcomes(result), result.to_dict()["dt"]) == (["autonomous", "unscored"], 0.1)


def test_alarms_disturbances_and_aborts_are_accounted_for():
    text = "trial,tick,x,help,alarm,push,stop\n" + "\n".join(
        f"{trial},{t},0,{int(t in (4, 5))},{int(t in (0, 4))},{int(t in (3, 8))},{int(trial == 'b' and t == 9)}"
        for trial in "ab"
        for t in range(10)
    )
    result = scored(text, target=0, claimed=None, alarm="alarm", disturbed="push", aborted="stop")
    columns = (
        "explained_alarms",
        "nuisance_alarms",
        "interventions",
        "helped_steps",
        "caught",
        "missed",
        "mean_detection_steps",
    )
    assert (outcomes(result), result.arms.select(columns).row(0)) == (["assisted", "aborted"], (2, 2, 2, 4, 2, 2, 1))


def test_arms_of_unequal_size_are_compared_unpaired_and_meet_requirements():
    rows = [
        f"{arm},{trial},0,{int(trial < failures)},0,0,"
        for arm, count, failures in (("old", 30, 15), ("new", 70, 0))
        for trial in range(count)
    ]
    more = {"reference": "old", "require": {"arm": "new", "success_at_least": 0.95}}
    result = scored("\n".join(["rig,trial,tick,x,goal,help,result", *rows]), arm="rig", more=more, complete=True)
    found = result.compare("old", "new")
    assert result.arms.select("arm", "episodes", "autonomous").rows() == [("old", 30, 15), ("new", 70, 70)]
    assert (found["verdict"], found["difference"], found["paired"], result.requirements[0]["verdict"]) == (
        "better",
        0.5,
        False,
        "pass",
    )
    assert result.episodes.filter(arm="new")["episode"].to_list()[8:11] == ["8", "9", "10"]
    assert situated.verify(result)


ROUGH = {"sensor.noise.std": 0.15, "sensor.delay.steps": 1}
WATCHED = {"helped": {"monitor.threshold": 0.8}, "=alone": {"monitor.threshold": 0.8, "operator.kind": "none"}}


@pytest.mark.parametrize("ending", ["csv", "jsonl", "parquet"])
@pytest.mark.parametrize(
    "make",
    [
        lambda: tracker(stack=ROUGH, arms=WATCHED, seeds=15, horizon=9, success={"kind": "arrive", "tolerance": 0.08}),
        lambda: tracker(
            stack=ROUGH, arms=WATCHED, seeds=15, horizon=9, success={"kind": "settle", "tolerance": 0.3, "steps": 2}
        ),
        lambda: tracker(
            controllers={"a": lambda x: -x / int(x[0] > -0.4), "b": {"kind": "proportional", "gain": -1e200}},
            stack=ROUGH,
            seeds=9,
            horizon=5,
        ),
        lambda: situated.run("line"),
        lambda: cartpole(sweep={"sensor.delay.steps": [6]}, horizon=60),
        lambda: cartpole(sweep={"sensor.delay.steps": [6]}, horizon=60, success={"kind": "return", "at_least": 50}),
        lambda: play(
            lambda seed, t: (0.0, False, False, {"won": t == seed} if seed else {}),
            success={"kind": "info", "key": "won", "when": "any"},
        ),
    ],
)
@pytest.mark.slow
def test_exported_steps_score_back_to_the_same_outcomes(make, ending):
    result = make()
    situated.export(result, f"steps.{ending}", steps=True)
    rule = json.loads((result.folder / "manifest.json").read_text())["study"]["success"]
    back = situated.score(f"steps.{ending}", {"log": {}, "success": rule})
    columns = "controller", "arm", "task", "seed", "outcome", "steps", "interventions", "explained_alarms"
    assert sorted(back.episodes.select(columns).rows()) == sorted(result.episodes.select(columns).rows())
    assert situated.verify(back)["problems"] == []


@pytest.mark.parametrize(
    ("text", "keys", "words"),
    [
        (CLEAN + "a,1,9,0.5,0,\n", {}, "lines 3 and 12 are both moment 1"),
        (CLEAN.replace("a,0,1.5,0.5,0,", "a,0,1.5,0.5,0,failure"), {}, "lines 2 and 3 give one episode"),
        (CLEAN.replace("yes", "mostly"), {}, 'line 7 has claimed = "mostly"'),
        (CLEAN.replace("0.52", "0.52 m"), {}, 'line 3 has x = "0.52 m"'),
        (CLEAN.replace("0.52,0.5,0,", "0,52,0,5,0,"), {}, "line 3 has 8 cells"),
        (CLEAN.replace("b,0,1.5,0.5,1", "b,0,1.5,0.5,2"), {}, 'line 4 has help = "2"'),
        (CLEAN.replace("b,1,", ",1,"), {}, "line 5 has no usable episode"),
        (CLEAN.replace("b,1,", "b,0.5,"), {}, "line 5 has no usable step"),
        (CLEAN + "Total,5,0,0,1,", {}, 'line 12 is a "Total" row'),
        (CLEAN + "f,0,0.", {}, "line 12, the last"),
        (SEMICOLONS.replace("0,52", "0.52"), {}, "which is the decimal mark"),
        ("trial;tick;x;goal;help;result\na;0;1,250;0;0;", {}, "may group thousands"),
        (CLEAN, {"state": ["y"]}, 'unknown column "y".*trial, tick, x'),
        (CLEAN, {"target": None}, "needs state"),
        (CLEAN, {"target": [0, 0]}, "one target for each"),
        (CLEAN.splitlines()[0], {}, "no rows"),
        (b"PK\x03\x04", {}, "spreadsheet"),
    ],
)
def test_what_is_contradictory_or_ambiguous_is_refused_with_its_line(text, keys, words):
    with pytest.raises(situated.InputError, match=words):
        scored(text, **keys)


def test_a_declared_decimal_mark_settles_it():
    text = "trial;tick;x;goal;help;result\na;0;1,250;0;0;"
    assert [scored(text, decimal=mark).episodes["final_error"].item() for mark in ",."] == [1.25, 1250]


@pytest.mark.slow
def test_a_bad_log_leaves_earlier_evidence_and_another_needs_overwrite(write, cli):
    write(
        "s.toml",
        "success = { kind = 'final' }\n[log]\nepisode = 'trial'\nstep = 'tick'\nerror = 'x'\nunattended = true",
    )
    arguments = "score", write("log.csv", trials(a=[1, 0])), "--study", "s.toml", "-o", "out"
    assert cli(*arguments).code == cli(*arguments).code == 0
    assert cli("run", "s.toml").code == 2
    write("log.csv", trials(a=[1, 1]))
    assert cli(*arguments).code == 2
    write("log.csv", trials(a=[1, "x"]))
    assert cli(*arguments, "--overwrite").code == 2
    assert situated.load("out").arms["autonomous"].item() == 1


def mangled(data, rng):
    data = bytearray(data)
    for _ in range(rng.randint(1, 3)):
        place = rng.randrange(len(data))
        junk = rng.choice(
            [
                b"",
                b",",
                b";",
                b'"',
                b"\n",
                b"\0",
                b"\xff",
                b"-",
                b"1e999",
                b"[",
                b"{",
                b"null",
                b"9" * 30,
                b":",
                b"=",
                b".",
                bytes([rng.randrange(256)]),
            ]
        )
        data[place : place + rng.choice([0, 1, 1, 8])] = junk
    return bytes(data)


@pytest.mark.parametrize("form", ["csv", "jsonl", "parquet"])
@pytest.mark.slow
def test_a_mangled_log_gives_a_result_or_an_input_error(form):
    rows, rng, accepted = pl.read_csv(CLEAN.encode()), random.Random(form), 0
    getattr(rows, {"jsonl": "write_ndjson"}.get(form, f"write_{form}"))("clean")
    for _ in range(70):
        try:
            accepted += bool(
                repr(
                    scored(mangled(Path("clean").read_bytes(), rng), **rng.choice([{}, {"step": None, "time": "tick"}]))
                )
            )
        except situated.InputError:
            continue
    assert 0 < accepted < 70


@pytest.mark.slow
def test_a_mangled_study_gives_a_study_or_an_input_error():
    studies = sorted(Path(situated.__file__).parent.glob("study/bundled/*.toml"))
    # Drawing thousands of stacks would take nearly all of the time.
    texts = [re.sub(rb"count = \d+", b"count = 9", study.read_bytes()) for study in studies]
    rng, accepted = random.Random(0), 0
    for _ in range(600):
        Path("s.toml").write_bytes(mangled(rng.choice(texts), rng))
        try:
            accepted += bool(situated.Study.load("s.toml").name)
        except situated.InputError:
            continue
    assert 0 < accepted < 600
