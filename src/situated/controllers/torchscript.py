"""The keys of the TorchScript controller. Torch is imported only when one is opened."""

from typing import Annotated, Literal

from situated.controllers.base import Controller, Plant, Policy
from situated.core.errors import InputError, needs_extra
from situated.core.fields import numeric
from situated.usercode.loading import UserCode


class Torchscript(Controller):
    """A policy saved with `torch.jit`. Each episode gets a copy of its own, with any state that it keeps inside."""

    kind: Literal["torchscript"] = "torchscript"
    path: str
    """The file that `torch.jit.save` wrote."""
    output: Annotated[int, numeric(whole=True, least=0)] | None = None
    """Which of several outputs is the action."""
    action: Literal["raw", "clip"] | None = None
    """For a continuous action: as it is, or clipped to the world's range. With a wiring it defaults to "raw"."""

    def names_code(self) -> bool:
        return True

    def fingerprint(self, code: UserCode) -> dict[str, str]:
        return code.file_hashes([self.path])

    def open(self, world: Plant, code: UserCode) -> Policy:
        if self.action is None and not (world.is_wired or world.command.discrete.all()):
            raise InputError(
                'action is missing. Say how the output becomes a command: "raw", or "clip" to the world\'s range.'
            )
        with needs_extra("torch", "torch"):
            from situated.controllers.torchscript_policy import TorchscriptPolicy
        return TorchscriptPolicy(world, code.file(self.path), self.output, clips=self.action == "clip")
