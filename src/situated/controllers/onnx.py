from typing import Annotated, Any, Literal

from pydantic import Field

from situated.controllers.base import Controller, Plant, Policy
from situated.core.component import FieldCheck
from situated.core.errors import needs_extra
from situated.usercode.loading import UserCode


def _name_or_index(value: Any) -> int | str:
    if isinstance(value, bool) or not isinstance(value, int | str):
        raise ValueError("must be an output's name or its index")
    return value


class Onnx(Controller):
    """A policy exported to ONNX. How it is wired is declared, never guessed."""

    kind: Literal["onnx"] = "onnx"
    path: str
    output: (
        Annotated[int | str, FieldCheck(_name_or_index, "a name or an index", {"type": ["integer", "string"]})] | None
    ) = None
    """The output that is the action. Required where there are several besides those that feed `state`."""
    action: Literal["raw", "clip", "unscale"] | None = None
    """For a continuous action: as it is, clipped to the world's range, or mapped onto that range from [-1, 1]."""
    normalize: str | None = None
    """A JSON file with `mean`, `var`, `epsilon` and `clip_obs`, applied to what is observed."""
    state: dict[str, str] = Field(default_factory=dict)
    """Recurrent inputs, each with the output that feeds it. They are zero at each episode's start."""

    def names_code(self) -> bool:
        return True

    def fingerprint(self, code: UserCode) -> dict[str, str]:
        from situated.controllers.onnx_graph import sidecars

        folder = self.path.replace("\\", "/").rpartition("/")[0]
        beside = [f"{folder}/{name}" if folder else name for name in sidecars(code.file(self.path))]
        return code.file_hashes([self.path, *beside, *([self.normalize] if self.normalize else [])])

    def open(self, world: Plant, code: UserCode) -> Policy:
        with needs_extra("onnx", "onnx", "onnxruntime"):
            from situated.controllers.onnx_policy import OnnxPolicy
        path, normalize = code.file(self.path), code.file(self.normalize) if self.normalize else None
        action = self.action or ("raw" if world.is_wired else None)
        return OnnxPolicy(world, path, self.output, action, normalize, self.state, self.chunk)
