"""Against a real websocket server on loopback, whose codec is written here and not taken from the product."""

import socket
import threading

import gymnasium
import numpy as np
import pytest
from policy_server import actions, server
from support import channel, mentions, tracker

import situated
from situated.controllers.openpi_link import Link, LinkFault, pack, unpack

GOLDEN = "84c40b5f5f6e6461727261795f5fc3c40464617461c4080000803f00000040c4056474797065a33c6634c40573686170659102"


def array(table):
    return np.ndarray(table[b"shape"], table[b"dtype"], table[b"data"])


def halve(question, connection):
    return actions([-0.5 * array(question["state"]), [0.0]])


def served(url, folder=None, study=(), **keys):
    controller = {"kind": "openpi", "url": url, "inputs": {"state": "*"}, "chunk": 2} | keys
    return tracker(folder, **{"controller": controller, "seeds": 2, "horizon": 6} | dict(study))


def test_an_array_is_packed_into_the_golden_bytes():
    assert pack(np.array([1, 2], np.float32)).hex() == GOLDEN
    assert unpack(bytes.fromhex(GOLDEN)).tolist() == [1, 2]
    assert unpack(pack({"x": np.int16(3)}))["x"].dtype == np.int16
    assert unpack(pack(np.arange(6).reshape(2, 3).T)).tolist() == [[0, 3], [1, 4], [2, 5]]


def test_a_server_drives_the_world_and_the_report_says_that_it_is_not_paired():
    with server(halve) as url:
        result = served(url, "out")
        assert served(url, "out").arms["episodes"].item() == 2
    assert channel(result.steps(seed=1), "next_state") == [0.5, 0.5, 0.25, 0.25, 0.125, 0.125]
    assert mentions(result, "not paired across arms")
    assert result.arms["basis"].item() == "sampled"


class Camera(gymnasium.Env):
    observation_space = gymnasium.spaces.Dict(
        pixels=gymnasium.spaces.Box(0, 255, (4, 6, 3), np.uint8), joints=gymnasium.spaces.Box(-9, 9, (3,), np.float32)
    )
    action_space = gymnasium.spaces.Box(-9, 9, (2,), np.float32)

    def reset(self, *, seed=None, options=None):
        return {"pixels": np.arange(72, dtype=np.uint8).reshape(4, 6, 3), "joints": np.float32([1, 2, 3])}, {}

    def step(self, action):
        return self.reset()[0], 0.0, False, False, {}


def test_readings_reach_the_servers_keys_with_their_shapes_and_the_prompt():
    asked = []

    def answer(question, connection):
        asked.append(question)
        return actions([[1, 2, 3, 4], [5, 6, 7, 8]])

    inputs = {"images": {"front": "pixels"}, "observation/state": "joints", "tip": [74, 72]}
    with server(answer) as url:
        study = {"world": Camera, "success": "survive", "horizon": 2}
        result = served(url, study=study, inputs=inputs, prompt="fold it", columns=[0, 2])
    image = array(asked[-1]["images"]["front"])
    assert (image.dtype, image.tolist()) == (np.uint8, Camera().reset()[0]["pixels"].tolist())
    assert [array(asked[-1][key]).tolist() for key in ("observation/state", "tip")] == [[1, 2, 3], [3, 1]]
    assert asked[-1]["prompt"] == "fold it"
    assert result.steps(seed=0)["command"].to_list() == [[1, 3], [5, 7]]


def text_frame(connection):
    connection.send("Traceback (most recent call last):\nValueError: out of memory")
    connection.close(1011)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("misbehave", "words"),
    [
        (lambda connection: None, "no reply within 0.5 s"),
        (text_frame, "reported an error: ValueError: out of memory"),
        (lambda connection: connection.close(), "closed the connection"),
        (lambda connection: b"\xc1", "not openpi's msgpack"),
        (lambda connection: actions([[np.nan], [0]]), "NaN"),
        (lambda connection: actions([[0]]), "shape (1, 1) where (2, 1)"),
    ],
)
def test_a_fault_costs_only_its_own_episodes(misbehave, words):
    def answer(question, connection):
        return misbehave(connection) if array(question["state"])[0] > 5 else halve(question, connection)

    with server(answer) as url:
        arms = {"sensor.bias.offset": [9.0, 0.01]}
        result = served(url, study={"sweep": arms, "stack": {"sensor.bias.offset": 0.0}}, reply_timeout=0.5)
    assert result.arms["error"].to_list() == [0, 2, 0]
    assert mentions(result, words)
    assert channel(result.steps("sensor.bias.offset=0.01", 0), "command")[0] == pytest.approx(-0.505)


@pytest.mark.slow
def test_a_server_that_stops_reading_does_not_block_the_sender():
    released = threading.Event()
    with server(lambda question, connection: released.wait(20) and None) as url:
        link = Link(url, None, 5, 0.5)
        link.open()
        link._connection.socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4096)
        for _ in range(17):  # the server stops reading once 16 messages wait
            link._connection.send(pack({}))
        with pytest.raises(LinkFault, match="no reply"):
            link.ask({"image": np.zeros(2**25, np.uint8)})
        released.set()


def test_the_api_key_comes_from_the_environment_and_never_reaches_the_evidence(monkeypatch, tmp_path):
    def answer(question, connection):
        return "bad key s3cr3t" if array(question["state"])[0] == 0.25 else halve(question, connection)

    with server(answer, key="s3cr3t") as url:
        with pytest.raises(situated.InputError, match="HTTP 401"):
            served(url)
        with pytest.raises(situated.InputError, match="holds no API key"):
            served(url, api_key_env="TEST_POLICY_KEY")
        monkeypatch.setenv("TEST_POLICY_KEY", "s3cr3t")
        result = served(url, "out", api_key_env="TEST_POLICY_KEY")
    assert result.episodes["reason"].to_list() == ["the server reported an error: bad key [the API key]"] * 2
    assert not any(b"s3cr3t" in file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())


@pytest.mark.parametrize(
    "keys", [{"api_key": "s3cr3t"}, {"url": "ws://me:s3cr3t@127.0.0.1"}, {"api_key_env": "s3cr3t-"}]
)
def test_a_key_in_the_study_is_refused_without_being_repeated(keys):
    with pytest.raises(situated.InputError, match="environment variable") as refused:
        served(**{"url": "ws://127.0.0.1"} | keys)
    assert "s3cr3t" not in str(refused.value)


@pytest.mark.parametrize(("listens", "words"), [(False, "could not be reached"), (True, "within 0.3 s")])
def test_a_server_that_is_absent_or_silent_is_named_before_the_run(listens, words, tmp_path):
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        if listens:
            ours.listen()
        with pytest.raises(situated.InputError, match=words):
            served(f"ws://127.0.0.1:{ours.getsockname()[1]}", "out", connect_timeout=0.3)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("keys", "words"),
    [({"chunk": 5}, "give chunk = 2"), ({"output": "act"}, "its keys: actions"), ({"columns": [1]}, "columns 0 to 0")],
)
def test_wrong_wiring_is_named_before_the_run(keys, words):
    with server(halve) as url, pytest.raises(situated.InputError, match=words):
        served(url, **keys)


def test_a_server_that_remembers_sees_each_episodes_readings_in_a_row():
    seen = []

    def remember(question, connection):
        seen.append(float(array(question["state"])[0]))
        return halve(question, connection)

    with server(remember) as url:
        served(url)
    assert seen[-6:] == [1, 0.5, 0.25] * 2
