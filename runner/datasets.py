"""Finds the examples that a command needs: the user's, or the generated ones that a preset names."""

import functools
from pathlib import Path

from objectwise.data import generated, sources
from objectwise.data.errors import UserError
from objectwise.data.example import Source
from objectwise.runner.config import Config, Stage
from objectwise.runner.task import Task


def training_source(task: Task, config: Config, stage: Stage, data: Path | None, mnist_dir: Path | None) -> Source:
    if data is not None:
        return sources.first(task.open(data, training=True), config.train_examples)
    from objectwise.data import builders  # Imports TFDS.

    _require(stage.dataset, stage.split)
    arguments = (stage.dataset, stage.split, task.input_keys, config.data_seed, config.train_examples, mnist_dir)
    return sources.from_examples(functools.partial(builders.prepared_examples, *arguments))


def held_out_source(config: Config, split: str, mnist_dir: Path | None) -> Source:
    """Returns a split that is read once. Drawing it is quicker than preparing it."""
    _require(config.dataset, split)
    return sources.from_examples(
        functools.partial(generated.generate, config.dataset, split, config.data_seed, mnist_dir)
    )


def _require(dataset: str, split: str) -> None:
    if not dataset:
        raise UserError("This preset has no data set of its own. Give yours with --data=PATH.")
    generated.find_split(dataset, split)
