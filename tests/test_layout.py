"""Which code may know which."""

import ast
import sys

import keras
from helpers import ROOT

from objectwise import models

FOLDERS = ["apps", "api", "runner", "exported", "models", "metrics", "data", "estimators", "layers"]
FAMILIES = {"segmentation", "counting", "tracking", "capsules", "density"}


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
