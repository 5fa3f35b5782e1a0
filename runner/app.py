"""An app joins a model, a task and presets."""

import argparse
import dataclasses
import enum
import pkgutil
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from objectwise.data.errors import unknown_name
from objectwise.runner.config import Config

if TYPE_CHECKING:
    from objectwise.runner.tasks.base import Task

VIDEO_GENERAL = "video_general"  # The preset that `train --data` starts from, where the data has video files.


class Kind(enum.StrEnum):
    """How close a preset is to the paper that its app is named after. `docs/presets.md` has the rule."""

    PUBLISHED = "published"
    ADAPTED = "adapted"
    OUR_OWN = "our own"

    @property
    def meaning(self) -> str:
        return {
            Kind.PUBLISHED: "the paper's method, with nothing added",
            Kind.ADAPTED: "the paper's method, with aids of ours",
            Kind.OUR_OWN: "a method of ours does the work",
        }[self]


class Preset(NamedTuple):
    """A row in an app's table of presets. A `retired` one still trains by its name, but is not listed."""

    kind: Kind
    config: Config
    retired: bool = False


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
        presets: their settings by name. The first is the default.
        commands: those of its own, beside the runner's four.
        kinds: the names of the presets of each kind. They are no settings, so runs do not store them.
        retired: the names of the retired presets.
        data_preset: the default for `train --data`, if the app has it. Video files take `video_general` before it.
    """

    name: str
    summary: str
    task_name: str
    presets: Mapping[str, Config]
    commands: Mapping[str, Command] = dataclasses.field(default_factory=dict)
    kinds: Mapping[Kind, Sequence[str]] = dataclasses.field(default_factory=dict)
    retired: Collection[str] = ()
    data_preset: str = "general"

    @classmethod
    def from_presets(cls, table: Mapping[str, Preset], **attributes: Any) -> Self:
        """Returns the app whose `presets`, `kinds` and `retired` come from one table."""
        return cls(
            presets={name: row.config for name, row in table.items()},
            kinds={kind: [name for name, row in table.items() if row.kind == kind] for kind in Kind},
            retired=[name for name, row in table.items() if row.retired],
            **attributes,
        )

    def task_for(self, config: Config) -> "Task":
        return pkgutil.resolve_name(config.task_name or self.task_name)()

    def preset(self, name: str) -> Config:
        if name not in self.presets:
            raise unknown_name(f"{self.name} preset", name, self.listed_presets())
        return self.presets[name]

    def kind(self, preset: str) -> Kind | None:
        """Returns None where the app does not say, as a user's own app need not."""
        return next((kind for kind, names in self.kinds.items() if preset in names), None)

    def listed_presets(self) -> list[str]:
        return [name for name in self.presets if name not in self.retired]

    def default_preset(self, own_data: bool) -> str:
        return self.data_preset if own_data and self.data_preset in self.presets else next(iter(self.presets))

    def preset_for(self, data: Path | None) -> str:
        """Returns the default preset for `--data`. A folder of images is taken for stills."""
        if data is not None and VIDEO_GENERAL in self.presets:
            from objectwise.data.readers import video  # Imports PyAV.

            if video.holds_video_files(data):
                return VIDEO_GENERAL
        return self.default_preset(own_data=data is not None)
