"""Turns a user's pictures, with labels or without, into the examples that training sees."""

import itertools
from collections.abc import Iterator
from typing import cast

import numpy as np
from absl import logging

from objectwise.data import labels
from objectwise.data.errors import UserError
from objectwise.data.example import Example, Source
from objectwise.data.generators.crowds import scenes
from objectwise.models import InstanceModel
from objectwise.models.instances.levels import levels_of
from objectwise.models.instances.targets import lesson_of
from objectwise.runner.reporting.progress import progress_bar
from objectwise.runner.tasks import teaching
from objectwise.runner.tasks.instances import _self_labels
from objectwise.runner.tasks.instances._crops import crops_of
from objectwise.runner.tasks.instances.settings import InstanceConfig

_FEWEST_CROPS = 10  # Of a picture that the model must label first, which takes far longer than cutting it.


def lessons(source: Source, config: InstanceConfig) -> Iterator[Example]:
    chosen, labelled = teaching.chosen_pictures(source, config, config.crops, max(config.crops // _FEWEST_CROPS, 1))
    shares = dict(zip(chosen, map(len, np.array_split(range(config.crops), len(chosen))), strict=True))
    teacher = None if labelled else cast(InstanceModel, teaching.teacher(config, (scenes.SIDE, scenes.SIDE, 3)))
    found = 0
    for index, item in enumerate(progress_bar(source(), desc="cutting", unit=" pictures", delay=2, leave=False)):
        if index in shares:
            example, rng = item.load(), np.random.default_rng([config.data_seed, index])
            image, digest = example["image"], teaching.digest(example)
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
