import importlib
import subprocess
import sys
from pathlib import Path

from support import stored_facts

import situated
from situated.core import jit


def test_no_kernel_calls_a_helper_from_another_file():
    """Numba's cache would miss an edit to such a helper."""
    kernels = 0
    root = Path(situated.__file__).parent
    for path in (path for path in root.rglob("*.py") if "\n@kernel\n" in path.read_text()):
        module = importlib.import_module(".".join(path.relative_to(root.parent).with_suffix("").parts))
        for value in vars(module).values():
            if getattr(getattr(value, "__code__", None), "co_filename", None) == jit.__file__ and hasattr(
                value, "__wrapped__"
            ):
                kernels += 1
                function = value.__wrapped__
                used = [function.__globals__.get(name) for name in function.__code__.co_names]
                assert {each.__code__.co_filename for each in used if hasattr(each, "__code__")} <= {
                    function.__code__.co_filename
                }
    assert kernels > 5


def test_a_kernel_runs_where_it_cannot_be_cached():
    source = "from situated.core.jit import kernel\n@kernel\ndef twice(x): return 2 * x\nprint(twice(21))"
    assert subprocess.run([sys.executable, "-c", source], capture_output=True, text=True).stdout == "42\n"


def test_a_small_study_runs_without_numba_and_gives_the_same_records():
    keys = {"arms": {"late": {"sensor.delay.steps": 2}}}
    script = f"import situated, sys; situated.run('line', 'out', set={keys!r}); assert 'numba' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)
    import numba  # noqa: F401

    assert stored_facts(situated.load("out")).equals(stored_facts(situated.run("line", set=keys)))
