"""The manual's examples run, and say what the product says."""

import re
from pathlib import Path

import pytest
from support import cartpole

import situated

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_the_readmes_study_gives_the_readmes_table(cli):
    cli("init")
    Path("study.toml").write_text(blocks("README.md", "toml")[0])
    assert " ".join(blocks("README.md", "text")[0].split()) in " ".join(cli("run", "study.toml").out.split())


def test_the_study_pages_example_runs(cli):
    cli("init")
    Path("study.toml").write_text(blocks("docs/study-file.md", "toml")[0])
    assert len(cli("run", "study.toml", "--set", "horizon=20", "--json").json["arms"]) == 9


@pytest.mark.parametrize("page", ["README.md", "docs/python.md", "docs/evidence.md"])
def test_python_examples_run(page, capsys):
    exec("\n".join(blocks(page, "python")), {"__name__": "__main__"})
    assert "shape: (" in capsys.readouterr().out


def test_the_examples_of_own_code_balance_a_pole():
    names = {"__name__": "__main__"}
    exec("\n".join(blocks("docs/own-code.md", "python")), names)
    for entry in ("act", "Smoothed"):
        controller = {"kind": "python", "entry": names[entry], "batched": True}
        assert (
            cartpole(controller=controller, success=names["stays_near_the_centre"], horizon=50)
            .arms["autonomous"]
            .item()
            == 3
        )


def test_every_public_name_exists_and_is_listed():
    page = (ROOT / "docs/python.md").read_text()
    for name in situated.__all__:
        assert getattr(situated, name).__name__ == name
        assert f"`{name}" in page
