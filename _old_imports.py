"""Serves the imports of earlier releases from the table in `_moved.py`."""

import functools
import importlib
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

from objectwise._moved import MODULES, NAMES

_PREFIX = "objectwise."


@functools.cache
def _departures() -> dict[str, dict[str, str]]:
    """Maps each of today's modules to the names and submodules that it once had, and those to where they are now."""
    found: dict[str, dict[str, str]] = {}
    for old, new in MODULES.items():
        package, _, name = old.rpartition(".")
        found.setdefault(MODULES.get(package, package), {})[name] = new
    for old, new in NAMES.items():
        module, _, name = old.partition(":")
        found.setdefault(MODULES.get(module, module), {})[name] = new if ":" in new else f"{new}:{name}"
    return found


def _departed(module: ModuleType, name: str) -> Any:
    departed = _departures()[module.__name__.removeprefix(_PREFIX)]
    if name == "__all__":  # For `from module import *`.
        return [x for x in (*vars(module), *(x for x in departed if ":" in departed[x])) if not x.startswith("_")]
    if name not in departed:
        raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
    home, _, new_name = departed[name].partition(":")
    found = importlib.import_module(_PREFIX + home)
    return getattr(found, new_name) if new_name else found


class _WithDepartedNames(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        vars(module)["__getattr__"] = functools.partial(_departed, module)


class _Alias(SourceFileLoader):
    """Gives the very module under its old name, so that its classes and its state exist once."""

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[self.name] = importlib.import_module(_PREFIX + MODULES[self.name.removeprefix(_PREFIX)])


class Finder:
    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if not name.startswith(_PREFIX):
            return None
        if name.removeprefix(_PREFIX) in MODULES:
            return ModuleSpec(name, _Alias(name, ""))
        spec = PathFinder.find_spec(name, path) if name.removeprefix(_PREFIX) in _departures() else None
        if spec and spec.origin:
            spec.loader = _WithDepartedNames(name, spec.origin)
        return spec
