"""The built-in faults: which suit a world, how far each is taken, and the level that is expected of it in service.

The ranges and the expected levels throughout this package are rules of thumb.
"""

from situated.commands.scan.catalogue.entry import Entry, Family, Omission
from situated.commands.scan.catalogue.links import link_faults
from situated.commands.scan.catalogue.physics import physical_faults
from situated.commands.scan.catalogue.sensors import robot_sensor_faults
from situated.commands.scan.catalogue.signals import signal_faults
from situated.commands.scan.catalogue.sizes import ReadingSizes
from situated.commands.scan.catalogue.trials import TrialEpisodes
from situated.engine.plan.plan import Plan

__all__ = ["Entry", "Family", "Omission", "list_built_in_faults"]


def list_built_in_faults(plan: Plan) -> list[Family]:
    """List the faults that suit a study, some of which its world may yet refuse. No episode is run for the list."""
    sizes = ReadingSizes(TrialEpisodes(plan))
    of_physics = list(physical_faults(sizes))
    if plan.spec.joints:
        of_signals = robot_sensor_faults(sizes)
    else:
        of_signals = signal_faults(sizes, taken_names={name for family in of_physics for name in family.names})
    return [*link_faults(plan), *of_signals, *of_physics]
