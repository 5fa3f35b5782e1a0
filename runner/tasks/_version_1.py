"""Opens data for tasks that users wrote against version 1, whose `open` took no configuration."""

import inspect
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from objectwise.data.example import Source
from objectwise.runner.config import Config
from objectwise.runner.tasks.base import Task


@runtime_checkable
class CutsClips(Protocol):
    """A task that needed the configuration had this method too."""

    def open_clips(self, path: Path, training: bool, config: Any) -> Source: ...


def open_with(task: Task, path: Path, training: bool, config: Config) -> Source:
    if isinstance(task, CutsClips) and type(task).open_clips is not Task.open_clips:
        return task.open_clips(path, training, config)
    takes_config = len(inspect.signature(task.open).parameters) > 2
    return task.open(path, training, config) if takes_config else task.open(path, training)
