"""What is known of how a controller and its world behave when their episodes run side by side."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any


@dataclass
class Repeatability:
    """What short test runs and the run itself have shown of one controller, together with its world and stack."""

    draws_globally: bool = False
    """Whether the code draws from a global generator, such as `np.random`."""
    draws_keyed: bool = False
    """Whether batched code asks its `Batch` for draws."""
    remote: bool = False
    """Whether the controller is a server that takes no seed and no reset."""
    repeatable: bool = True
    """Whether one episode, run twice, went the same way."""
    batch_dependent: bool = False
    """Whether batched code rounds otherwise alone than in a batch."""
    one_at_a_time: bool = False
    """Whether episodes affect each other when they run side by side, and so must not."""
    same_draws: bool = False
    """Whether each episode's controller starts its own generator from the same state."""
    seed_matters: bool = False
    """Whether the seed changes an episode in which nothing is declared random."""
    unseeded: bool = False
    """Whether the world's rows cannot be seeded one by one."""
    lanes_that_fit: int = 0
    """How many lanes fit, by the measured memory and cost of one environment, or 0. A resumed run keeps it."""

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> "Repeatability":
        """Read it from stored keys, among which there may be others."""
        return cls(**{field.name: stored[field.name] for field in fields(cls) if field.name in stored})

    @property
    def undeclared_randomness(self) -> bool:
        """Whether episodes have been seen to vary for a reason that the study does not state."""
        return self.seed_matters or not self.repeatable

    @property
    def random(self) -> bool:
        """Whether the code may make episodes vary, whatever the stages do."""
        return self.draws_globally or self.draws_keyed or self.remote or self.undeclared_randomness

    def merge(self, other: "Repeatability") -> None:
        """Take on what another process has found. A finding that either has made stands."""
        for name, value in asdict(other).items():
            # A finding sets a flag to true, except that it sets `repeatable` to false.
            combine = min if name == "repeatable" else max
            setattr(self, name, combine(getattr(self, name), value))

    def warnings(self, controller: str) -> Iterator[str]:
        """Yield the warnings that these findings call for, about the named controller."""
        subject = "The controller" if controller == "controller" else f'Controller "{controller}"'
        if self.remote:
            yield (
                f"{subject} is a server that takes no seed and no reset. Its own randomness is not paired across arms, "
                "and its episodes cannot be run again. It is asked about one episode after another, as by a plain loop."
            )
        if not self.repeatable and not self.unseeded:
            yield (
                f"{subject} or the world is not repeatable: one episode, run twice, went two ways. Something is "
                "unseeded, or is carried from one episode to the next: a global, an environment's constructor, or a "
                "wrapper that keeps running statistics. Keep a controller's memory in a class with __call__. Until "
                "then, arms are not paired and episodes cannot be replayed."
            )
        elif self.one_at_a_time:
            yield (
                f"{subject}, the world or a stage of yours mixes episodes or keeps something that they share, so they "
                "ran one at a time, which is slow. Keep memory in a class with __call__, have the factory make a new "
                "environment on each call, and try a stage with situated.testing.check_stage."
            )
        elif self.batch_dependent:
            yield (
                f"{subject} or other batched code rounds otherwise alone than in a batch, as NumPy's @ does. So the "
                "trace lenses may part arms that are the same."
            )
        if self.same_draws:
            yield (
                f"{subject} draws from a generator of its own that starts from the same state in every episode. "
                "The counts describe that one sequence of draws, so they get no interval and no verdict. Draw from "
                "np.random or random instead, which are seeded anew for each episode, or set same_draws = true."
            )
        if self.seed_matters:
            yield "world.deterministic is true, yet two seeds gave different episodes, so nothing is exact. Remove it."
