"""The controller while a batch runs: when it is asked, and which entry of which answer is each step's command.

A question is one call of the policy, and an answer is what that call returns: one command, or several in a row.
"""

import numpy as np

from situated.controllers.base import Policy
from situated.core.arrays import Floats, Ints, State, repeat_for_lanes
from situated.core.lanes import Lanes
from situated.engine.loop.commands import check_commands
from situated.engine.loop.schedule import ActionSchedule
from situated.engine.loop.stage import StageRunner
from situated.stages.base import AnswerStage


class ConstantPolicy(Policy):
    """A policy that ignores its readings, and gives every lane the `answer` that it has been handed."""

    def __init__(self, answer: Floats) -> None:
        self.answer = answer

    def step(self, state: State, observed: Floats, lanes: Lanes) -> Floats:
        return repeat_for_lanes(self.answer, len(lanes))


class PolicyRunner:
    """Asks a policy on its schedule, and turns its answers into one command for each step.

    An answer to the question of step k holds the commands for steps k, k + 1, ..., and its last one is held.

    Args:
        policy: The controller.
        schedule: When it is asked, and what its answers hold.
        inference: The runner of the `AnswerStage` that makes those answers late, if there is one.
        lanes: The batch's lanes.
    """

    def __init__(self, policy: Policy, schedule: ActionSchedule, inference: StageRunner | None, lanes: Lanes) -> None:
        self._policy = policy
        self._schedule = schedule
        self._inference = inference
        self._lanes = lanes
        self._policy_state = lanes.track(policy.start(lanes))
        self._answer_is_command = inference is None and schedule.execute == 1 and len(schedule.entries) == 1
        if self._answer_is_command:
            return

        self._latency_stage: AnswerStage | None = None
        depth = 1
        if inference and isinstance(inference.stage, AnswerStage):
            self._latency_stage = inference.stage
            longest_latency = int(inference.stage.latency(inference.state).max())
            # There is room for the answer in use, and for all that can be on their way.
            depth = longest_latency // schedule.execute + 2
        self._state = lanes.track(
            {
                # A ring buffer, of shape (depth, commands in an answer, channels, lanes).
                "answers": np.zeros((depth, *schedule.entries.shape, len(lanes))),
                # The number of the newest question whose answer has arrived. It is -1 before any has.
                "newest": np.full(len(lanes), -1),
            }
        )

    def command(self, observed: Floats) -> Floats:
        """Give this step's command, of shape (channels, lanes). The policy is asked if a question is due."""
        lanes = self._lanes
        schedule = self._schedule
        question, steps_since_question = divmod(lanes.step, schedule.execute)
        if steps_since_question == 0:
            answer = self._policy.step(self._policy_state, observed, lanes)
            check_commands(answer, observed, schedule.answer, lanes)
            if self._answer_is_command:
                return answer
            answers = self._state["answers"]
            answers[question % len(answers)] = answer[schedule.entries]
        else:
            self._policy.observe(self._policy_state, observed, lanes)
        return self._due_command()

    def _due_command(self) -> Floats:
        """Pick this step's entry from the newest answer that has arrived in each lane."""
        lanes = self._lanes
        execute = self._schedule.execute
        inference = self._inference
        answers = self._state["answers"]

        latency: Ints | int = 0
        if inference and self._latency_stage:
            latency = self._latency_stage.latency(inference.state) * inference.acting()
        newest = np.maximum(self._state["newest"], (lanes.step - latency) // execute)
        self._state["newest"] = newest

        question = np.maximum(newest, 0)
        last_entry = answers.shape[1] - 1
        entry = np.minimum(lanes.step - question * execute, last_entry)
        command: Floats = answers[question % len(answers), entry, :, np.arange(len(lanes))].T.copy()
        if inference and self._latency_stage:
            return self._latency_stage.fill_wait(inference.state, newest < 0, command)
        return command
