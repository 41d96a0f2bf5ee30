import gymnasium
import imageio.v2 as imageio
import numpy as np
import pytest
from robots import quadruped
from support import Clock, balance, cartpole, clock, tracker

import situated


@pytest.fixture(autouse=True)
def no_screen(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")


def test_the_frames_are_those_that_gymnasium_draws_of_the_recorded_episode():
    result = cartpole(arms={"late": {"sensor.delay.steps": 6}}, controller=balance, horizon=15, record="episodes")
    replay = situated.replay(result, "late", 2, video="late.mp4")
    env = gymnasium.make("CartPole-v1", render_mode="rgb_array")
    env.reset(seed=2)
    drawn = [env.render()]
    for (action,) in replay.steps["applied"]:
        env.step(int(action))
        drawn.append(env.render())
    with imageio.get_reader("late.mp4") as video:
        frames, rate = [np.float32(frame) for frame in video], video.get_meta_data()["fps"]
    assert (len(frames), rate) == (len(drawn), 50)
    assert np.abs(frames[-1] - drawn[-1]).mean() < np.abs(frames[-1] - drawn[0]).mean()


def test_the_command_writes_a_gif(cli, tmp_path):
    cli("run", "cartpole", "--set", "seeds=1", "--set", "horizon=12", "-o", "out")
    assert cli("replay", "out", "--video", "a.gif").code == 0
    assert imageio.mimread(tmp_path / "a.gif")[0].shape[:2] == (400, 600)


@pytest.mark.parametrize(
    ("run", "file", "words"),
    [
        (tracker, "a.gif", "only a robot or a Gymnasium"),
        (lambda: clock(world=Clock), "a.gif", "rgb_array"),
        (cartpole, "a.avi", ".mp4"),
    ],
)
def test_what_cannot_be_drawn_is_refused_and_leaves_no_file(run, file, words, tmp_path):
    with pytest.raises(situated.InputError, match=words):
        situated.replay(run(), video=file)
    assert list(tmp_path.iterdir()) == []


def test_a_robot_is_drawn_without_opengl_and_its_push_is_marked():
    result = quadruped(horizon=10, stack={"environment.push": {"force": [0, 20, 0], "start": 4, "duration": 2}})
    situated.replay(result, video="robot.gif")
    frames = np.array(imageio.mimread("robot.gif"))[..., :3].astype(int)
    is_pushed = (np.abs(frames - [0xD5, 0x5E, 0]).max(axis=-1) < 20).any(axis=(1, 2))
    assert len(frames) == 11
    assert np.flatnonzero(is_pushed).tolist() == [5, 6]


@pytest.mark.parametrize("name", ["pole.mp4", "pole.gif"])
def test_a_video_replaces_an_earlier_one_and_no_other(name):
    result = cartpole(controller=balance, horizon=3)
    for _ in range(2):
        situated.replay(result, video=name)
    imageio.mimwrite(name, np.zeros((2, 16, 16, 3), np.uint8))
    with pytest.raises(situated.InputError, match="not a video that situated wrote"):
        situated.replay(result, video=name)
