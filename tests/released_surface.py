"""Lists what a program can use of a release. `python tests/released_surface.py` prints it, to pin a new release."""

import ast
import importlib
import inspect
import json
from pathlib import Path

from tensorflow.core.protobuf import saved_model_pb2

from objectwise import exported
from objectwise.apps import all_apps, compare, demo
from objectwise.runner import cli

FOLDERS = ["api", "apps", "runner", "exported", "models", "metrics", "data", "estimators", "layers"]
STARS = {inspect.Parameter.VAR_POSITIONAL: "*", inspect.Parameter.VAR_KEYWORD: "**"}


def parameters(function):
    """Returns a word for each: `name`, `name=default`, `*args`, `**kwargs`, and `:name` for a keyword only."""
    words = []
    for name, parameter in inspect.signature(function).parameters.items():
        default = repr(parameter.default) if isinstance(parameter.default, int | float | str | None) else "..."
        prefix = ":" if parameter.kind is parameter.KEYWORD_ONLY else STARS.get(parameter.kind, "")
        words.append(prefix + name + ("" if parameter.default is parameter.empty else f"={default.replace(' ', '_')}"))
    return " ".join(words)


def _is_ours(value):
    return getattr(value, "__module__", "").startswith("objectwise")


def _describe(value):
    if inspect.isfunction(value) and _is_ours(value):
        return parameters(value)
    if not (inspect.isclass(value) and _is_ours(value)):
        return None
    members = {name: getattr(value, name) for name in vars(value) if not name.startswith("_")}
    methods = {name: x for name, x in members.items() if inspect.isfunction(x) or inspect.ismethod(x)}
    made = not issubclass(value, BaseException) and not getattr(value, "_is_protocol", False)
    return {
        "bases": [f"{base.__module__}:{base.__name__}" for base in value.__bases__ if _is_ours(base)],
        "arguments": parameters(value if issubclass(value, tuple) else value.__init__) if made else None,
        "methods": {name: parameters(method) for name, method in methods.items() if _is_ours(method)},
        "attributes": " ".join(sorted(members.keys() - methods.keys())),
    }


def _defined(path):
    for node in ast.parse(path.read_text()).body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield node.name
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            names = (x for x in ast.walk(node) if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Store))
            yield from (x.id for x in names if x.col_offset < node.value.col_offset and x.lineno == node.lineno)


def modules():
    root, found = Path(exported.__file__).parents[1], {}
    for path in sorted(path for folder in FOLDERS for path in (root / folder).rglob("*.py")):
        name = ".".join(("objectwise", *path.relative_to(root).with_suffix("").parts)).removesuffix(".__init__")
        if "._" not in name:
            module = importlib.import_module(name)
            found[name] = {x: _describe(getattr(module, x)) for x in _defined(path) if not x.startswith("_")}
            found[name] |= {x: None for x in getattr(module, "__all__", ()) if x not in found[name]}
    return found


def flags():
    """Returns each command's flags. A required one ends in `!`."""
    parsers = {}

    def keep(parser, *_):
        parsers[parser.prog] = parser
        raise StopIteration

    original, cli.Parser.parse_known_args = cli.Parser.parse_known_args, keep
    try:
        parsings = [lambda app=app: cli.parse(app, []) for app in all_apps().values()]
        for parse in (*parsings, lambda: demo._parse([]), lambda: compare._parse([])):
            try:
                parse()
            except StopIteration:
                continue
    finally:
        cli.Parser.parse_known_args = original
    for parser in [parser for parser in parsers.values() if parser._subparsers]:
        parsers |= {x.prog: x for x in parser._subparsers._group_actions[0].choices.values()}
    of_absl = cli.Parser()._option_string_actions
    return {
        name: " ".join(
            flag + "!" * x.required for flag, x in parser._option_string_actions.items() if flag not in of_absl
        )
        for name, parser in parsers.items()
    }


def presets():
    """Returns each preset's class, and its settings where they are not that class's defaults."""

    def describe(config):
        changed = {name: value for name, value in vars(config).items() if value != getattr(type(config), name)}
        return {"class": f"{type(config).__module__}:{type(config).__name__}"} | changed

    return {f"{app.name} {name}": describe(x) for app in all_apps().values() for name, x in app.presets.items()}


def signatures(folder):
    """Returns the keys of each signature in a version folder."""
    graph = saved_model_pb2.SavedModel.FromString((folder / "saved_model.pb").read_bytes()).meta_graphs[0]
    return {
        name: {"inputs": " ".join(sorted(signature.inputs)), "outputs": " ".join(sorted(signature.outputs))}
        for name, signature in sorted(graph.signature_def.items())
        if not name.startswith("__")
    }


def lines(name, entries):
    """Returns one line for each entry, so that a difference between releases is easy to read."""
    return f'"{name}": {{\n' + ",\n".join(f"{json.dumps(k)}: {json.dumps(x)}" for k, x in entries.items()) + "\n}"


if __name__ == "__main__":
    from objectwise.exported import saved_model

    served = {name: signatures(saved_model.locate(name)) for name in exported.servable_names()}
    parts = {"modules": modules(), "flags": flags(), "presets": presets(), "signatures": served}
    print("{\n" + ",\n".join(lines(*part) for part in parts.items()) + "\n}")
