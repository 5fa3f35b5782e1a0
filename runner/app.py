"""An app joins a model, a task and presets."""

import argparse
import dataclasses
import pkgutil
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from objectwise.data.errors import unknown_name
from objectwise.runner.config import Config

if TYPE_CHECKING:
    from objectwise.runner.tasks.base import Task

GENERAL = "general"  # The preset that `train --data` starts from,
VIDEO_GENERAL = "video_general"  # or this one, where the data has video files.


class Command(NamedTuple):
    """A subcommand. `run` gets the app and the parsed flags, with `--config.FIELD` flags in `flags.overrides`."""

    summary: str
    add_flags: Callable[[argparse.ArgumentParser], None]
    run: Callable[["App", argparse.Namespace], None]


@dataclasses.dataclass(frozen=True)
class App:
    """What `objectwise NAME` runs.

    Attributes:
        name: the command, and the prefix of its shipped models.
        summary: one line for the list of apps.
        task_name: its `Task` as "module:Class". It is imported when first needed. A `Config` may name another.
        presets: the first is the default.
        commands: those of its own, beside the runner's four.
        former_presets: the settings that earlier releases gave a preset. A run that began with them resumes with them.
    """

    name: str
    summary: str
    task_name: str
    presets: Mapping[str, Config]
    commands: Mapping[str, Command] = dataclasses.field(default_factory=dict)
    former_presets: Mapping[str, Sequence[Config]] = dataclasses.field(default_factory=dict)

    def task_for(self, config: Config) -> "Task":
        return pkgutil.resolve_name(config.task_name or self.task_name)()

    def preset(self, name: str) -> Config:
        if name not in self.presets:
            raise unknown_name(f"{self.name} preset", name, self.presets)
        return self.presets[name]

    def default_preset(self, own_data: bool) -> str:
        return GENERAL if own_data and GENERAL in self.presets else next(iter(self.presets))

    def preset_for(self, data: Path | None) -> str:
        """Returns the default preset for `--data`. A folder of images is taken for stills."""
        if data is not None and VIDEO_GENERAL in self.presets:
            from objectwise.data.readers import video  # Imports PyAV.

            if video.holds_video_files(data):
                return VIDEO_GENERAL
        return self.default_preset(own_data=data is not None)
