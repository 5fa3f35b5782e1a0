"""Which code may know which."""

import ast
import functools
import graphlib
import sys

import keras
from helpers import ROOT

from objectwise import models

FOLDERS = ["apps", "api", "runner", "exported", "models", "metrics", "data", "estimators", "layers"]
FAMILIES = {"segmentation", "instances", "counting", "tracking", "capsules", "density", "forecasting", "generation"}


def sources(folder):
    return sorted((ROOT / folder).rglob("*.py"))


def imports(path):
    """Returns the parts of each dotted name that a file imports."""
    found = []
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            found += [f"{prefix}{alias.name}".split(".") for alias in node.names]
    return found


def test_each_folder_imports_only_from_those_below_it():
    for index, folder in enumerate(FOLDERS):
        for path in sources(folder):
            assert {x for parts in imports(path) if parts[0] == "objectwise" for x in parts[1:2]} <= set(
                FOLDERS[index:]
            ), path


def test_layers_need_only_keras():
    for path in sources("layers"):
        assert {parts[0] for parts in imports(path)} - sys.stdlib_module_names <= {"keras", "objectwise"}, path


def test_the_runner_names_no_model():
    registered = set(keras.saving.get_custom_objects().values())
    concrete = [x for x in registered if isinstance(x, type) and issubclass(x, models.Model)]
    assert models.Hart in concrete
    for path in sources("runner"):
        nodes = list(ast.walk(ast.parse(path.read_text())))
        named = {parts[-1] for parts in imports(path)} | {x.attr for x in nodes if isinstance(x, ast.Attribute)}
        assert not named & {model.__name__ for model in concrete}, path
        dotted = {".".join(parts[:end]) for parts in imports(path) for end in range(len(parts) + 1)}
        assert not dotted & {model.__module__ for model in concrete}, path


def test_no_family_of_models_imports_another():
    for family in (*FAMILIES, "core"):
        for path in sources(f"models/{family}"):
            used = {parts[2] for parts in imports(path) if parts[:2] == ["objectwise", "models"]}
            assert used <= {family, "core"}, path


def module_of(path):
    return ".".join(["objectwise", *path.relative_to(ROOT).with_suffix("").parts]).removesuffix(".__init__")


@functools.cache
def modules():
    return {module_of(path): path for folder in (*FOLDERS, "benchmarks") for path in sources(folder)}


def used_modules(path):
    """Imports inside functions, and those for a type checker, count too."""
    names = ((".".join(parts), ".".join(parts[:-1])) for parts in imports(path))
    return {whole if whole in modules() else owner for whole, owner in names} & modules().keys()


def test_no_modules_import_each_other_in_a_circle():
    graph = {name: used_modules(path) - {name} for name, path in modules().items()}
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(modules())


def test_no_two_folders_side_by_side_import_each_other_in_a_circle():
    graph = {}
    for path in modules().values():
        for other in used_modules(path):
            for ours, theirs in zip(path.parents[::-1], modules()[other].parents[::-1], strict=False):
                if ours != theirs:
                    graph.setdefault(ours, set()).add(theirs)
                    break
    assert ROOT / "layers" in list(graphlib.TopologicalSorter(graph).static_order())


def is_private(name):
    return name.startswith("_") and not name.endswith("__")


def test_an_underscore_keeps_a_module_to_its_folder_and_a_name_to_its_module():
    for path in modules().values():
        imported = {parts[-1] for parts in imports(path) if ".".join(parts) in modules()}
        for parts in (parts for parts in imports(path) if parts[0] == "objectwise"):
            for end in (end for end, name in enumerate(parts, 1) if is_private(name)):
                owner = modules().get(".".join(parts[:end]))
                assert owner, f"{path} imports {parts}"
                assert owner.parent == path.parent, f"{path} imports {parts}"
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name) and node.value.id in imported:
                assert not is_private(node.attr), f"{path} uses {ast.unparse(node)}"


def test_a_familys_layers_serve_that_family_alone():
    for name, path in modules().items():
        for parts in (other.split(".") for other in used_modules(path)):
            if parts[1:2] == ["layers"] and FAMILIES & set(parts[2:3]) and name != "objectwise.layers":
                assert parts[2] in name.split("."), f"{name} imports {parts}"
