"""Operators: what happens on an alarm."""

from abc import ABC, abstractmethod
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np

from situated.controllers import CONTROLLERS
from situated.controllers.base import Controller
from situated.core.arrays import Floats, Mask, State
from situated.core.component import SignalValue, StepCount, numeric, parse_kind
from situated.core.errors import InputError, unknown
from situated.core.lanes import Lanes
from situated.core.limits import MOST_DELAY, MOST_STEPS
from situated.core.signals import Signal
from situated.usercode.loading import UserCode
from situated.usercode.part import Part


class Response(NamedTuple):
    sent: Floats
    intervened: Mask | None = None
    """The lanes that are under help on this step."""
    began: Mask | None = None
    """Those whose intervention is a new one."""
    aborted: Mask | None = None


class Operator(Part, ABC):
    def fallback(self) -> Controller | None:
        """The controller that it drives by, if any."""
        return None

    def parameters(self, signal: Signal) -> State:
        return {}

    @abstractmethod
    def step(self, state: State, alarm: Mask, command: Floats, fallback: Floats, lanes: Lanes) -> Response:
        """`fallback` is its own controller's command, and without one the previous step's sent."""


class Helper(Operator):
    delay: Annotated[int, numeric(whole=True, least=0, most=MOST_DELAY, timed=True)] = 0
    """The steps from an alarm to the response."""
    budget: Annotated[int, numeric(whole=True, least=0, most=MOST_STEPS)] | None = None
    """How many interventions an episode may have. A response that would be one more aborts it."""

    def parameters(self, signal: Signal) -> State:
        return {"delay": np.array(self.delay), "left": np.array(MOST_STEPS if self.budget is None else self.budget)}

    def _spend(self, state: State, due: Mask) -> tuple[Mask, Mask]:
        """The lanes whose intervention begins, and those that have none left."""
        began = due & (state["left"] > 0)
        state["left"] = state["left"] - began
        return began, due & ~began


class Neutral(Helper):
    """One intervention per alarm: zero, or `command`, is sent in place of the controller's command."""

    kind: Literal["neutral"] = "neutral"
    command: SignalValue | None = None
    """A value, or "last" for what was sent on the previous step (zero at step 0)."""

    def parameters(self, signal: Signal) -> State:
        if self.command is None and not signal.has_neutral:
            raise InputError(
                "operator.command is missing. A discrete action has no neutral value, so say what is sent on an "
                'alarm: an action, or "last". To record alarms without acting, use operator.kind = "watch".'
            )
        if isinstance(self.command, str) and self.command not in (words := ("last", *signal.symbols)):
            raise InputError(f"{unknown('command', self.command, words)} A number will do too.")
        if self.command is None and (bounds := signal.range_missed(signal.neutral, np.arange(signal.width))):
            raise InputError(
                f"operator.command is missing. On an alarm zero would be sent, which is outside {bounds}. Give a "
                'value at which the world is at rest, or "last".'
            )
        is_given = self.command not in (None, "last")
        value = signal.values("command", self.command, signal.select(None)) if is_given else signal.neutral
        is_out_of_range = bool(signal.range_missed(signal.neutral, np.arange(signal.width)))
        return super().parameters(signal) | {
            "value": value,
            "holds_last": np.array(self.command == "last"),
            "starts_from_command": np.array(is_out_of_range and signal.has_neutral),
        }

    def step(self, state: State, alarm: Mask, command: Floats, fallback: Floats, lanes: Lanes) -> Response:
        if lanes.step == 0:
            state["alarms"] = np.zeros((state["delay"].max() + 1, len(lanes)), np.bool_)
        alarms = state["alarms"]
        alarms[lanes.step % len(alarms)] = alarm
        due = alarms[(lanes.step - state["delay"]) % len(alarms), np.arange(len(lanes))] & lanes.live
        began, aborted = self._spend(state, due)
        if lanes.step == 0:  # nothing has been sent yet, and zero is no command of this world
            fallback = np.where(state["starts_from_command"], command, fallback)
        sent = np.where(began, np.where(state["holds_last"], fallback, state["value"]), command)
        return Response(np.where(aborted, 0.0, sent), began, began, aborted)


class Takeover(Helper):
    """A fallback controller drives. Alarms that come while it is on its way, or drives, start nothing new."""

    kind: Literal["takeover"] = "takeover"
    controller: Any
    steps: StepCount | None = None
    """For how long. Default: to the end."""
    reads: Literal["observed", "measured", "clean"] = "observed"
    """What the fallback gets. `clean` is the reading before the sensor's stages, as with a sensor of its own."""

    @classmethod
    def gathered(cls, table: dict[str, Any], path: str) -> dict[str, Any]:
        if "controller" not in table:
            return table
        given = table["controller"]
        if not isinstance(given, dict | str) and (callable(given) or hasattr(given, "step")):
            given = {"kind": "python", "entry": given, "batched": hasattr(given, "step")}
        return table | {"controller": parse_kind(CONTROLLERS, given, f"{path}.controller")}

    def fallback(self) -> Controller:
        controller: Controller = self.controller
        return controller

    def names_code(self) -> bool:
        return self.fallback().names_code()

    def fingerprint(self, code: UserCode) -> dict[str, str]:
        return self.fallback().fingerprint(code)

    def parameters(self, signal: Signal) -> State:
        schedule = {"steps": np.array(self.steps or MOST_STEPS), "first": np.array(-1), "stop": np.array(0)}
        return super().parameters(signal) | schedule

    def step(self, state: State, alarm: Mask, command: Floats, fallback: Floats, lanes: Lanes) -> Response:
        called = alarm & (lanes.step >= state["stop"])
        state["first"] = np.where(called, lanes.step + state["delay"], state["first"])
        state["stop"] = np.where(called, state["first"] + state["steps"], state["stop"])
        began, aborted = self._spend(state, (state["first"] == lanes.step) & lanes.live)
        driving = (state["first"] <= lanes.step) & (lanes.step < state["stop"]) & lanes.live & ~aborted
        return Response(np.where(aborted, 0.0, np.where(driving, fallback, command)), driving, began, aborted)


class Nobody(Operator):
    """Nobody is there: nothing is sent, and the episode is aborted."""

    kind: Literal["none"] = "none"

    def step(self, state: State, alarm: Mask, command: Floats, fallback: Floats, lanes: Lanes) -> Response:
        return Response(np.where(alarm, 0.0, command), aborted=alarm)


class Watch(Operator):
    """The alarm is recorded and nothing else happens."""

    kind: Literal["watch"] = "watch"

    def step(self, state: State, alarm: Mask, command: Floats, fallback: Floats, lanes: Lanes) -> Response:
        return Response(command)
