"""One absl app for each model, with its presets. A module of this package joins by defining `APP`."""

import importlib
import pkgutil

from objectwise.runner import App


def all_apps() -> dict[str, App]:
    """Returns the apps by name. No module here may import TensorFlow at its top."""
    modules = (importlib.import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__))
    return {module.APP.name: module.APP for module in modules if hasattr(module, "APP")}
