"""The keys of the ONNX controller. ONNX itself is imported only when one is used."""

from typing import Annotated, Any, Literal

from pydantic import Field

from situated.controllers.base import Controller, Plant, Policy
from situated.core.errors import needs_extra
from situated.core.fields import FieldCheck
from situated.usercode.loading import UserCode


def _check_output(value: Any) -> int | str:
    if isinstance(value, bool) or not isinstance(value, int | str):
        raise ValueError("must be an output's name or its index")
    return value


Output = Annotated[int | str, FieldCheck(_check_output, "a name or an index", {"type": ["integer", "string"]})]


class Onnx(Controller):
    """A policy exported to ONNX. How it is wired is declared, never guessed."""

    kind: Literal["onnx"] = "onnx"
    path: str
    """The `.onnx` file."""
    output: Output | None = None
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
        from situated.controllers.onnx_graph import list_weight_files

        folder = self.path.replace("\\", "/").rpartition("/")[0]
        prefix = f"{folder}/" if folder else ""
        names = [self.path]
        names += [prefix + name for name in list_weight_files(code.file(self.path))]
        if self.normalize:
            names.append(self.normalize)
        return code.file_hashes(names)

    def open(self, world: Plant, code: UserCode) -> Policy:
        with needs_extra("onnx", "onnx", "onnxruntime"):
            from situated.controllers.onnx_policy import OnnxPolicy
        path = code.file(self.path)
        normalize = code.file(self.normalize) if self.normalize else None
        action = self.action
        if action is None and world.is_wired:
            action = "raw"
        return OnnxPolicy(
            world,
            path,
            output=self.output,
            action=action,
            normalize=normalize,
            state=self.state,
            chunk=self.chunk,
        )
