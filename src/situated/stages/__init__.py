"""The stages that a stack is made of. To add one, write its class and list it here."""

from situated.core.component import by_kind
from situated.stages.barrier import Barrier
from situated.stages.base import Stage
from situated.stages.bias import Bias
from situated.stages.delay import Delay
from situated.stages.gain import Gain
from situated.stages.limit import Limit
from situated.stages.noise import Noise
from situated.stages.push import Push
from situated.stages.recode import Recode

CONDITIONING: dict[str, type[Stage]] = by_kind(Recode, Gain, Bias, Noise, Limit)
TRANSPORT: dict[str, type[Stage]] = by_kind(Delay)
ON_THE_WORLD: dict[str, type[Stage]] = by_kind(Push, Barrier)

SLOTS: dict[str, dict[str, type[Stage]]] = {
    "goal": CONDITIONING | TRANSPORT,
    "sensor": CONDITIONING | TRANSPORT,
    "actuator": TRANSPORT | CONDITIONING,
    "body": CONDITIONING | TRANSPORT,
    "environment": ON_THE_WORLD,
}
"""The kinds that each slot takes, in the order in which they run."""
