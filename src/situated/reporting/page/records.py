"""The data that a page's scripts get, as records. `assets/viewer.js` and its helpers read these keys.

Times are in steps from the episode's start, unless a field says otherwise.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from situated.core.component import Table
from situated.core.records import Omitted, Record, inline, keyed
from situated.reporting.charts.drawing import BarLook, Figure

Packed = str
"""An array of little-endian float32 in base64."""


class Event(NamedTuple):
    """Something that happened in an episode. It is a list in the JSON, since a page can have very many."""

    kind: Literal["disturbance", "target change", "alarm", "intervention", "gap", "failure"]
    first: float
    stop: float
    """Where its mark ends. That is `first` again for what takes no time."""
    words: str


class Hole(NamedTuple):
    """Rows that a log lacks within one step."""

    step: int
    rows: int


@dataclass(frozen=True, kw_only=True)
class Timeline(Record):
    """An episode's signals and events, over the steps that the page has."""

    first: int
    """The first step that the page has. It is 0 unless the episode is too long to include whole."""
    events: list[Event]
    holes: list[Hole]
    signals: dict[str, Packed]
    """Each has the shape (channels, steps). The state has one more value, for the end of the last step."""


@dataclass(frozen=True, kw_only=True)
class Push(Record):
    """One push on a robot."""

    first: float
    stop: float
    body: int | None
    """The index of the pushed body among the drawing's bodies."""
    along: list[float] | None
    """A vector along its force, in the world's axes. None if the direction is random, or if there is no force."""


@dataclass(frozen=True, kw_only=True)
class Motion(Record):
    """What it takes to play a robot's episode."""

    poses: Packed
    """Its qpos, with the shape (frames, positions). The last frame is at the episode's end."""
    stride: int
    """The steps from one frame to the next."""
    pushes: list[Push]
    fell: bool


@dataclass(frozen=True, kw_only=True)
class CameraFrame(Record):
    """A small picture from one step, before and after the stack. Each is bytes by row, column and colour, in base64."""

    step: int
    shape: list[int]
    rendered: str
    observed: str


@dataclass(frozen=True, kw_only=True)
class ViewerEpisode(Record):
    """One episode that the viewer can show."""

    controller: str
    arm: str
    task: int
    seed: str
    """The seed as text, since a JavaScript number cannot hold every seed exactly."""
    episode: str | None
    """Its name in a log."""
    outcome: str
    why: str | None
    steps: int
    final_error: float | None
    episode_return: float | None = keyed("return")
    frames: list[CameraFrame]
    timeline: Timeline = inline()
    motion: Motion | Omitted = inline()
    """Only a robot has this."""


@dataclass(frozen=True, kw_only=True)
class ViewerArm(Record):
    """An arm of which the viewer has episodes."""

    name: str
    changes: str
    """What it changes, in words."""
    is_paired: bool
    """Whether its episodes can stand beside the reference's of the same task and seed."""
    threshold: float | None
    """The threshold of the arm's monitor, if it has one."""
    barriers: list[float]
    """Where each of its barriers stands in the `line` world, which is halfway between two cells."""


class SliderStop(NamedTuple):
    label: str
    arm: str


@dataclass(frozen=True, kw_only=True)
class Slider(Record):
    """The arms along a sweep, or along one line through a grid."""

    path: str
    stops: list[SliderStop]


@dataclass(frozen=True, kw_only=True)
class JudgedChannels(Record):
    """Which channels of the viewer's state have a target, and how near to it they must be."""

    angles: list[int]
    """The channels of the state that are angles in radians."""
    tolerance: float | None
    targets: dict[int, int] = keyed("judged")
    """For each channel that the rule bounds directly, the channel of the target that is its own."""


@dataclass(frozen=True, kw_only=True)
class ViewerData(Record):
    """All that the episode viewer shows."""

    episodes: list[ViewerEpisode]
    """Worst first."""
    reference: str
    arms: list[ViewerArm]
    sliders: list[Slider]
    widths: dict[str, int]
    """How many channels each of the episodes' signals has."""
    names: dict[str, list[str]]
    """The names of the channels of the state, the reading and the command, where they have any."""
    skeleton: Table | None
    """A robot's `Drawing`, as the manifest stores it."""
    cells: list[int] | None
    """The first and the last cell of the `line` world."""
    dt: float | None
    """The length of a step in seconds, if it is known."""
    tasks: list[str]
    """The tasks' names, if they have any."""
    channels: int
    """The most channels that are kept of a stored signal."""
    judged: JudgedChannels = inline()
    opens_on: str | None
    """The arm to show first. None leaves that to the viewer."""


@dataclass(frozen=True, kw_only=True)
class PageData(Record):
    """What a page's scripts know as `DATA`."""

    figures: list[Figure]
    """In the order in which they stand on the page."""
    viewer: ViewerData | None
    looks: dict[str, BarLook]
    """The colour and hatching of each outcome."""
    caveat: str
    """What goes with each figure that is saved."""
    stamp: str | None
    """The caveat of unfinished evidence, which marks each figure that is drawn."""
