"""Finds the examples that a command needs: the user's, or those of the data set that a preset names."""

import functools
import itertools
from collections.abc import Iterator
from pathlib import Path

from absl import logging

from objectwise.data import catalog
from objectwise.data.errors import UserError
from objectwise.data.example import Example, Item, Source
from objectwise.data.readers import sources
from objectwise.runner.config import Config, Stage
from objectwise.runner.tasks.base import Task
from objectwise.runner.training.example_store import ExampleStore


def own_source(task: Task, config: Config, data: Path, training: bool) -> Source:
    source = task.open(data, training, config)
    return sources.with_few_objects(source, config.max_objects, data) if config.max_objects else source


def training_source(task: Task, config: Config, stage: Stage, data: Path | None, mnist_dir: Path | None) -> Source:
    if task.learns_from_labels and not config.use_labels and not (task.labels_are_optional and data):
        cure = "Give your pictures with --data=PATH" if task.labels_are_optional else "Leave the flag out"
        raise UserError(f"--nolabels: this preset learns from the labels of its data. {cure}.")
    if data is not None:
        return _capped(own_source(task, config, data, training=True), config.train_examples, data)
    drawn = _named_source(task, stage.dataset, stage.split, config.data_seed, mnist_dir)
    if stage.dataset not in catalog.PREPARED:  # Only scenes are slow enough to be worth preparing.
        return sources.first(drawn, config.train_examples)
    from objectwise.data import builders  # Imports TFDS.

    arguments = (stage.dataset, stage.split, task.input_keys, config.data_seed, config.train_examples, mnist_dir)
    return sources.from_examples(functools.partial(builders.prepared_examples, *arguments))


def _capped(source: Source, count: int, data: Path) -> Source:
    """A preset's `train_examples` may be fewer than the user has, and they must hear of it."""

    @functools.cache
    def warn_once() -> None:
        logging.warning("%s: only the first %d examples are used. --config.train_examples=0 takes all.", data, count)

    @functools.wraps(source)  # A task's `adapt` may read the attributes of its source.
    def items() -> Iterator[Item]:
        rest = source()
        yield from itertools.islice(rest, count)
        if next(rest, None):
            warn_once()

    return items if count else source


def held_out_source(task: Task, config: Config, split: str, mnist_dir: Path | None) -> Source:
    """Returns a split that is read once. Drawing it is quicker than preparing it."""
    return _named_source(task, config.dataset, split, config.data_seed, mnist_dir)


def scored_source(task: Task, config: Config, data: Path | None, mnist_dir: Path | None) -> Source:
    """Returns the user's examples with their labels, or else the preset's test split."""
    if data is None:
        return held_out_source(task, config, config.test_split, mnist_dir)
    return own_source(task, config, data, training=False)


def spooled(
    task: Task, config: Config, source: Source, folder: Path | None, stage: Stage | None = None
) -> tuple[Config, ExampleStore]:
    """Returns the configuration adapted to some training data, and what the model sees of that data."""
    config = task.adapt(config, source)
    inputs = task.training_inputs(source, config)
    arranged = stage.arrange(inputs) if stage and stage.arrange else inputs
    return config, ExampleStore(arranged, config.validation_examples, folder, task.computed_keys)


def review_examples(task: Task, config: Config, own_data: ExampleStore | None, mnist_dir: Path | None) -> list[Example]:
    """Returns the held-out inputs of the user's data, or else the preset's validation examples with their labels."""
    if own_data is None:
        source = held_out_source(task, config, config.validation_split, mnist_dir)
        return [item.load() for item in sources.first(source, config.validation_examples)()]
    batch = own_data.read(own_data.held_out)
    return [{key: array[index] for key, array in batch.items()} for index in range(len(own_data.held_out))]


def _named_source(task: Task, name: str, split: str, seed: int, mnist_dir: Path | None) -> Source:
    if not name:
        raise UserError("This preset has no data set of its own. Give yours with --data=PATH.")
    dataset = catalog.find(name, split)
    if dataset.input_key not in task.input_keys:
        suitable = [other for other, found in catalog.SETS.items() if found.input_key in task.input_keys]
        raise UserError(f"--config.dataset={name}: this model cannot read it. Choose from: {', '.join(suitable)}.")
    return sources.from_examples(functools.partial(dataset.examples, split, seed, mnist_dir))
