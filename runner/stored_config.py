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

    The class is the preset's. Where the preset has gone, or has another model by now, it is the one among the app's
    that fits the stored names best.
    """
    stored = record["config"]
    of_preset = type(app.presets.get(record["preset"]))

    def misfit(config_class: type[Config]) -> tuple[int, bool, int]:
        known = _field_names(config_class)
        return len(stored.keys() - known), config_class is not of_preset, len(known - stored.keys())

    config_class = min(map(type, app.presets.values()), key=misfit)
    if unknown := sorted(stored.keys() - _field_names(config_class)):
        raise UserError(f"{origin}: has settings that this release lacks ({', '.join(unknown)}). Upgrade Objectwise.")
    return config_class(**stored)


def _field_names(config_class: type[Config]) -> set[str]:
    return {field.name for field in dataclasses.fields(config_class)}
