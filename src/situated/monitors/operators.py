"""Operators: what happens on an alarm."""

from abc import ABC, abstractmethod
from typing import Literal, NamedTuple

import numpy as np

from situated.core.arrays import Floats, Mask, State
from situated.core.component import Component, SignalValue
from situated.core.errors import InputError, unknown
from situated.core.signals import Signal


class Response(NamedTuple):
    sent: Floats
    intervened: Mask | None = None
    aborted: Mask | None = None


class Operator(Component, ABC):
    kind: str

    def parameters(self, signal: Signal) -> State:
        return {}

    @abstractmethod
    def step(self, state: State, alarm: Mask, command: Floats) -> Response: ...


class Neutral(Operator):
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
        starts_at_zero = self.command in (None, "last")
        fallback = (
            np.zeros(signal.width) if starts_at_zero else signal.values("command", self.command, signal.select(None))
        )
        return {"fallback": fallback, "holds_last": np.array(self.command == "last")}

    def step(self, state: State, alarm: Mask, command: Floats) -> Response:
        sent = np.where(alarm, state["fallback"], command)
        state["fallback"] = np.where(state["holds_last"], sent, state["fallback"])
        return Response(sent, intervened=alarm)


class Nobody(Operator):
    """Nobody is there: nothing is sent, and the episode is aborted."""

    kind: Literal["none"] = "none"

    def step(self, state: State, alarm: Mask, command: Floats) -> Response:
        return Response(np.where(alarm, 0.0, command), aborted=alarm)


class Watch(Operator):
    """The alarm is recorded and nothing else happens."""

    kind: Literal["watch"] = "watch"

    def step(self, state: State, alarm: Mask, command: Floats) -> Response:
        return Response(command)
