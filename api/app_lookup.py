"""Finds apps by name. `apps/` is above this folder, so it is imported only when one is asked for."""

import pkgutil
from collections.abc import Collection

from objectwise.data.errors import UserError, unknown_name
from objectwise.runner import App, records


def _all() -> dict[str, App]:
    return pkgutil.resolve_name("objectwise.apps:all_apps")()


def named(name: str) -> App:
    if name not in (apps := _all()):
        raise unknown_name("app", name, apps)
    return apps[name]


def of_model(model: str) -> App:
    if (name := records.app_name(model)) not in (apps := _all()):
        raise UserError(f"{model}: a model of the app {name}, which this release lacks. Use that app, or upgrade.")
    return apps[name]


def default(settings: Collection[str]) -> tuple[App, str, str]:
    """Returns the app, the MODEL and a name to show, where no model is named."""
    return pkgutil.resolve_name("objectwise.apps.default:model_for")(settings)
