"""Rebuilds the `Config` that a run or an export recorded. It needs no TensorFlow."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from objectwise.data.errors import UserError
from objectwise.runner.app import App
from objectwise.runner.config import Config


def stored_config(app: App, record: Mapping[str, Any], origin: Path) -> Config:
    """Fields that are newer than the record take their class's defaults, not the preset's values.

    The class is the one among the app's that fits the stored names best, since the preset may have gone, or have
    another model by now.
    """
    stored = record["config"]
    of_preset = type(app.presets.get(record["preset"]))

    def misfit(config_class: type[Config]) -> tuple[int, int, bool]:
        known = _field_names(config_class)
        return len(stored.keys() - known), len(known - stored.keys()), config_class is not of_preset

    config_class = min(map(type, app.presets.values()), key=misfit)
    if unknown := sorted(stored.keys() - _field_names(config_class)):
        raise UserError(f"{origin}: has settings that this release lacks ({', '.join(unknown)}). Upgrade Objectwise.")
    return config_class(**stored)


def _field_names(config_class: type[Config]) -> set[str]:
    return {field.name for field in dataclasses.fields(config_class)}
