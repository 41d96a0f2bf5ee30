"""The built-in faults: which suit a world, how far each is taken, and the level that is expected of it in service.

The ranges and the expected levels throughout this package are rules of thumb.
"""

from collections.abc import Iterator

from situated.commands.scan.catalogue.entry import Entry
from situated.commands.scan.catalogue.links import link_faults
from situated.commands.scan.catalogue.physics import physical_faults
from situated.commands.scan.catalogue.sensors import robot_sensor_faults
from situated.commands.scan.catalogue.signals import signal_faults
from situated.engine.plan.plan import Plan

__all__ = ["Entry", "list_built_in_faults"]


def list_built_in_faults(plan: Plan, warnings: list[str]) -> Iterator[Entry]:
    """Give the faults that suit a study, some of which its world may yet refuse. It adds to the `warnings`."""
    yield from link_faults(plan)
    if plan.spec.joints:
        yield from robot_sensor_faults(plan)
    else:
        yield from signal_faults(plan, warnings)
    yield from physical_faults(plan)
