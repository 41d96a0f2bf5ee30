"""MuJoCo's constraint solver, where a model stops it before it has converged.

Models that are made for training on a GPU allow it a few iterations. A foot that should slip then keeps its grip, and
a robot falls under a delay or a weak motor that it would really stand. An episode uses the model's own settings, as a
plain loop does, until a fault acts. From then on the solver converges, so that no margin is the solver's.
"""

from typing import Any

import mujoco

from situated.core.text import format_count

# MuJoCo's defaults. It stops sooner once it has converged.
CONVERGING_ITERATIONS = 100
CONVERGING_LINE_SEARCH_ITERATIONS = 50
_TOLERANCE = 1e-8

# With settings at least this tight, a block on ice slides within 2% of theory.
_ENOUGH_NEWTON_ITERATIONS = 20
_ENOUGH_OTHER_ITERATIONS = 50
_ENOUGH_LINE_SEARCH_ITERATIONS = 20
_ENOUGH_TOLERANCE = 1e-6


def _count_enough_iterations(model: Any) -> int:
    """Give the fewest iterations at which the model's kind of solver is taken to converge."""
    is_newton = model.opt.solver == mujoco.mjtSolver.mjSOL_NEWTON
    return _ENOUGH_NEWTON_ITERATIONS if is_newton else _ENOUGH_OTHER_ITERATIONS


def find_converging_options(model: Any) -> dict[str, float]:
    """Give the fields of `mjOption` to change so that the solver converges. Most models need none."""
    options = model.opt
    changes: dict[str, float] = {}
    is_capped = options.iterations < _count_enough_iterations(model)
    if is_capped or options.ls_iterations < _ENOUGH_LINE_SEARCH_ITERATIONS:
        changes["iterations"] = max(options.iterations, CONVERGING_ITERATIONS)
        changes["ls_iterations"] = max(options.ls_iterations, CONVERGING_LINE_SEARCH_ITERATIONS)
    if options.tolerance > _ENOUGH_TOLERANCE:
        changes["tolerance"] = _TOLERANCE
    return changes


def warn_of_iteration_cap(model: Any, remedy: str) -> tuple[str, ...]:
    """Give a warning if the cap on iterations is so low that lifting it is likely to show, and otherwise none.

    Args:
        model: The `MjModel`.
        remedy: How the user can lift the cap for every arm, as the end of a sentence.
    """
    if 2 * model.opt.iterations >= _count_enough_iterations(model):
        return ()
    return (
        f"The model allows MuJoCo's solver {format_count(model.opt.iterations, 'iteration')}, which is too few for a "
        f"foot to slip. An episode gets {CONVERGING_ITERATIONS} from the step in which a fault first acts, so a small "
        f"difference from the reference may be the solver's. To give the reference those too, {remedy}.",
    )


class SolverSettings:
    """The solver's settings in one model, which can be raised and put back."""

    def __init__(self, model: Any) -> None:
        self._options = model.opt
        self._converging = find_converging_options(model)
        self._original = {name: getattr(model.opt, name) for name in self._converging}

    def converge(self) -> None:
        """Raise the settings so that the solver converges."""
        for name, value in self._converging.items():
            setattr(self._options, name, value)

    def restore(self) -> None:
        """Put the model's own settings back."""
        for name, value in self._original.items():
            setattr(self._options, name, value)
