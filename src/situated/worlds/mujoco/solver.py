"""MuJoCo's constraint solver, where a model stops it before it has converged.

Models that are made for training on a GPU allow it a few iterations. A foot that should slip then keeps its grip, and
a robot falls under a delay or a weak motor that it would really stand. An episode uses the model's own settings, as a
plain loop does, until a fault acts. From then on the solver converges, so that no margin is the solver's.
"""

from typing import Any

import mujoco

from situated.core.text import counted

ITERATIONS = 100
LINE_SEARCH_ITERATIONS = 50
"""MuJoCo's defaults. It stops sooner once it has converged."""
_TOLERANCE = 1e-8

# A block on ice slides within 2% of theory from these on.
_ENOUGH_NEWTON_ITERATIONS = 20
_ENOUGH_OTHER_ITERATIONS = 50
_ENOUGH_LINE_SEARCH_ITERATIONS = 20
_ENOUGH_TOLERANCE = 1e-6


def _enough_iterations(model: Any) -> int:
    is_newton = model.opt.solver == mujoco.mjtSolver.mjSOL_NEWTON
    return _ENOUGH_NEWTON_ITERATIONS if is_newton else _ENOUGH_OTHER_ITERATIONS


def converging_options(model: Any) -> dict[str, float]:
    """The fields of `mjOption` to change so that the solver converges. It is empty for most models."""
    options = model.opt
    changes: dict[str, float] = {}
    if options.iterations < _enough_iterations(model) or options.ls_iterations < _ENOUGH_LINE_SEARCH_ITERATIONS:
        changes["iterations"] = max(options.iterations, ITERATIONS)
        changes["ls_iterations"] = max(options.ls_iterations, LINE_SEARCH_ITERATIONS)
    if options.tolerance > _ENOUGH_TOLERANCE:
        changes["tolerance"] = _TOLERANCE
    return changes


def cap_warnings(model: Any, remedy: str) -> tuple[str, ...]:
    """A warning if the cap is so low that lifting it is likely to show. `remedy` says how to lift it for every arm."""
    if 2 * model.opt.iterations >= _enough_iterations(model):
        return ()
    return (
        f"The model allows MuJoCo's solver {counted(model.opt.iterations, 'iteration')}, which is too few for a foot "
        f"to slip. An episode gets {ITERATIONS} from the step in which a fault first acts, so a small difference from "
        f"the reference may be the solver's. To give the reference those too, {remedy}.",
    )


class Solver:
    """The solver's settings in one model, which can be raised and put back."""

    def __init__(self, model: Any) -> None:
        self._options = model.opt
        self._converging = converging_options(model)
        self._original = {name: getattr(model.opt, name) for name in self._converging}

    def converge(self) -> None:
        for name, value in self._converging.items():
            setattr(self._options, name, value)

    def restore(self) -> None:
        for name, value in self._original.items():
            setattr(self._options, name, value)
