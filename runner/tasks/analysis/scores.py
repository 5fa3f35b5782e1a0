"""The scores of `probe` and `generalize`."""

import dataclasses
import itertools
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from absl import logging

from objectwise.data import catalog
from objectwise.data.errors import UserError
from objectwise.data.example import Example
from objectwise.data.generators import generated
from objectwise.metrics import baselines
from objectwise.metrics.latents import linear_probe
from objectwise.models import SegmentationModel
from objectwise.runner.tasks.analysis import objects
from objectwise.runner.tasks.segmentation.scores import Scores
from objectwise.runner.tasks.segmentation.task import assess
from objectwise.runner.trained import Trained

_FEWEST_OBJECTS = 20
_HARDER_SPLITS = (generated.MORE_OBJECTS, generated.WITHHELD, generated.ONE_COLOR)


def probe(model: SegmentationModel, examples: Iterable[Example]) -> dict[str, float]:
    scenes = objects.read_scenes(model, examples)
    codes, targets = objects.matched(scenes)
    if len(codes) < _FEWEST_OBJECTS:
        raise UserError(
            f"A probe needs {_FEWEST_OBJECTS} labelled objects or more, and found {len(codes)}. "
            "Raise --examples, or give --data with label PNGs in masks/."
        )
    scores = {f"{name}_{'accuracy' if x.ndim == 1 else 'r2'}": linear_probe(codes, x) for name, x in targets.items()}
    return scores | {"examples": len(scenes), "objects": len(codes)}


def generalize(trained: Trained, count: int, mnist_dir: Path | None) -> dict[str, Any]:
    """Scores the test split and each harder one, beside grouping by colour."""
    model, config = trained.model, trained.config
    dataset = catalog.SETS.get(config.dataset)
    if dataset is None or generated.MORE_OBJECTS not in dataset.sizes:
        suitable = ", ".join(name for name, one in catalog.SETS.items() if generated.MORE_OBJECTS in one.sizes)
        raise UserError(f"This model's data set has no harder splits. Choose --config.dataset from: {suitable}.")
    if config.train_split != generated.TRAIN_BUT_WITHHELD:
        logging.warning("This model was not trained on train_but_withheld, so it may have seen what withheld holds.")
    results = {}
    for split in (config.test_split, *(name for name in _HARDER_SPLITS if name in dataset.sizes)):
        examples = catalog.find(config.dataset, split).examples(split, config.data_seed, mnist_dir)
        scenes, by_color = list(itertools.islice(examples, count or None)), Scores()
        for scene in scenes:
            by_color.add(scene["label"], baselines.by_color(scene["image"]))
        needed = 1 + max(len(scene["masks"]) for scene in scenes)
        fitting = _with_slots(trained, needed) if needed > model.num_slots else model
        found = assess(fitting, scenes).scores
        results[split] = {"examples": len(scenes), "num_slots": fitting.num_slots}
        for key in ("fg_ari", "miou"):
            results[split] |= {key: found[key], f"by_color_{key}": by_color.result()[key]}
    return results


def _with_slots(trained: Trained, count: int) -> SegmentationModel:
    config: Any = trained.config
    more = {"num_slots": count}
    if getattr(config, "min_slots", 0):
        more["min_slots"] = config.min_slots + count - config.num_slots
    return trained.rebuilt(dataclasses.replace(config, **more))
