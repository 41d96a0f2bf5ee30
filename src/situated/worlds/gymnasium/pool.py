"""The environments of one world, which are kept from one batch to the next."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from situated.usercode.faults import ignoring_user_faults
from situated.worlds.gymnasium.making import lift_time_limits, make
from situated.worlds.gymnasium.trial import Trial
from situated.worlds.tuning import Tuning


class Pool:
    """Environments by place, each made when it is first needed. A lane's place is its entry in `lanes.index`.

    Args:
        first: An environment that is made already. It takes place 0.
        factory: Makes another like it.
        horizon: The study's horizon in steps, if it gives one. Time limits that would come sooner are lifted.
        trial: What a trial of `first` showed.
    """

    def __init__(self, first: Any, factory: Callable[[], Any], horizon: int | None, trial: Trial) -> None:
        lift_time_limits(first, horizon, trial.limit_counts)
        self.envs: dict[int, Any] = {0: first}
        self.factories = [factory]
        """A factory for each task, or one for all where their environments are made alike."""
        self.tunings: dict[int, Tuning] = {}
        """By place, the changes to parameters that must be undone before the environment is used again."""
        self.unwrapped: dict[int, Any] = {}
        """By the `id` of each running environment, its `unwrapped`, which is slow to ask for on every step."""
        self.trial_seed = trial.seed
        self.after_restore: Callable[[Any], None] | None = None
        """Called with an environment once its parameters are back, to undo whatever else an episode has done to it."""
        self._horizon = horizon
        self._limit_counts = trial.limit_counts
        self._task_by_place = {0: 0}

    def make(self, task: int = 0) -> Any:
        """Make an environment for a task, without giving it a place."""
        env = make(self.factories[task])
        lift_time_limits(env, self._horizon, self._limit_counts)
        return env

    def take(self, place: int, task: int = 0) -> Any:
        """Give the environment at a place, with its own parameters. It is made anew if it was for another task."""
        if self._task_by_place.get(place) != task:
            self.discard(place)
        self._fill(place, task)
        self._restore(place)
        return self.envs[place]

    def take_for_trial(self) -> Any:
        """Give an environment of any task, with its own parameters, on which to try something between batches."""
        self._fill(0, task=0)
        self._restore(0)
        return self.envs[0]

    def _fill(self, place: int, task: int) -> None:
        """Make an environment for a place that has none."""
        if place not in self.envs:
            self.envs[place] = self.make(task)
            self._task_by_place[place] = task

    def _restore(self, place: int) -> None:
        """Undo what the last episode's faults did to the environment at a place."""
        if place in self.tunings:
            self.tunings.pop(place).undo()
        if self.after_restore:
            self.after_restore(self.envs[place])

    @contextmanager
    def untuned(self) -> Iterator[None]:
        """Give every environment its own parameters for the length of the block."""
        with ExitStack() as stack:
            for tuning in self.tunings.values():
                stack.enter_context(tuning.lifted())
            yield

    def discard(self, place: int) -> None:
        """Close and drop the environment at a place, if there is one."""
        if place not in self.envs:
            return
        with ignoring_user_faults():
            self._restore(place)
            self.envs[place].close()
        env = self.envs.pop(place)
        self.unwrapped.pop(id(env), None)

    def close(self) -> None:
        """Discard every environment. The pool can still make more."""
        for place in list(self.envs):
            self.discard(place)
