"""Lists a preset's settings with their meanings, for `train --help` and the manual's reference."""

import dataclasses
import inspect
import re
import textwrap
from typing import Any, NamedTuple

from objectwise.runner import constructors
from objectwise.runner.config import Config

_WIDTH = 100


class Setting(NamedTuple):
    name: str
    value: Any
    meaning: str  # Empty where nothing says it, as a user's own app need not.
    owner: str  # The name of the class that says it: a model or a `Config`.


def settings_of(config: Config) -> list[Setting]:
    """Returns all settings: first the model's, then the app's and the task's, and last those that every app has."""
    of_config: dict[str, tuple[str, str]] = {}
    for base in type(config).__mro__:
        for field in dataclasses.fields(base) if dataclasses.is_dataclass(base) else ():
            if field.name in inspect.get_annotations(base) and "meaning" in field.metadata:
                of_config.setdefault(field.name, (field.metadata["meaning"], base.__name__))
    of_model: dict[str, tuple[str, str]] = {}
    for model, names in getattr(config, "model_settings", {}).items():
        meanings = constructors.meanings(model)
        for name in names:
            of_model.setdefault(name, (meanings.get(name, ""), model.partition(":")[2]))
    values = {field.name: getattr(config, field.name) for field in dataclasses.fields(config)}
    unexplained = {name: ("", type(config).__name__) for name in values if name not in of_model | of_config}
    return [Setting(name, values[name], *said) for name, said in (unexplained | of_model | of_config).items()]


def describe(preset: str, config: Config) -> str:
    lines = [f"Settings of the preset {preset}. Change one with --config.FIELD=VALUE, or see another's with --preset."]
    lines += ["Those with a * may also change after training, in evaluate, export and predict."]
    if hasattr(config, "max_pixels"):
        lines += ["Sizes are in pixels of the resized image, not of your files. Training prints what it resizes to."]
    for name, value, meaning, _ in settings_of(config):
        mark = "*" if name in config.inference_fields else " "
        lines += [f"{mark} {name}={value}"]
        sentence = re.sub(r"^[a-z]", lambda first: first[0].upper(), meaning).replace("`", "")
        lines += textwrap.wrap(sentence, _WIDTH, initial_indent=" " * 6, subsequent_indent=" " * 6)
    return "\n".join(lines)
