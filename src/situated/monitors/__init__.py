"""Monitors, which score a signal, and operators, who respond to their alarms. To add one, list its class here."""

from situated.core.component import index_by_kind
from situated.monitors.base import Monitor
from situated.monitors.cusum import Cusum
from situated.monitors.innovation import Innovation
from situated.monitors.operators import Neutral, Nobody, Operator, Takeover, Watch
from situated.monitors.python import Python
from situated.monitors.residual import Residual

MONITORS: dict[str, type[Monitor]] = index_by_kind(Residual, Innovation, Cusum, Python)
OPERATORS: dict[str, type[Operator]] = index_by_kind(Neutral, Nobody, Watch, Takeover)
