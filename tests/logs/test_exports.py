"""Tables as instruments and tools save them. Each holds the same signal, which NumPy made."""

import io
import pickle
import struct
import zipfile
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest
import xlsxwriter
from scipy.io import savemat
from support import channel

import situated

TIMES = np.arange(40) / 100
ANGLES = np.round(np.sin(7 * TIMES) + 2, 4)
FINAL = {"kind": "final", "tolerance": 5}


def lines(form, times=TIMES):
    rows = enumerate(zip(times, ANGLES, strict=True))
    return "".join(form.format(n=number, t=time, x=angle) + "\n" for number, (time, angle) in rows)


def saved(text, name="log.csv"):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return name


def scored(log, **keys):
    return situated.score(log, {"log": {"target": 0, "unattended": True} | keys, "success": FINAL})


def signal(result):
    """The period, the outcome, which a gap would change, and the states that the steps lead to."""
    return result.to_dict()["dt"], result.episodes["outcome"].to_list(), channel(result.steps(), "next_state")


SIGNAL = 0.01, ["autonomous"], ANGLES[1:].tolist()
PLAIN, IN_MS = lines("{t},{x}"), lines("{t:.0f},{x}", 1000 * TIMES)
PANDAS_TIMES = ["0 days 00:00:00", *(f"0 days 00:00:{time:09.6f}" for time in TIMES[1:])]
TEKTRONIX_TITLES = ["Record Length,4.0e+01", "Sample Interval,1.0e-02", "Source,CH1", "Vertical Units,V", *[","] * 36]
EXPORTS = {
    "units": ("t,angle\nms,deg\n" + IN_MS, "t", "angle"),
    "units in brackets": ("t,angle\n[ms],[turns]\n" + IN_MS, "t", "angle"),
    "an unknown unit": ("time,angle\nms,furlong\n" + IN_MS, "time", "angle"),
    "no units": ("t,angle\n-,-\n" + PLAIN, "t", "angle"),
    "PicoScope": ("Time,Channel A\n(ms),(V)\n\n" + IN_MS, "Time", "Channel A"),
    "Keysight": ("x-axis,1\nsecond,Volt\n" + lines("{t:+.6E},{x:+.6E}"), "x-axis", "1"),
    "Rigol": ("X,CH1,Start,Increment,\nSequence,Volt,-2.0e-01,1.0e-02\n" + lines("{n},{x:e},"), "X", "CH1"),
    "Siglent": ("Record Length,Analog:40\nHorizontal Scale,0.05\nSource,CH1\nSecond,Value\n" + PLAIN, "Source", "CH1"),
    "only units": ("Record Length,Analog:40\nHorizontal Scale,0.05\nSecond,Volt\n" + PLAIN, "Second", "Volt"),
    "Tektronix": ("Model,DPO4034\nHorizontal Units,S\nRecord Length,40\nLabel,\nTIME,CH1\n" + PLAIN, "TIME", "CH1"),
    "titles beside the rows": ("".join(map("{},,{},\n".format, TEKTRONIX_TITLES, PLAIN.split())), "D", "E"),
    "LeCroy": (
        "LECROY,1234,Waveform\nSegments,1,SegmentSize,40\n#1,01-Jan-2026 10:00:00,0\nTime,Ampl\n" + PLAIN,
        "Time",
        "Ampl",
    ),
    "three rows": ('"TOA5","rig"\n"time","angle"\n"ms","deg"\n"","Smp"\n' + IN_MS, "time", "angle"),
    "numbers in titles": ("Servo test,\nRate,100,Hz\n2026,3\n\ntime,angle\n" + PLAIN, "time", "angle"),
    "joined files": ("t,angle\nms,deg\n" + IN_MS.replace("\n200,", "\nt,angle\nms,deg\n200,"), "t", "angle"),
    "an index": (",time,angle\n" + lines("{n},{t},{x}"), "time", "angle"),
    "an index of times": (",angle\n" + lines("{t},{x}", PANDAS_TIMES), "A", "angle"),
    "numbered columns": (",0\n" + PLAIN, "A", "0"),
    "MATLAB": ("Time,angle\n" + lines("{t:g} sec,{x}"), "Time", "angle"),
    "MATLAB's dates": ("Time,angle\n" + lines("04-Mar-2026 10:00:{t:06.3f},{x}"), "Time", "angle"),
    "a unit twice": ("time_ms,angle\n" + lines("{t:g} ms,{x}", 1000 * TIMES), "time_ms", "angle"),
    "decimal commas": ("Zeit;angle\n" + lines("{t:g} s;{x}").replace(".", ","), "Zeit", "angle"),
    "timedeltas": ("t,angle\n" + lines('"{t}",{x}', [timedelta(1, time - 0.2) for time in TIMES]), "t", "angle"),
    "ISO durations": ("t,angle\n" + lines("P0DT0H1M{t}S,{x}"), "t", "angle"),
    **{
        encoding: (
            ("t [\u00b5s],Angle [\u00b0]\n" + lines("{t:.0f},{x}", 1e6 * TIMES)).encode(encoding),
            "t [\u00b5s]",
            "Angle [\u00b0]",
        )
        for encoding in ("cp1252", "utf-8", "utf-8-sig", "utf-16")
    },
}


@pytest.mark.parametrize("form", EXPORTS)
def test_an_export_is_scored_as_it_is(form):
    text, time, state = EXPORTS[form]
    assert signal(scored(saved(text), time=time, state=state)) == SIGNAL


@pytest.mark.parametrize("form", EXPORTS)
def test_inspect_finds_an_exports_columns_and_rate(form):
    text, time, state = EXPORTS[form]
    answer = situated.inspect(saved(text))
    assert (answer["rows"], answer["rate_hz"]) == (40, 100)
    assert (answer["log"]["time"], answer["log"]["state"]) == (time, [state])


def test_a_column_may_be_asked_for_by_the_row_under_its_name():
    assert signal(scored(saved(EXPORTS["Siglent"][0]), time="Second", state="CH1")) == SIGNAL


def test_a_spreadsheets_row_of_units_is_used():
    with xlsxwriter.Workbook("log.xlsx") as book:
        sheet = book.add_worksheet()
        for line, row in enumerate(
            [["Rate", 100], ["t", "angle"], ["ms", "deg"], *zip(1000 * TIMES, ANGLES, strict=True)]
        ):
            sheet.write_row(line, 0, row)
    assert signal(scored("log.xlsx", time="t", state="angle")) == SIGNAL


@pytest.mark.parametrize(
    ("text", "time", "words"),
    [
        ("t,x\nlost,lost\n" + PLAIN, "t", 'line 2 has x = "lost"'),
        ("arm,t,x\npid,,(lost)\n" + lines("pid,{t},{x}"), "t", "line 2 has x"),
        ("t,x\ndays,m\n" + PLAIN, "t", 'gives it as "days"'),
        ("t (10 ms),x\n" + PLAIN, "t (10 ms)", 'gives it as "10 ms"'),
        ("t_ms,x\ns,m\n" + PLAIN, "t_ms", "its name says ms, and the row of units s"),
        ("t,x\n0 ms,1\n10 ms,1\n20,1\n", "t", 'line 4 has t = "20"'),
        ("t,x\n12:30,1\n12:31,1\n", "t", 'line 2 has t = "12:30"'),
    ],
)
def test_what_may_be_a_row_or_another_unit_is_refused(text, time, words):
    with pytest.raises(situated.InputError, match=words):
        scored(saved(text), time=time, state="x")


@pytest.mark.parametrize("text", ["t,x\ns,m\n", "t,"])
def test_a_trial_that_crashed_in_its_header_stays_in_the_count(text):
    result = scored([saved("t,x\n" + PLAIN, "a.csv"), saved(text, "b.csv")], time="t", state="x")
    assert result.episodes["outcome"].to_list() == ["autonomous", "unscored"]


def test_utf_8_is_read_rightly_after_a_long_start_without_accents(monkeypatch):
    monkeypatch.setattr("situated.logs.text._BYTES_THAT_TELL_THE_ENCODING", 500)
    log = saved("trial,t,x\n" + lines("the first of the trials,{t},{x}") + lines("\u00e9t\u00e9,{t},1"))
    assert "\u00e9t\u00e9" in scored(log, episode="trial", time="t", state="x").episodes["episode"]


def test_a_no_break_space_makes_no_second_trial():
    log = saved("trial,t,x\n" + lines("run 1,{t},{x}").replace(" ", "\u00a0", 1))
    assert signal(scored(log, episode="trial", time="t", state="x")) == SIGNAL


def test_inspect_says_why_numbers_are_listed_as_text():
    (warning,) = situated.inspect(saved("t,x\n" + PLAIN + "0.4,lost\n"))["warnings"]
    assert 'line 42 has x = "lost"' in warning


def labview(*segments, x_columns="One", separator="\t", decimal="."):
    """From the text of its segments, with bars between the cells."""
    name = "Tab" if separator == "\t" else "Comma"
    header = (
        f"LabVIEW Measurement|\nSeparator|{name}\nDecimal_Separator|.\nX_Columns|{x_columns}\n***End_of_Header***|\n"
    )
    text = header + "".join(segments)
    return saved(text.replace(".", decimal).replace("|", separator).replace("\n", "\r\n"), "rig.lvm")


def segment(rows, *, start=0.0, stamp=0.0, names="X_Value|Angle|Comment", deltas="0.010000"):
    return (
        f"|\nChannels|1|\nSamples|20|20|\nDate|2026/03/04|\nTime|10:00:{stamp:06.3f}|\nX_Dimension|Time|\n"
        f"X0|{start:E}|{start:E}|\nDelta_X|{deltas}|\n***End_of_Header***||\n{names}\n{''.join(rows)}"
    )


WITH_X, WITHOUT_X = lines("{t:f}|{x:f}").splitlines(keepends=True), lines("|{x:f}").splitlines(keepends=True)
RESTARTED = lines("{t:f}|{x:f}", TIMES % 0.2).splitlines(keepends=True)
MEASUREMENTS = {
    "tabs": ([segment(WITH_X)], {}),
    "commas": ([segment(WITH_X)], {"separator": ","}),
    "decimal commas": ([segment(WITH_X)], {"decimal": ","}),
    "a comment": ([segment([WITH_X[0].replace("\n", "|began\n"), *WITH_X[1:]])], {}),
    "no X": ([segment(WITHOUT_X)], {"x_columns": "No", "decimal": ","}),
    "segments": ([segment(WITH_X[:20]), segment(WITH_X[20:], start=0.2, stamp=0.2)], {}),
    "segments without X": ([segment(WITHOUT_X[:20]), segment(WITHOUT_X[20:], start=0.2)], {"x_columns": "No"}),
    "segments by their stamps": ([segment(RESTARTED[:20]), segment(RESTARTED[20:], stamp=0.2)], {}),
    "an X for each channel": (
        [
            segment(
                [f"{n / 1000:f}|7|{row}" for n, row in enumerate(WITH_X)], names="X_Value|Fast|X_Value|Angle|Comment"
            )
        ],
        {"x_columns": "Multi"},
    ),
    "a rate for each channel": (
        [
            segment(
                [f"{n / 1000:f}|7{row}" for n, row in enumerate(WITHOUT_X)],
                names="X_Value|Fast|Angle",
                deltas="0.001|0.01",
            )
        ],
        {},
    ),
}


@pytest.mark.parametrize("form", MEASUREMENTS)
def test_a_labview_file_gives_each_channel_at_its_times(form):
    segments, options = MEASUREMENTS[form]
    assert signal(scored(labview(*segments, **options), state="Angle")) == SIGNAL


def test_inspect_lists_a_labview_files_channels():
    answer = situated.inspect(labview(segment(WITHOUT_X), x_columns="No"))
    assert [column["name"] for column in answer["columns"]] == ["X_Value", "Angle"]
    assert answer["rate_hz"] == 100


def test_labviews_segments_may_be_trials():
    log = labview(segment(RESTARTED[:20]), segment(RESTARTED[20:], stamp=30))
    episodes = scored(log, state="Angle", episode="$segment").episodes
    assert episodes["final_error"].to_list() == [ANGLES[19], ANGLES[39]]


def test_a_labview_file_that_ends_in_a_header_is_unscored():
    log = labview(segment(WITH_X), "|\nChannels|1|\n")
    assert scored(log, state="Angle").episodes["outcome"].to_list() == ["unscored"]


def written_by(write):
    write(buffer := io.BytesIO())
    return buffer.getvalue()


def zipped(buffer):
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("log.csv", PLAIN)


BINARIES = {
    "MATLAB": written_by(lambda file: savemat(file, {"x": ANGLES})),
    "NumPy array": written_by(lambda file: np.save(file, ANGLES)),
    "npz": written_by(lambda file: np.savez(file, x=ANGLES)),
    "pickle": pickle.dumps(ANGLES),
    "zip archive": written_by(zipped),
    "MAVLink": struct.pack(">Q", 1_760_000_000 * 10**6) + b"\xfd\x14" + bytes(30),
    "ArduPilot": b"\xa3\x95\x80\x80YFMT\x00BBnNZ" + bytes(80),
    "HDF5": b"\x89HDF\r\n\x1a\n" + bytes(80),
    "TDMS": b"TDSm" + struct.pack("<II", 14, 4713) + bytes(80),
    "none of the formats": ANGLES.tobytes(),
}


@pytest.mark.parametrize("name", BINARIES)
def test_a_binary_format_is_named(name):
    with pytest.raises(situated.InputError, match=f"(?=.*binary).*{name}"):
        situated.inspect(saved(BINARIES[name], "log.bin"))
