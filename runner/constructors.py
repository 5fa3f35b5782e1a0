"""Reads a model's settings from the source of its class, since importing it would import TensorFlow.

A model is named as "module:Class". Its constructor is taken to hand `**kwargs` on to its base classes.
"""

import ast
import functools
import importlib.util
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

_SETTING_TYPES = ("bool", "int", "float", "str")
_FRAMEWORKS = ("keras", "tensorflow")  # Their arguments, such as `trainable`, are no settings.


class _Definition(NamedTuple):
    module: str
    node: ast.AST


class _Module(NamedTuple):
    imports: dict[str, str]  # The full name behind each imported one.
    definitions: dict[str, ast.AST]  # Classes, and the values of constants.


def defaults(model: str, without: Collection[str] = ()) -> dict[str, Any]:
    """Returns the default of each argument for which that is a bool, an int, a float or a str."""
    found, seen = {}, set(without)
    for module, node in _lineage(model):
        for argument, default in _arguments_with_defaults(node):
            if argument.arg in seen:
                continue
            seen.add(argument.arg)
            value = _constant(module, default)
            annotation = ast.unparse(argument.annotation) if argument.annotation else ""
            if type(value).__name__ in _SETTING_TYPES:
                found[argument.arg] = float(value) if annotation == "float" else value
            elif annotation in _SETTING_TYPES:
                raise TypeError(f"{model}: the default of {argument.arg} must be a literal, or a constant that is one.")
    return found


def meanings(model: str) -> dict[str, str]:
    """Returns what the `Args:` of the class's docstring say of each argument, or else those of the nearest base's."""
    from docstring_parser import google  # Only help needs it.

    found: dict[str, str] = {}
    for _, node in _lineage(model):
        for entry in google.parse(ast.get_docstring(node) or "").params:
            if entry.args[0] == "param":
                for name in entry.arg_name.split(","):
                    found.setdefault(name.strip(), " ".join((entry.description or "").split()))
    return found


def _arguments_with_defaults(node: ast.ClassDef) -> list[tuple[ast.arg, ast.expr]]:
    for function in node.body:
        if isinstance(function, ast.FunctionDef) and function.name == "__init__":
            given = function.args
            positional = zip(given.args[len(given.args) - len(given.defaults) :], given.defaults, strict=True)
            keywords = zip(given.kwonlyargs, given.kw_defaults, strict=True)
            return [(argument, default) for argument, default in (*positional, *keywords) if default]
    return []


def _constant(module: str, expression: ast.AST) -> Any:
    """Returns the value of a literal, or of a name for one, and None for anything else."""
    try:
        return ast.literal_eval(ast.unparse(expression))
    except (ValueError, SyntaxError):
        definition = _look_up(module, ast.unparse(expression))
        return _constant(*definition) if definition else None


def _lineage(model: str) -> list[tuple[str, ast.ClassDef]]:
    """Returns the class and its bases with their modules, in Python's order of resolution."""
    module, _, name = model.partition(":")
    definition = _look_up(module, name)
    if not (definition and isinstance(definition.node, ast.ClassDef)):
        raise ImportError(f'Found no source of the class {model}. Name it as "module:Class".')
    return [vars(base)["definition"] for base in _stand_in(definition).__mro__[:-1]]


@functools.cache
def _stand_in(definition: _Definition) -> type:
    """Returns an empty class with the same ancestry, so that Python itself orders the bases."""
    module, node = definition
    assert isinstance(node, ast.ClassDef)
    bases = (_look_up(module, ast.unparse(base)) for base in node.bases)
    classes = tuple(_stand_in(base) for base in bases if base and isinstance(base.node, ast.ClassDef))
    return type(node.name, classes, {"definition": definition})


def _look_up(module: str, name: str) -> _Definition | None:
    """Follows a name that a module uses, which may have dots, to where it is defined."""
    imports, definitions = _read(module)
    if name in definitions:
        return _Definition(module, definitions[name])
    first, *rest = name.split(".")
    if first not in imports:
        return None
    origin, _, last = ".".join([imports[first], *rest]).rpartition(".")
    return None if (origin, last) == (module, name) else _look_up(origin, last)


@functools.cache
def _read(module: str) -> _Module:
    found = _Module({}, {})
    path = _source_file(module)
    if path is None:
        return found
    package = module if path.name == "__init__.py" else module.rpartition(".")[0]
    for node in ast.parse(path.read_bytes()).body:
        match node:
            case ast.ClassDef(name=name):
                found.definitions[name] = node
            case (
                ast.Assign(targets=[ast.Name(name)], value=value)
                | ast.AnnAssign(target=ast.Name(name), value=ast.expr() as value)
            ):
                found.definitions[name] = value
            case ast.Import(names=aliases):
                for alias in aliases:
                    top = alias.name.partition(".")[0]
                    found.imports[alias.asname or top] = alias.name if alias.asname else top
            case ast.ImportFrom(module=origin, names=aliases, level=level):
                origin = importlib.util.resolve_name("." * level + (origin or ""), package)
                found.imports.update({alias.asname or alias.name: f"{origin}.{alias.name}" for alias in aliases})
    return found


def _source_file(module: str) -> Path | None:
    """Only the top package is left to `find_spec`, which would import the parents of any other."""
    top, *below = module.split(".")
    spec = importlib.util.find_spec(top) if top and top not in _FRAMEWORKS else None
    if spec is None:
        return None
    if spec.submodule_search_locations is None:
        candidates = [] if below else [Path(spec.origin or "")]
    else:
        places = [Path(folder, *below) for folder in spec.submodule_search_locations]
        candidates = [file for place in places for file in (place / "__init__.py", place.with_suffix(".py"))]
    return next((file for file in candidates if file.suffix == ".py" and file.is_file()), None)
