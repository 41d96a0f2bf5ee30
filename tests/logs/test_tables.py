"""Tables as people keep them, and the ways in which one could be misread without a word."""

import json
import tomllib
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from support import mentions

import situated
from situated.logs import buckets
from situated.logs import text as text_files

FINAL = {"kind": "final", "tolerance": 0.05}
ROWS = pl.DataFrame({"trial": list("aaabbb"), "t": [0.0, 0.1, 0.2] * 2, "x": [1.0, 0.5, 1.25e-11, 1, 0.9, 0.8]})


def scored(log, success=FINAL, **keys):
    if isinstance(log, str) and " / " in log:
        Path("log.csv").write_text(log.replace(" / ", "\n"))
    layout = {"episode": "trial", "time": "t", "state": ["x"], "target": 0, "unattended": True} | keys
    source = "log.csv" if isinstance(log, str) and " / " in log else log
    return situated.score(source, {"log": {k: v for k, v in layout.items() if v is not None}, "success": success})


def errors(log, **keys):
    return scored(log, **keys).episodes["final_error"].to_list()


def workbook(**sheets):
    with xlsxwriter.Workbook("log.xlsx") as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for place, row in enumerate(rows):
                sheet.write_row(place + 1, 1, row)
    return "log.xlsx"


@pytest.mark.slow
def test_a_spreadsheet_with_titles_notes_and_other_sheets():
    rows = [["Bench 2"], [], ROWS.columns, *ROWS.rows()[:3], [], *ROWS.rows()[3:]]
    assert errors(workbook(notes=[["by", "whom"]], data=rows)) == [1.25e-11, 0.8]
    with pytest.raises(situated.InputError, match='line 9 has x = "lost"'):
        scored(workbook(data=[*rows[:7], ["b", 0.0, "lost"]]))


@pytest.mark.slow
def test_sheets_that_all_fit_must_be_chosen_among():
    log = workbook(**{name: [["t", "x"], *ROWS.filter(trial=name).drop("trial").rows()] for name in "ab"})
    assert (errors(log, episode="$sheet"), errors(log, episode=None, sheet="b")) == ([1.25e-11, 0.8], [0.8])
    with pytest.raises(situated.InputError, match=r"log\.sheet"):
        scored(log, episode=None)


@pytest.mark.slow
def test_a_table_without_a_header_has_letters():
    ROWS.write_csv("bare.csv", include_header=False)
    np.savetxt("numpy.txt", ROWS.filter(trial="b").drop("trial").to_numpy(), header="t x")
    assert (
        errors("bare.csv", episode="A", time="B", state="C")
        == [1.25e-11, 0.8]
        == [1.25e-11, *errors("numpy.txt", episode=None)]
    )


NESTED = [{"trial": own["trial"], "t": own["t"], "a": {"b": [{"q": [9.0, own["x"]]}]}} for own in ROWS.to_dicts()]
DOCUMENTS = {
    "a list": NESTED,
    "under keys": {"rig": "one", "run": {"entries": NESTED, "events": [{"t": 0}]}},
    "as columns": {"data": pl.DataFrame(NESTED).to_dict(as_series=False) | {"a.b[0].q[1]": ROWS["x"].to_list()}},
    "by trial": {
        "trials": [
            {"trial": name, "rows": [{"t": own["t"], "a": own["a"]} for own in NESTED if own["trial"] == name]}
            for name in "ab"
        ]
    },
}


@pytest.mark.parametrize("form", [*DOCUMENTS, "lines", "parquet"])
def test_a_field_is_found_at_any_depth(form):
    if form in DOCUMENTS:
        Path("log").write_text(json.dumps(DOCUMENTS[form], indent=len(form) % 2 or None))
    else:
        getattr(pl.DataFrame(NESTED), {"lines": "write_ndjson", "parquet": "write_parquet"}[form])("log")
    assert errors("log", state="a.b[0].q[1]") == [1.25e-11, 0.8]


@pytest.mark.slow
def test_a_lerobot_data_set_knows_its_own_episodes_and_times(write):
    write("set/meta/info.json", '{"total_frames": 9}')
    Path("set/data/chunk-000").mkdir(parents=True)
    for number, rows in enumerate(ROWS.partition_by("trial")):
        own = rows.select(pl.concat_list("x", 0.0).alias("observation.state"), timestamp="t", episode_index=number)
        own.write_parquet(f"set/data/chunk-000/episode_{number:06d}.parquet")
    keys = {"episode": None, "time": None, "state": "observation.state", "target": [0, 0]}
    assert errors("set", complete=True, **keys) == [1.25e-11, 0.8]
    with pytest.raises(situated.InputError, match=r"6 frames, and meta/info\.json says 9.*log\.complete"):
        scored("set", **keys)


@pytest.mark.parametrize("name", ["log.csv", "log.json", "log.parquet", "log.xlsx"])
def test_the_table_that_inspect_prints_runs(name, cli):
    rows = ROWS.rename({"t": "Time (ms)", "trial": 'the "run"'}).with_columns(
        pl.nth(1) * 1000, goal=0.0, note=pl.lit("x")
    )
    getattr(rows, {"xlsx": "write_excel"}.get(ending := name[4:], f"write_{ending}"))(name)
    table = tomllib.loads("[log]" + cli("inspect", name).out.partition("[log]")[2])
    result = situated.score(name, table | {"success": FINAL})
    assert (result.episodes["final_error"].to_list(), result.to_dict()["dt"]) == ([1.25e-11, 0.8], 0.1)


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ("trial,t,x,v / a,0,1.0,9 / a,1,0.9,9 / a,2,0.", "line 4, the last.*cut short"),
        ("trial,t,x / a,0,1.00 / a,1,0.95 / a,2,0.93 / a,3,0.", "line 5, the last.*cut short"),
        ("trial,t,x,note / a,0,1,00, / a,1,0,90, / ", "line 2 has 5 cells"),
        ("trial,t,x,note / a,0,1,5, / a,1,0,9, / ", "line 2 has 5 cells"),
    ],
)
def test_a_number_that_lost_its_digits_is_refused(rows, words):
    with pytest.raises(situated.InputError, match=words):
        scored(rows)


@pytest.mark.parametrize(
    ("rows", "keys", "words"),
    [
        ("trial,t,x / a,0,1.000 / a,1,0.950 / a,2,0.093 / a,3,0.0", {}, "line 5, the last, ends in x"),
        ("trial,t,x,v / a,0,1.0,9 / a,1,0. / b,0,0.9,9 / ", {}, "line 3 has fewer cells"),
        ("trial,t,x,v / a,0,1,1 / a,1,0,1 / b,0,1,1.0 / b,1,1,1.0", {"arm": "v"}, "1, 1.0 differ only"),
        ("trial,t,x / a,0,1 / a,1,1 / a,4,0", {"time": None, "step": "t"}, "lacks steps 2 to 3, before row 4"),
        ("trial,t,x,h / a,0,1,0 / a,1,1, / a,2,0,0", {"unattended": None, "intervened": "h"}, "blank in h, in row 3"),
    ],
)
def test_what_may_be_amiss_is_named_with_its_place(rows, keys, words):
    assert mentions(scored(rows, **keys), words)


def test_comments_thousands_and_epoch_milliseconds():
    rows = 'trial,t,x,v / # a,0,1,10 / b,1772618400000,1,10 / b,1772618400020,0,10 / b,1772618400000,1,"10,000"'
    result = scored(rows, arm="v")
    assert (result.arms["arm"].to_list(), result.arms["episodes"].to_list(), result.to_dict()["dt"]) == (
        ["10", "10,000"],
        [1, 1],
        0.02,
    )


@pytest.mark.parametrize("rows", [[], [["t"], [0.0]]])
def test_a_sheet_without_rows_or_with_only_some_columns_is_an_unscored_trial(rows):
    log = workbook(a=[["t", "x"], [0, 1], [1, 0]], b=rows or [["t", "x"]], notes=[["by", "whom"]])
    episodes = scored(log, episode="$sheet").episodes
    assert episodes.select("episode", "outcome").rows() == [("a", "autonomous"), ("b", "unscored")]


def test_settling_goes_by_time_whatever_the_rate():
    def trial(name, rate, settled):
        times = np.arange(3 * rate + 1) / rate
        return pl.DataFrame({"trial": name, "t": times, "x": np.where(times > 3 - settled, 0.0, 1.0)})

    rows = pl.concat([*(trial(f"a{n}", 10, 1.5) for n in range(40)), trial("b", 100, 0.5), trial("c", 2, 1.5)])
    result = scored(rows, {"kind": "settle", "tolerance": 0.1, "steps": "1 s"})
    again = situated.score(result, set={"success.tolerance": 0.2})
    for own in (result, again):
        assert own.episodes["outcome"].to_list()[-3:] == ["autonomous", "failure", "autonomous"]
        assert situated.verify(own)
    assert mentions(result, "another rate")


@pytest.mark.slow
@pytest.mark.parametrize("split", [None, {"on": "mode"}, {"while": "mode"}, {"every": "0.7 s"}])
def test_the_size_of_the_pieces_that_are_read_changes_nothing(split, monkeypatch):
    draw = np.random.default_rng(0)
    rows = pl.DataFrame(
        {
            "trial": np.arange(400) % 2,
            "t": np.arange(400) // 2 / 10,
            "x": draw.normal(size=400),
            "mode": np.arange(400) // 38 % 2,
        }
    )
    lines = rows.write_csv().splitlines()
    Path("log.csv").write_text("\n".join([*lines[:300], "# lunch", "", *lines[300:], ""]))
    whole = scored(rows, split=split)
    monkeypatch.setattr(text_files, "_BYTES_AT_ONCE", 333)
    monkeypatch.setattr(buckets, "_CELLS_IN_A_BUCKET", 300)
    assert scored("log.csv", split=split).steps().drop("seed").equals(whole.steps().drop("seed"))
    assert whole.episodes.height == {None: 2, "on": 22, "while": 10, "every": 58}[split and next(iter(split))]


def test_a_lerobot_data_sets_joints_are_paired_by_name(write):
    features = {
        "observation.state": {"shape": [2], "names": ["hip", "knee"]},
        "action": {"shape": [2], "names": {"motors": ["knee", "hip"]}},
    }
    write("set/meta/info.json", json.dumps({"features": features}))
    Path("set/data").mkdir()
    rows = {"observation.state": [[3, 4]] * 2, "action": [[4, 3]] * 2, "timestamp": [0, 1], "episode_index": 0}
    pl.DataFrame(rows).write_parquet("set/data/all.parquet")
    assert errors("set", episode=None, time=None, state="observation.state", target="action") == [0]


def test_a_spreadsheet_whose_times_are_durations():
    rows = ROWS.select(pl.duration(milliseconds=1000 * pl.col("t")).alias("t"), "trial", "x")
    with xlsxwriter.Workbook("log.xlsx", {"default_date_format": "[h]:mm:ss.000"}) as book:
        sheet = book.add_worksheet()
        for place, row in enumerate([rows.columns, *rows.rows()]):
            sheet.write_row(place, 0, row)
    assert errors("log.xlsx") == [1.25e-11, 0.8]


UNEVEN_TIMES = np.cumsum([0.01] * 60 + [0.1] * 40)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("metric", "truth"),
    [
        ({"kind": "mean"}, (0.59 * 3 + 4 * 1) / 4.59),
        ({"kind": "rms"}, np.sqrt((0.59 * 9 + 4 * 1) / 4.59)),
        ({"kind": "offset"}, (4 * 1 - 0.59 * 3) / 4.59),
        ({"kind": "mean", "start": "0.3 s", "stop": "1.59 s"}, (0.29 * 3 + 1 * 1) / 1.29),
    ],
)
def test_an_average_follows_the_clock(metric, truth):
    rows = pl.DataFrame({"t": UNEVEN_TIMES, "x": [-3.0] * 60 + [1.0] * 40})
    layout = {"time": "t", "state": ["x"], "target": 0, "unattended": True, "max_gap": 1}
    result = situated.score(rows, {"log": layout, "success": FINAL, "metrics": {"e": metric}})
    assert result.episodes["metrics.e"].item() == pytest.approx(truth)
    assert situated.verify(result)["problems"] == []
