"""Settles a sweep's settings, from its flags and from the sweep that it resumes. It needs no TensorFlow."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from objectwise.data import files
from objectwise.data.errors import UserError
from objectwise.runner.app import App
from objectwise.runner.config import Config
from objectwise.runner.run_folder import differences
from objectwise.runner.stored_config import stored_config

FORMAT_VERSION = 1
SETTINGS_FILE = "sweep.json"
_NOT_OF_CONFIG = ("app", "preset", "data")


def starting_point(app: App, folder: Path, preset: str | None, own_data: bool) -> tuple[str, Config]:
    """Returns the preset's name, and the settings before any flag. A sweep that has begun keeps its own."""
    if not (folder / SETTINGS_FILE).exists():
        preset = preset or app.default_preset(own_data)
        return preset, app.preset(preset)
    stored = _read(folder)
    _refuse_another(folder, {"app": app.name, "preset": preset or stored["preset"]})
    settings = {name: value for name, value in stored.items() if name not in _NOT_OF_CONFIG}
    if stored["preset"] in app.presets:  # Some sweeps did not record the count that is their default.
        settings.setdefault("particles", vars(app.presets[stored["preset"]])["particles"])
    return stored["preset"], stored_config(app, {"preset": stored["preset"], "config": settings}, folder)


def record_or_compare(folder: Path, settings: Mapping[str, Any]) -> None:
    if (folder / SETTINGS_FILE).exists():
        _refuse_another(folder, settings)
    else:
        files.write_json(folder / SETTINGS_FILE, {"format_version": FORMAT_VERSION, "settings": settings})


def _read(folder: Path) -> dict[str, Any]:
    return files.read_versioned_json(folder / SETTINGS_FILE, FORMAT_VERSION, ("settings",))["settings"]


def _refuse_another(folder: Path, settings: Mapping[str, Any]) -> None:
    if changed := differences(_read(folder), settings):
        raise UserError(f"{folder}: holds another sweep: {changed}. Repeat its settings, or choose another --output.")
