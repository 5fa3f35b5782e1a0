"""Turns a user's pictures, with labels or without, into the examples that training sees."""

import hashlib
import itertools
from collections.abc import Iterator

import numpy as np
from absl import logging

from objectwise.data import labels
from objectwise.data.errors import UserError
from objectwise.data.example import IGNORED, Example, Source
from objectwise.data.generators.crowds import scenes
from objectwise.models import InstanceModel
from objectwise.models.instances.levels import levels_of
from objectwise.models.instances.targets import lesson_of
from objectwise.runner.reporting.progress import progress_bar
from objectwise.runner.tasks.instances import _self_labels
from objectwise.runner.tasks.instances._crops import crops_of
from objectwise.runner.tasks.instances.settings import InstanceConfig

_FEWEST_CROPS = 10  # Of a picture that the model must label first, which takes far longer than cutting it.


def lessons(source: Source, config: InstanceConfig) -> Iterator[Example]:
    """If any picture has labels, only those are used: the model's own guesses would contradict them."""
    count, labelled = _survey(source, config)
    most = config.crops if labelled else max(config.crops // _FEWEST_CROPS, 1)
    chosen = labelled or range(count)
    if len(chosen) > most:
        logging.info("Using %d of them, evenly spaced. A larger --config.crops takes more.", most)
        chosen = [chosen[index * len(chosen) // most] for index in range(most)]
    shares = dict(zip(chosen, map(len, np.array_split(range(config.crops), len(chosen))), strict=True))
    teacher = None if labelled else _teacher(config)
    found = 0
    for index, item in enumerate(progress_bar(source(), desc="cutting", unit=" pictures", delay=2, leave=False)):
        if index in shares:
            example, rng = item.load(), np.random.default_rng([config.data_seed, index])
            image, digest = example["image"], _digest(example)
            label = _self_labels.of_picture(teacher, image) if teacher else example["label"]
            found += len(labels.objects_in(label))
            crops = _self_labels.crops_with_pasted if teacher else crops_of
            of_whole = {"levels": levels_of(image[None])[0].numpy(), "source": digest}
            yield from (lesson_of(crop) | of_whole for crop in crops(image, label, shares[index], rng))
    if teacher and not found:
        raise UserError(f"--data: {config.start} is sure of no object in these pictures. Label a few, in masks/.")
    if teacher:
        logging.info("%s is sure of %d objects in them, and learns from those.", config.start, found)
    for scene in itertools.islice(scenes.generate("train", config.data_seed), config.generated_scenes()):
        yield lesson_of(scene) | {"levels": levels_of(scene["image"][None])[0].numpy(), "source": np.zeros_like(digest)}


def has_labels(example: Example) -> bool:
    return "label" in example and bool((example["label"] != IGNORED).any())


def _survey(source: Source, config: InstanceConfig) -> tuple[int, list[int]]:
    """Says what the data holds. Returns the number of pictures, and the positions of those with labels."""
    count, labelled, objects = 0, [], 0
    for count, example in enumerate((item.load() for item in source()), 1):
        if has_labels(example):
            labelled.append(count - 1)
            objects += len(labels.objects_in(example["label"]))
    if labelled:
        others = " The others are not used." * (len(labelled) < count)
        logging.info(
            "Found %d pictures, %d of them with labels, of %d objects.%s", count, len(labelled), objects, others
        )
        if not objects:
            raise UserError("--data: its labels hold no object. Label some, or train with --nolabels.")
    else:
        unread = "Labels are not read" if not config.use_labels else "0 of them have labels"
        logging.info("Found %d pictures. %s, so the model adapts to the pictures alone.", count, unread)
    return count, labelled


def _teacher(config: InstanceConfig) -> InstanceModel:
    from objectwise.runner import trained

    if not config.start:
        raise UserError("Without labels, training needs a model to start from. Give one with --init_from=MODEL.")
    teacher = trained.construct(config, dtype="float32")
    assert isinstance(teacher, InstanceModel)
    teacher.build((None, scenes.SIDE, scenes.SIDE, 3))
    trained.snapshot_of_any_app(config.start).copy_to(teacher)
    return teacher


def _digest(example: Example) -> np.ndarray:
    """Tells whether a resumed run has the same data. The crops cannot: their last bits depend on the processor."""
    content = b"".join(example[key].tobytes() for key in ("image", "label") if key in example)
    return np.frombuffer(hashlib.sha256(content).digest(), np.uint8)
