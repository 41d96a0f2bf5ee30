"""What a user asks of a scan, once validated."""

from typing import Annotated, Literal

from situated.commands.asking import Asked
from situated.core.fields import numeric


class ScanRequest(Asked):
    """The arguments of `scan` that bear on its answer."""

    only: list[str]
    prove: Literal["weakest", "all"]
    loss: Annotated[float, numeric(least=0.001, most=0.99)]
    fail_if: Literal["unfit"] | None
    margin: Annotated[float, numeric(least=0, most=0.99)]
