"""The controller while a batch runs: when it is asked, and which entry of which answer is each step's command."""

import numpy as np

from situated.controllers.base import Policy
from situated.core.arrays import Floats, State, in_every_lane
from situated.core.lanes import Lanes
from situated.engine.loop.commands import check_commands
from situated.engine.loop.schedule import ActionSchedule
from situated.engine.loop.stage import StageRunner
from situated.stages.base import AnswerStage


class Given(Policy):
    """Answers with whatever it has been handed."""

    def __init__(self, answer: Floats) -> None:
        self.answer = answer

    def step(self, state: State, observed: Floats, lanes: Lanes) -> Floats:
        return in_every_lane(self.answer, len(lanes))


class PolicyRunner:
    """An answer to the question of step k holds the commands for steps k, k + 1, ..., and its last one is held."""

    def __init__(self, policy: Policy, schedule: ActionSchedule, inference: StageRunner | None, lanes: Lanes) -> None:
        self._policy, self._schedule, self._inference, self._lanes = policy, schedule, inference, lanes
        self._late = inference.stage if inference and isinstance(inference.stage, AnswerStage) else None
        self._memory = lanes.own(policy.start(lanes))
        self._is_direct = inference is None and schedule.execute == 1 == len(schedule.entries)
        if not self._is_direct:
            depth = (
                int(self._late.latency(inference.state).max()) // schedule.execute + 2
                if inference and self._late
                else 1
            )
            answers = np.zeros((depth, *schedule.entries.shape, len(lanes)))
            self._own = lanes.own({"answers": answers, "newest": np.full(len(lanes), -1)})

    def command(self, observed: Floats) -> Floats:
        lanes, schedule = self._lanes, self._schedule
        question, since = divmod(lanes.step, schedule.execute)
        if since == 0:
            answer = self._policy.step(self._memory, observed, lanes)
            check_commands(answer, observed, schedule.answer, lanes)
            if self._is_direct:
                return answer
            self._own["answers"][question % len(self._own["answers"])] = answer[schedule.entries]
        else:
            self._policy.observe(self._memory, observed, lanes)
        return self._due()

    def _due(self) -> Floats:
        lanes, execute, inference, answers = self._lanes, self._schedule.execute, self._inference, self._own["answers"]
        late = self._late.latency(inference.state) * inference.acting() if inference and self._late else 0
        newest = self._own["newest"] = np.maximum(self._own["newest"], (lanes.step - late) // execute)
        used = np.maximum(newest, 0)
        entry = np.minimum(lanes.step - used * execute, answers.shape[1] - 1)
        command: Floats = answers[used % len(answers), entry, :, np.arange(len(lanes))].T.copy()
        return self._late.fill_wait(inference.state, newest < 0, command) if inference and self._late else command
