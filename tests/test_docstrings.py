"""Each public function and class can be used from its docstring: all arguments are explained, and the example runs."""

import doctest
import inspect

import pytest
from python_reference import arguments_of, methods_of, parsed, public_classes, public_functions

import situated

METHODS = {
    f"{class_name}.{name}": method
    for class_name, kind in public_classes().items()
    for name, method in methods_of(kind).items()
}
CALLABLES = public_functions() | METHODS
EVERYTHING = CALLABLES | public_classes()


@pytest.mark.parametrize("name", CALLABLES)
def test_every_argument_is_explained(name):
    parameters = [parameter for parameter in inspect.signature(CALLABLES[name]).parameters if parameter != "self"]
    assert [explained.lstrip("*") for explained in arguments_of(CALLABLES[name])] == parameters


@pytest.mark.parametrize("name", EVERYTHING)
def test_there_is_an_example(name):
    assert parsed(EVERYTHING[name]).examples


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(EVERYTHING.keys() - {"demo"}))  # The demo has tests of its own.
def test_the_example_gives_what_it_shows(name):
    example = doctest.DocTestParser().get_doctest(
        inspect.getdoc(EVERYTHING[name]), {"situated": situated}, name, None, 0
    )
    outcome = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example)
    assert outcome.attempted
    assert not outcome.failed
