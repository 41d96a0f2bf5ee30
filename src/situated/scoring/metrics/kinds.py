"""The metrics that a study can name. To add one, write its class and list it here."""

import math
from typing import Literal

import numpy as np

from situated.core.component import index_by_kind
from situated.core.fields import Entry
from situated.core.text import format_value
from situated.scoring.metrics.aggregates import Integral, Last, Max, Mean, Min, Offset, Rms
from situated.scoring.metrics.named import NamedMetric, Reduction
from situated.scoring.metrics.sources import Sources
from situated.scoring.metrics.step_response import Overshoot, RiseTime, SettlingTime
from situated.scoring.metrics.tracking import TrackingMetric


class UserMetric(NamedMetric):
    """The user's function of the step rows in its window, as a Polars frame. It returns a number, or None."""

    kind: Literal["python"] = "python"
    entry: Entry

    def reads(self) -> str:
        return "steps"

    def words(self) -> str:
        return f"what {format_value(self.entry, quote=False)} makes of the steps"

    def reduction(self, sources: Sources) -> Reduction:
        """Leave the value unknown, until whoever may load code has asked the function."""
        return Reduction(
            start=lambda lane_count, target_after: {},
            update=lambda state, steps: None,
            finish=lambda state, step_count: np.array([math.nan]),
        )


METRICS: dict[str, type[NamedMetric]] = index_by_kind(
    Mean, Rms, Max, Min, Last, Integral, Offset, Overshoot, RiseTime, SettlingTime, TrackingMetric, UserMetric
)
