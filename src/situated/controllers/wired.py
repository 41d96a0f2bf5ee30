"""A controller behind its wiring. It comes after the sensor, so no fault reaches its own last action or its clock."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from situated.controllers.base import Controller, Plant, Policy, WrongInputSize
from situated.controllers.wiring import InputTerm, Wiring
from situated.core.arrays import Floats, State, in_every_lane, spread
from situated.core.errors import InputError, listing, located, unknown
from situated.core.lanes import Lanes
from situated.core.rotations import velocity_at
from situated.core.signals import Signal, vector
from situated.core.spec import WorldSpec
from situated.core.structure import Leaf
from situated.usercode.loading import UserCode

_PER_JOINT = ("joint_pos", "joint_vel")
_MOST_NUMBERS = 2**21
_INNER = "inner "


def _bounds(key: str, clip: list[list[float]] | None, width: int) -> Floats | None:
    if clip is not None and len(clip) not in (1, width):
        raise InputError(f"{key} has {len(clip)} pairs for {width} channel(s). Give one, or one for each.")
    return None if clip is None else np.array(clip, np.float64).T[..., None]


def _places(names: Sequence[Any], among: Sequence[str], key: str) -> list[int]:
    for name in names:
        if name not in among:
            raise InputError(
                f"{key}: {unknown('joint', name, among, most=64)} Use the model that the policy was trained on."
            )
    return [among.index(name) for name in names]


class _Term:
    """An `InputTerm`, fitted to a world."""

    def __init__(self, term: InputTerm, wiring: Wiring, world: WorldSpec, actions: int, period: float | None) -> None:
        self.term, self.frames, self._period = term, max(1, term.history), period
        reading, offset = world.reading, np.zeros(1)
        if term.of == "clock" and period is None:
            raise InputError(f"a clock needs the world's step period, which is not known: {world.why_no_dt}.")
        if term.of in ("clock", "last_action"):
            rows = np.arange(2 if term.of == "clock" else actions)
        else:
            keys = dict.fromkeys(str(path[0]) for path, _, _ in reading.parts if path)
            if term.of != "reading" and term.of.partition(".")[0] not in keys:
                raise unknown("term", term.of, ["reading", "last_action", "clock", *keys], most=24)
            rows = np.array(reading.select(None if term.of == "reading" else [term.of]))
        if term.of in _PER_JOINT and world.joints:
            names, pose = list(world.joints), np.array(list(world.joints.values()))
            order = _places(wiring.joints or names, names, "joints")
            if wiring.pose is not None:
                pose[order] = spread("pose", wiring.pose, len(order))
            chosen = order if term.channels is None else vector(len(names), tuple(names)).select(term.channels)
            rows, offset = rows[list(chosen)], pose[list(chosen)] * (term.of == "joint_pos")
        else:
            if term.of == "joint_pos" and wiring.pose is not None:
                offset = spread("pose", wiring.pose, len(rows))[list(vector(len(rows)).select(term.channels))]
            names = [reading.names[row] for row in rows] if reading.names and term.of == "reading" else []
            self._whole = rows
            rows = rows[list(vector(len(rows), tuple(names)).select(term.channels))]
        self._rows, self.width = rows, len(rows)
        self._offset = (offset if term.offset is None else spread("offset", term.offset, self.width))[:, None]
        self._clip, self._scale = (
            _bounds("clip", term.clip, self.width),
            spread("scale", term.scale, self.width)[:, None],
        )
        self._is_offset, self._is_scaled = self._offset.any(), (self._scale != 1).any()
        if term.at is not None:
            self._at, self._turning = spread("at", term.at, 3)[:, None], list(reading.select(["base_ang_vel"]))

    def frame(self, observed: Floats, last_action: Floats, question: float) -> Floats:
        term = self.term
        if term.period and self._period:
            angle = math.tau * ((question * self._period / term.period + term.phase) % 1)
            values = in_every_lane(np.array([math.sin(angle), math.cos(angle)])[self._rows], observed.shape[1])
        elif term.at is not None:
            values = velocity_at(self._at, observed[self._whole], observed[self._turning])[self._rows - self._whole[0]]
        else:
            values = (last_action if term.of == "last_action" else observed)[self._rows]
        values = values - self._offset if self._is_offset else values
        values = values if self._clip is None else np.clip(values, *self._clip)
        return values * self._scale if self._is_scaled else values


class Wired(Policy):
    def __init__(self, controller: Controller, wiring: Wiring, world: WorldSpec, plant: Plant, code: UserCode) -> None:
        self._wiring, self._entries = wiring, controller.chunk or 1
        self._execute = controller.execute or self._entries
        default_history = "answers" if controller.chunk is None else "steps"
        self._sees_each_step = (wiring.history_of or default_history) == "steps"
        with located("wiring"):
            command = self._fit_actions(wiring, world)
            self._terms = []
            for index, term in enumerate(wiring.terms):
                with located(f"terms[{index}] ({term.of})"):
                    self._terms.append(_Term(term, wiring, world, len(self._rows), plant.dt))
            inputs = self._lay_out(wiring)
        answer = command if controller.chunk is None else command.repeated(controller.chunk)
        try:
            wired = replace(plant, reading=inputs, command=answer, tracks=None, not_sensors=(), is_wired=True)
            self._inner = inner = controller.open(wired, code)
        except WrongInputSize as error:
            sizes = listing((f"{fitted.term.of} {fitted.frames * fitted.width}" for fitted in self._terms), 32)
            raise InputError(
                f"{str(error).partition('. ')[0]}. That is what the wiring gives: {sizes}. Add or remove terms, or "
                "change their history, until the sizes agree."
            ) from None
        self.runs_user_code, self.batched, self.remote = inner.runs_user_code, inner.batched, inner.remote
        self.shared, self.identity, self.warnings = inner.shared, inner.identity, inner.warnings
        self.most_lanes = min(inner.most_lanes or _MOST_NUMBERS, max(1, _MOST_NUMBERS // inputs.width))

    def _fit_actions(self, wiring: Wiring, world: WorldSpec) -> Signal:
        """Returns what the network answers with. A joint that it does not drive is held at rest."""
        command, self._neutral = world.command, world.command.neutral
        if wiring.joints and not world.joints:
            raise InputError("joints is for a mujoco world, whose joints have names. Here, give each term channels.")
        self._rows = _places(wiring.joints, command.names, "joints") if wiring.joints else list(range(command.width))
        count = len(self._rows)
        offset = wiring.action_offset if wiring.action_offset is not None else wiring.pose
        if wiring.action_offset is None and world.joints and not world.commands_positions:
            offset = None  # a pose is no torque
        self._offset = (self._neutral[self._rows] if offset is None else spread("pose", offset, count))[:, None]
        self._scale, self._clip = (
            spread("action_scale", wiring.action_scale, count)[:, None],
            _bounds("action_clip", wiring.action_clip, count),
        )
        is_direct = not (world.joints or self._offset.any() or (self._scale != 1).any())
        if command.discrete.any() and not is_direct:
            raise InputError("a discrete action cannot be scaled or offset. Leave action_scale and pose out.")
        if len(command.parts) > 1 and self._entries > 1:
            raise InputError("a wiring takes chunks of one array, and this world's actions are several. Flatten them.")
        return command if is_direct else Signal(Leaf((count,), np.dtype(np.float64), -1.0, 1.0))

    def _lay_out(self, wiring: Wiring) -> Signal:
        """The network's input, as pieces that are each one frame of one term."""
        pieces = [(index, frame) for index, fitted in enumerate(self._terms) for frame in range(fitted.frames)]
        inputs = list(dict.fromkeys(term.input for term in wiring.terms))
        by_frame = wiring.history_order == "frame"
        if by_frame and len({(fitted.term.input, fitted.frames) for fitted in self._terms}) > len(inputs):
            raise InputError('history_order = "frame" needs the same history for every term. Make them equal.')
        self._pieces = sorted(
            pieces, key=lambda piece: (inputs.index(wiring.terms[piece[0]].input), piece[1] * by_frame)
        )
        sizes = {
            name: sum(fitted.frames * fitted.width for fitted in self._terms if fitted.term.input == name)
            for name in inputs
        }
        return (
            vector(sizes[None])
            if None in sizes
            else Signal({name: vector(size).structure for name, size in sizes.items()})
        )

    def layout(self) -> list[dict[str, Any]]:
        """Each term, with the runs of positions that it has in its input."""
        rows = [{**fitted.term.declared(), "width": fitted.width, "positions": []} for fitted in self._terms]
        filled: Counter[str | None] = Counter()
        for index, _ in self._pieces:
            fitted, runs = self._terms[index], rows[index]["positions"]
            first = filled[fitted.term.input]
            filled[fitted.term.input] += fitted.width
            runs.append([runs.pop()[0] if runs and runs[-1][1] == first - 1 else first, first + fitted.width - 1])
        return rows

    def actions(self) -> dict[int, tuple[int, float]]:
        """For each channel of the command that the network drives, the output that drives it and its scale."""
        return {row: (index, float(self._scale[index, 0])) for index, row in enumerate(self._rows)}

    def start(self, lanes: Lanes) -> State:
        inner = {_INNER + key: values for key, values in self._inner.start(lanes).items()}
        outputs = np.zeros((self._entries, len(self._rows), len(lanes)))
        return inner | {"outputs": outputs}

    def _frames(self, state: State, index: int, observed: Floats, step: int) -> Floats:
        """A term's frames, oldest first, after the reading of `step` has joined them."""
        fitted, key = self._terms[index], f"history {index}"
        last_entry = min((step - 1) % self._execute, self._entries - 1)
        frames = fitted.frame(observed, state["outputs"][last_entry], step / self._execute)[None]
        if fitted.frames > 1:
            earlier = state[key][1:] if key in state else frames.repeat(fitted.frames - 1, 0)
            frames = state[key] = np.concatenate([earlier, frames])
        return frames

    def _inputs(self, state: State, observed: Floats, step: int) -> Floats:
        histories = [self._frames(state, index, observed, step) for index in range(len(self._terms))]
        return np.concatenate([histories[index][frame] for index, frame in self._pieces])

    def observe(self, state: State, observed: Floats, lanes: Lanes) -> None:
        for index in range(len(self._terms)):
            if self._sees_each_step and f"history {index}" in state:
                self._frames(state, index, observed, lanes.step)

    def step(self, state: State, observed: Floats, lanes: Lanes) -> Floats:
        outputs = state["outputs"]
        if lanes.step // self._execute >= self._wiring.warm_up:
            inner = {key.removeprefix(_INNER): values for key, values in state.items() if key.startswith(_INNER)}
            outputs = self._inner.step(inner, self._inputs(state, observed, lanes.step), lanes).reshape(outputs.shape)
            state |= {_INNER + key: values for key, values in inner.items()} | {"outputs": outputs}
        targets = outputs * self._scale + self._offset
        commands = np.empty((self._entries, len(self._neutral), len(lanes)))
        commands[:] = self._neutral[:, None]
        commands[:, self._rows] = targets if self._clip is None else np.clip(targets, *self._clip)
        return commands.reshape(-1, len(lanes))

    def activate(self) -> None:
        self._inner.activate()

    def own_draws(self) -> Literal["same", "unseeded"] | None:
        return self._inner.own_draws()

    def close(self) -> None:
        self._inner.close()
