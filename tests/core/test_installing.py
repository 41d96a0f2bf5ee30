"""Advice on installing never replaces a package that the user's training may depend on."""

from importlib.metadata import PackageNotFoundError

import pytest

from situated.core import installing
from situated.core.errors import InputError, needs_extra


def advice(monkeypatch, extra, missing, installed):
    def version(name):
        if name not in installed:
            raise PackageNotFoundError(name)
        return installed[name]

    monkeypatch.setattr(installing, "version", version)
    with pytest.raises(InputError) as raised, needs_extra(extra, missing.partition(".")[0]):
        raise ModuleNotFoundError(name=missing)
    return str(raised.value)


@pytest.mark.parametrize(
    ("extra", "missing", "installed"),
    [
        ("mujoco", "mujoco.batch", {"mujoco": "3.11.0"}),
        ("mujoco", "yaml", {"mujoco": "3.12.0"}),
        ("sb3", "shimmy", {"stable-baselines3": "2.3.2"}),
    ],
)
def test_an_older_package_is_left_where_it_is(monkeypatch, extra, missing, installed):
    words = advice(monkeypatch, extra, missing, installed)
    assert "separate virtual environment" in words
    assert "pip install" not in words


def test_what_pip_might_replace_is_pinned(monkeypatch):
    words = advice(monkeypatch, "sb3", "sb3_contrib", {"stable-baselines3": "2.10.0", "torch": "2.7.0+cu128"})
    assert words.count("stable-baselines3==2.10.0 torch==2.7.0+cu128") == 2
