"""Writes the functions and classes of docs/reference/python.md from their docstrings. `make reference` runs it."""

import inspect
import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property

import docstring_parser

import situated

SHARED_BY = 4
"""An argument that this many functions explain alike is explained once, above them all."""


def public_functions():
    """Each public function by its name, with those of `situated.testing` last."""
    names = {name: getattr(situated, name) for name in situated.__all__}
    functions = {name: value for name, value in sorted(names.items()) if inspect.isfunction(value)}
    for name in situated.testing.__all__:
        functions[f"testing.{name}"] = getattr(situated.testing, name)
    return functions


def public_classes():
    names = {name: getattr(situated, name) for name in situated.__all__}
    return {name: value for name, value in sorted(names.items()) if inspect.isclass(value)}


def parsed(thing):
    return docstring_parser.parse(inspect.getdoc(thing) or "", docstring_parser.Style.GOOGLE)


def entries_of(thing, section):
    """What a docstring says of each name in its section "param" or "attribute", on one line."""
    entries = [entry for entry in parsed(thing).params if entry.args[0] == section]
    return {entry.arg_name: one_line(entry.description) for entry in entries}


def arguments_of(thing):
    return entries_of(thing, "param")


def methods_of(kind):
    """The public methods of a class, which are those whose docstrings have an example."""
    methods = {}
    for name, member in vars(kind).items():
        if name.startswith("_") or isinstance(member, property | cached_property):
            continue
        method = getattr(kind, name)
        if callable(method) and parsed(method).examples:
            methods[name] = method
    return methods


def one_line(text):
    return " ".join((text or "").split())


def signature_of(function):
    """Its arguments and their defaults, without types or `self`."""
    signature = inspect.signature(function)
    bare = [
        parameter.replace(annotation=parameter.empty)
        for parameter in signature.parameters.values()
        if parameter.name != "self"
    ]
    return str(signature.replace(parameters=bare, return_annotation=signature.empty))


def table(heading, rows) -> Iterator[str]:
    if rows:
        lines = [f"| {heading} | meaning |", "|---|---|"]
        for name, meaning in rows.items():
            cell = meaning.replace("|", "\\|").removesuffix(".")
            lines.append(f"| `{name}` | {cell} |")
        yield "\n".join(lines)


def description_of(thing) -> Iterator[str]:
    """A docstring's paragraphs and lists, with the summary as the start of the first."""
    docstring = parsed(thing)
    text = f"{docstring.short_description} {docstring.long_description or ''}"
    for paragraph in text.split("\n\n"):
        items = re.split(r"\n(?=- )", paragraph)
        yield "\n".join(map(one_line, items))


def function_entry(name, function, shared, depth="###") -> Iterator[str]:
    yield f"{depth} {name}"
    yield f"`{name}{signature_of(function)}`"
    yield from description_of(function)
    particular = {key: meaning for key, meaning in arguments_of(function).items() if shared.get(key) != meaning}
    yield from table("argument", particular)
    if returns := parsed(function).returns:
        result = one_line(returns.description)
        if returns.type_name:  # The parser takes whatever stands before a colon for a type.
            result = f"{returns.type_name}: {result}"
        yield f"It returns {result[0].lower()}{result[1:]}"


def class_entry(name, kind, shared) -> Iterator[str]:
    yield f"### {name}"
    if arguments_of(kind):
        yield f"`{name}{signature_of(kind)}`"
    yield from description_of(kind)
    yield from table("argument", arguments_of(kind))
    yield from table("attribute", entries_of(kind, "attribute"))
    for method_name, method in methods_of(kind).items():
        yield from function_entry(f"{name}.{method_name}", method, shared, depth="####")


def reference() -> str:
    functions = public_functions()
    uses = Counter(argument for function in functions.values() for argument in arguments_of(function).items())
    shared = dict(argument for argument, count in uses.items() if count >= SHARED_BY)
    blocks = ["## Functions", "These arguments mean the same wherever a function does not say otherwise."]
    blocks += table("argument", shared)
    for name, function in functions.items():
        blocks += function_entry(name, function, shared)
    blocks.append("## Classes")
    for name, kind in public_classes().items():
        blocks += class_entry(name, kind, shared)
    return "\n\n".join(blocks)
