from collections import OrderedDict
from functools import partial
from pathlib import Path

import pytest

from situated.core.credentials import is_secret_name
from situated.core.fingerprint import object_hash, public_hash
from situated.core.privacy import Privacy

SECRET_NAMES = """token password api_key apiKey API_KEY hf_token PGPASSWORD x-api-key client_secret secret credentials
aws_secret_access_key private_key authorization auth passphrase db_pass token_2 refreshToken licence_key username"""
ORDINARY_NAMES = """key max_tokens keyframe tokens eos_token token_id obs_key info_key api_key_env password_file
low_pass last_pass author tokenizer token_count secret_gain keys monkey"""


@pytest.mark.parametrize("name", SECRET_NAMES.split())
def test_a_secret_is_known_by_its_name(name):
    assert is_secret_name(name)


@pytest.mark.parametrize("name", ORDINARY_NAMES.split())
def test_a_name_that_only_resembles_a_secrets_is_not_one(name):
    assert not is_secret_name(name)


def privacy_of(kwargs):
    privacy = Privacy(Path("/home/carol/my bench"))
    privacy.learn({"controller": {"kind": "python", "kwargs": kwargs}})
    return privacy


@pytest.mark.parametrize(
    ("value", "public"),
    [
        ("https://carol:p%40ss@host.invalid/a", "https://<hidden login>@host.invalid/a"),
        ("https://carol:p/ss@host.invalid/a", "https://<hidden login>@host.invalid/a"),
        ("https://host.invalid/a?n=2&sig=a1b2", "https://host.invalid/a?n=2&sig=<hidden sig>"),
        ("carol:quince@host.invalid", "<hidden login>@host.invalid"),
        ("https://host.invalid/hooks/Zq81mXw0PlkJ73hTrv55aBcD", "https://host.invalid/hooks/<hidden token>"),
        (["--token", "quince", "--fast"], ["--token", "<hidden token>", "--fast"]),
        (OrderedDict(token="quince"), {"token": "<hidden token>"}),
        ("host=db password=quince port=5", "host=db password=<hidden password> port=5"),
        ("/home/carol/my bench/nets/a.onnx", "<study folder>/nets/a.onnx"),
        ("/home/carol/other nets/a.py:act", "<hidden folder>/a.py:act"),
        ("/home/carol", "<hidden folder>"),
        ("../../home/carol/a.xml", "<hidden folder>/a.xml"),
        ("C:\\Users\\Carol B\\a.onnx", "<hidden folder>\\a.onnx"),
        ("file:///home/carol/nets/a.onnx", "file://<hidden folder>/a.onnx"),
        ("--net=/mnt/carol/a.pt --fast", "--net=<hidden folder>/a.pt --fast"),
    ],
)
def test_a_private_value_gets_a_stand_in_from_which_it_is_restored(value, public):
    privacy = privacy_of({"where": value})
    assert privacy.hide(value, "where") == public
    assert privacy.restore(public) == value


@pytest.mark.parametrize(
    "value", ["/cmd_vel", "/imu/data.angular_velocity.z", "../nets/a.onnx", "m/s", "ws://host.invalid:80/home/a", "1/2"]
)
def test_other_text_with_slashes_stays(value):
    assert privacy_of({"where": value}).hide(value) == value


@pytest.mark.parametrize(
    ("text", "public"),
    [
        ("bad key made up+walnut.", "bad key <hidden>."),
        ("GET /x?q=made%20up%2Bwalnut", "GET /x?q=<hidden>"),
        ("the key made up+wa...", "the key <hidden>..."),
        ("login medlar failed", "login <hidden> failed"),
        ("Basic bWVkbGFyOnNvcnJlbA==", "Basic <hidden>"),
        ("{'api_key': 'never declared'}", "{'api_key': '<hidden>'}"),
        ("no file '/srv/carol b/x.txt' here", "no file '.../x.txt' here"),
        ("see /home/carol/my bench/far/x.txt.", "see <study folder>/far/x.txt."),
        ("no /home/medlar/nets/a.onnx", "no .../a.onnx"),
        ("in /srv/nets/car...", "in ..."),
    ],
)
def test_prose_loses_what_it_repeats(text, public):
    privacy = privacy_of({"token": "made up+walnut", "store": "ftp://medlar:sorrel@host.invalid"})
    assert privacy.hide_in_text(text) == public


def test_prose_loses_a_secret_of_the_environment(monkeypatch):
    monkeypatch.setenv("RIG_API_KEY", "made-up-damson")
    assert Privacy().hide_in_text("made-up-damson was refused") == "<hidden> was refused"


def test_an_arm_may_be_named_like_a_secret():
    privacy = Privacy()
    privacy.learn({"arms": {"bad_token": {"sensor.delay.fill": "first"}}})
    assert privacy.originals == {}


def closure(password, gain):
    return lambda reading: gain * reading * bool(password)


@pytest.mark.parametrize("make", [closure, lambda token, gain: partial(print, token=token, gain=gain)])
def test_the_stored_hash_of_an_object_follows_all_but_its_secrets(make):
    assert public_hash(make("walnut", 1)) == public_hash(make("quince", 1)) != public_hash(make("walnut", 2))
    assert object_hash(make("walnut", 1)) != object_hash(make("quince", 1))
