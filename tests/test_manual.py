"""The manual's lists and links are whole, and its generated pages current. tests/extras runs its examples."""

import json
import re
import tomllib
from pathlib import Path

import pytest
from jsonschema import Draft7Validator
from study_reference import COMMANDS, generated

import situated

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
STUDIES = sorted([*ROOT.glob("src/situated/study/*/*.toml"), *ROOT.glob("examples/**/*.toml")])
SCHEMA = Draft7Validator(json.loads((ROOT / "docs/study.schema.json").read_text(), parse_constant=pytest.fail))
TRACKER = 'world.kind = "tracker"\ncontroller = { kind = "proportional", gain = 0.5 }\nsuccess.kind = "final"\n'


def test_every_public_name_exists_and_is_listed():
    page = (ROOT / "docs/reference/python.md").read_text()
    for name in situated.__all__:
        assert getattr(situated, name).__name__.removeprefix("situated.") == name
        assert f"### {name}" in page


def test_every_command_is_listed_with_its_options_and_has_a_function(cli):
    page, helped = (ROOT / "docs/reference/commands.md").read_text(), cli("--help").out
    for name, command in COMMANDS.items():
        assert f"| `{name}` |" in page
        assert name in situated.__all__
        assert f"\n  {name} " in helped
        assert [each.opts for each in command.params if each.opts[0][0] == "-" and each.opts[0] not in page] == []


def test_every_key_of_a_study_is_in_the_reference():
    written = " ".join(
        re.findall("(?s)```.*?```|`[^`]+`", "".join(page.read_text() for page in PAGES if "reference" in page.parts))
    )
    keys = set()
    json.loads(json.dumps(SCHEMA.schema), object_hook=lambda table: keys.update(table.get("properties", ())) or table)
    assert len(keys) > 150
    assert [key for key in keys if not re.search(rf"\b{key}\b", written)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    assert page == PAGES[0] or f"({page.relative_to(ROOT)})" in PAGES[0].read_text()
    for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings], file


@pytest.mark.slow
def test_the_generated_pages_are_current():
    assert [path.name for path, text in generated().items() if path.read_text() != text] == [], "run make reference"


def test_the_schema_is_a_valid_one():
    SCHEMA.check_schema(SCHEMA.schema)


@pytest.mark.parametrize("study", STUDIES, ids=lambda study: study.name)
def test_the_schema_admits_every_study_that_we_ship(study):
    SCHEMA.validate(tomllib.loads(study.read_text()))


@pytest.mark.parametrize(
    ("line", "is_sound"),
    [
        ("arms.a.sensor.delay = false", True),
        ('stack = { "sensor.delay.steps" = 2 }', True),
        ('stack.sensor.camera = { kind = "delay", steps = [2] }', True),
        ("sweep.sensor.delay = [false, { steps = 1 }]", True),
        ("sample = { count = 2, sensor.noise.std = { uniform = [0, 1] } }", True),
        ("seeds = { start = 5, count = 5 }", True),
        ("stack.sensor.bias.offset = [{ normal = [0, 1] }]", True),
        ("stack.sensor.noise.std = { between = [0, 1] }", False),
        ("sedes = 5", False),
        ("stack.sensor.delay.step = 2", False),
        ("stack.sensor.delay.steps = -1", False),
        ('stack.sensor.camera = { kind = "delay", std = 2 }', False),
        ('stack.monitor = { kind = "residual", threshold = 1, slack = 1 }', False),
        ("sweep.sensor.delay.steps = 2", False),
        ("arms.a.controller.gain = 1", False),
        ("world.dt = 1", False),
    ],
)
def test_the_schema_and_the_product_agree(line, is_sound, write, cli):
    assert SCHEMA.is_valid(tomllib.loads(TRACKER + line)) == is_sound
    assert cli("run", write("s.toml", TRACKER + line), "--no-report").code == (0 if is_sound else 2)
