"""One absl app for each model, with its presets. A module of this package joins by defining `APP`."""

import importlib
import pkgutil
from collections.abc import Collection

from objectwise.runner import App


def all_apps(without: Collection[str] = ()) -> dict[str, App]:
    """Returns the apps by name. No module here may import TensorFlow at its top."""
    names = (module.name for module in pkgutil.iter_modules(__path__) if module.name not in without)
    modules = (importlib.import_module(f"{__name__}.{name}") for name in names)
    return {module.APP.name: module.APP for module in modules if hasattr(module, "APP")}
