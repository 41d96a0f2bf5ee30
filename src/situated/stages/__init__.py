"""The stages that a stack is made of. To add one, write its class and list it here."""

from situated.core.component import index_by_kind
from situated.stages.backlash import Backlash
from situated.stages.barrier import Barrier
from situated.stages.base import Stage
from situated.stages.bias import Bias
from situated.stages.camera import Blur, Brightness, Occlude, Shift
from situated.stages.corrupt import Corrupt
from situated.stages.deadband import Deadband
from situated.stages.delay import Delay
from situated.stages.drift import Drift
from situated.stages.dropout import Dropout
from situated.stages.gain import Gain
from situated.stages.inference import Inference
from situated.stages.lag import Lag
from situated.stages.limit import Limit
from situated.stages.noise import Noise
from situated.stages.physics import Scale, Set
from situated.stages.push import Push
from situated.stages.python import Python
from situated.stages.quantise import Quantise
from situated.stages.rate import Rate
from situated.stages.recode import Recode
from situated.stages.remap import Remap
from situated.stages.slew import Slew
from situated.stages.stuck import Stuck

CONDITIONING: dict[str, type[Stage]] = index_by_kind(
    Recode, Corrupt, Remap, Gain, Bias, Drift, Deadband, Backlash, Slew, Lag, Noise, Limit, Quantise, Python
)
"""The stages that change a signal's values."""
CAMERA: dict[str, type[Stage]] = index_by_kind(Shift, Occlude, Blur, Brightness)
"""The stages that change whole images."""
TRANSPORT: dict[str, type[Stage]] = index_by_kind(Rate, Stuck, Dropout, Delay)
"""The stages that change when a signal's values arrive, or whether they do."""
PHYSICS: dict[str, type[Stage]] = index_by_kind(Set, Scale)
"""The stages that change the world's parameters."""
ON_THE_WORLD: dict[str, type[Stage]] = index_by_kind(Push, Barrier)
"""The stages that move the world, or keep it from moving."""

SLOTS: dict[str, dict[str, type[Stage]]] = {
    "goal": CONDITIONING | TRANSPORT,
    "sensor": CAMERA | CONDITIONING | TRANSPORT,
    "actuator": index_by_kind(Inference) | TRANSPORT | CONDITIONING,
    "body": PHYSICS | CONDITIONING | TRANSPORT,
    "environment": PHYSICS | ON_THE_WORLD,
}
"""The kinds that each slot takes, in the order in which they run."""
