"""What tasks share that learn from a user's labels if there are any, and otherwise from a model's own guesses."""

import hashlib
from collections.abc import Sequence

import numpy as np
from absl import logging

from objectwise.data import labels
from objectwise.data.errors import UserError
from objectwise.data.example import IGNORED, Example, Source
from objectwise.models import Model
from objectwise.runner.config import Config


def chosen_pictures(source: Source, config: Config, most: int, most_unlabelled: int) -> tuple[Sequence[int], bool]:
    """Returns the positions of the pictures to learn from, and whether they have labels.

    If any picture has labels, only those are used: the model's own guesses would contradict them.
    """
    count, labelled = _survey(source, config)
    chosen, most = (labelled, most) if labelled else (range(count), most_unlabelled)
    if len(chosen) > most:
        logging.info("Using %d of them, evenly spaced.", most)
        return [chosen[index * len(chosen) // most] for index in range(most)], bool(labelled)
    return chosen, bool(labelled)


def has_labels(example: Example) -> bool:
    return "label" in example and bool((example["label"] != IGNORED).any())


def _survey(source: Source, config: Config) -> tuple[int, list[int]]:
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


def teacher(config: Config, input_shape: tuple[int, ...], own_settings: Sequence[str] = ()) -> Model:
    """Returns the model that training starts from. It has the run's settings, but for some of its own."""
    from objectwise.runner import trained

    if not config.starts_from():
        raise UserError("Without labels, training needs a model to start from. Give one with --init_from=MODEL.")
    snapshot = trained.snapshot_of_any_app(config.starts_from())
    config = config.replaced(**{name: snapshot.record["config"][name] for name in own_settings})
    model = trained.construct(config, dtype="float32")
    model.build((None, *input_shape))
    snapshot.copy_to(model)
    return model


def digest(example: Example) -> np.ndarray:
    """Tells whether a resumed run has the same data. The last bits of what is made of it depend on the processor."""
    content = b"".join(example[key].tobytes() for key in ("image", "label") if key in example)
    return np.frombuffer(hashlib.sha256(content).digest(), np.uint8)
