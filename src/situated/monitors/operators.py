"""Operators: what happens on an alarm."""

from abc import ABC, abstractmethod
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np

from situated.controllers import CONTROLLERS
from situated.controllers.base import Controller
from situated.core.arrays import Floats, Mask, State
from situated.core.component import parse_kind
from situated.core.errors import InputError, unknown_name_error
from situated.core.fields import SignalValue, StepCount, numeric
from situated.core.lanes import Lanes
from situated.core.limits import MOST_DELAY, MOST_STEPS
from situated.core.signals import Signal
from situated.usercode.loading import UserCode
from situated.usercode.part import Part


class Response(NamedTuple):
    """What an operator does on one step. A mask is None if this kind of operator never does that."""

    sent: Floats
    """The command that goes to the actuator, of shape (channels, lanes)."""
    intervened: Mask | None = None
    """The lanes that are under help on this step."""
    began: Mask | None = None
    """The lanes whose intervention is a new one."""
    aborted: Mask | None = None
    """The lanes whose episode it ends."""


class Operator(Part, ABC):
    """Stands between the controller and the actuator, and responds to the monitor's alarms."""

    def fallback(self) -> Controller | None:
        """Give the controller that it drives by, if it has one."""
        return None

    def parameters(self, signal: Signal) -> State:
        """Give its initial state, as arrays without a lane axis, for a world whose command is `signal`."""
        return {}

    @abstractmethod
    def step(self, state: State, alarm: Mask, command: Floats, fallback: Floats, lanes: Lanes) -> Response:
        """Decide what is sent on this step.

        Args:
            state: Its parameters and its internal state, with the lane last.
            alarm: The lanes in which the monitor raises an alarm on this step.
            command: The controller's command.
            fallback: Its own controller's command or, if it has none, what was sent on the previous step.
            lanes: The batch's lanes.
        """


class InterveningOperator(Operator):
    """An operator who steps in some time after an alarm, and may have a limit on interventions."""

    delay: Annotated[int, numeric(whole=True, least=0, most=MOST_DELAY, timed=True)] = 0
    """The steps from an alarm to the response."""
    budget: Annotated[int, numeric(whole=True, least=0, most=MOST_STEPS)] | None = None
    """How many interventions an episode may have. A response that would be one more aborts it."""

    def parameters(self, signal: Signal) -> State:
        budget = MOST_STEPS if self.budget is None else self.budget
        return {"delay": np.array(self.delay), "budget_left": np.array(budget)}

    def _spend_budget(self, state: State, due: Mask) -> tuple[Mask, Mask]:
        """Split the lanes in which a response is `due` into those where it begins, and those that have none left."""
        began = due & (state["budget_left"] > 0)
        state["budget_left"] = state["budget_left"] - began
        return began, due & ~began


class Neutral(InterveningOperator):
    """Intervenes once for each alarm: zero, or `command`, is sent in place of the controller's command."""

    kind: Literal["neutral"] = "neutral"
    command: SignalValue | None = None
    """A value, or "last" for what was sent on the previous step (zero at step 0)."""

    def parameters(self, signal: Signal) -> State:
        missed_range = signal.describe_missed_range(signal.neutral, np.arange(signal.width))
        self._check_command(signal, missed_range)
        if self.command in (None, "last"):
            value = signal.neutral
        else:
            value = signal.parse_values("command", self.command, signal.select_channels(None))
        return super().parameters(signal) | {
            "value": value,
            "holds_last": np.array(self.command == "last"),
            "starts_from_command": np.array(bool(missed_range) and signal.has_neutral),
        }

    def _check_command(self, signal: Signal, missed_range: str) -> None:
        """Refuse an unknown word, or no `command` where zero will not do, as when it is outside `missed_range`."""
        if self.command is None and not signal.has_neutral:
            raise InputError(
                "operator.command is missing. A discrete action has no neutral value, so say what is sent on an "
                'alarm: an action, or "last". To record alarms without acting, use operator.kind = "watch".'
            )
        words = ("last", *signal.symbols)
        if isinstance(self.command, str) and self.command not in words:
            raise InputError(f"{unknown_name_error('command', self.command, words)} A number will do too.")
        if self.command is None and missed_range:
            raise InputError(
                f"operator.command is missing. On an alarm zero would be sent, which is outside {missed_range}. Give a "
                'value at which the world is at rest, or "last".'
            )

    def step(self, state: State, alarm: Mask, command: Floats, fallback: Floats, lanes: Lanes) -> Response:
        last_sent = fallback
        if lanes.step == 0:
            state["recent_alarms"] = np.zeros((state["delay"].max() + 1, len(lanes)), np.bool_)
            # Nothing has been sent yet, and zero may be no command of this world.
            last_sent = np.where(state["starts_from_command"], command, fallback)

        # Alarms wait out the operator's delay in a ring buffer.
        recent_alarms = state["recent_alarms"]
        depth = len(recent_alarms)
        recent_alarms[lanes.step % depth] = alarm
        due = recent_alarms[(lanes.step - state["delay"]) % depth, np.arange(len(lanes))] & lanes.live
        began, aborted = self._spend_budget(state, due)

        replacement = np.where(state["holds_last"], last_sent, state["value"])
        sent = np.where(began, replacement, command)
        sent = np.where(aborted, 0.0, sent)
        intervened = began  # An intervention lasts for one step.
        return Response(sent, intervened, began, aborted)


class Takeover(InterveningOperator):
    """Lets a fallback controller drive. Alarms that come while it is on its way, or drives, start nothing new."""

    kind: Literal["takeover"] = "takeover"
    controller: Any
    """The fallback, as a controller's table or, from Python, as the code itself."""
    steps: StepCount | None = None
    """For how long it drives. Default: to the end."""
    reads: Literal["observed", "measured", "clean"] = "observed"
    """What the fallback gets. `clean` is the reading before the sensor's stages, as with a sensor of its own."""

    @classmethod
    def gather_keys(cls, table: dict[str, Any], path: str) -> dict[str, Any]:
        if "controller" not in table:
            return table
        controller = table["controller"]
        if not isinstance(controller, dict | str) and (callable(controller) or hasattr(controller, "step")):
            controller = {"kind": "python", "entry": controller, "batched": hasattr(controller, "step")}
        return table | {"controller": parse_kind(CONTROLLERS, controller, f"{path}.controller")}

    def fallback(self) -> Controller:
        controller: Controller = self.controller
        return controller

    def names_code(self) -> bool:
        return self.fallback().names_code()

    def fingerprint(self, code: UserCode) -> dict[str, str]:
        return self.fallback().fingerprint(code)

    def parameters(self, signal: Signal) -> State:
        steps = MOST_STEPS if self.steps is None else self.steps
        # The latest takeover lasts from step `first` until before step `stop`. At the start, it is already over.
        return super().parameters(signal) | {"steps": np.array(steps), "first": np.array(-1), "stop": np.array(0)}

    def step(self, state: State, alarm: Mask, command: Floats, fallback: Floats, lanes: Lanes) -> Response:
        is_called = alarm & (lanes.step >= state["stop"])
        state["first"] = np.where(is_called, lanes.step + state["delay"], state["first"])
        state["stop"] = np.where(is_called, state["first"] + state["steps"], state["stop"])
        due = (state["first"] == lanes.step) & lanes.live
        began, aborted = self._spend_budget(state, due)

        is_driving = (state["first"] <= lanes.step) & (lanes.step < state["stop"]) & lanes.live & ~aborted
        sent = np.where(is_driving, fallback, command)
        sent = np.where(aborted, 0.0, sent)
        return Response(sent, is_driving, began, aborted)


class Nobody(Operator):
    """Nobody is there: on an alarm nothing is sent, and the episode is aborted."""

    kind: Literal["none"] = "none"

    def step(self, state: State, alarm: Mask, command: Floats, fallback: Floats, lanes: Lanes) -> Response:
        return Response(np.where(alarm, 0.0, command), aborted=alarm)


class Watch(Operator):
    """The alarm is recorded and nothing else happens."""

    kind: Literal["watch"] = "watch"

    def step(self, state: State, alarm: Mask, command: Floats, fallback: Floats, lanes: Lanes) -> Response:
        return Response(command)
