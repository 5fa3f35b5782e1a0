"""Notices an image that is unlike those that a model was trained on.

A run's record keeps, as `image_traits`, the range of three plain measures over some of its images.
"""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from absl import logging

from objectwise.data import resizing
from objectwise.data.example import Example
from objectwise.models import Model
from objectwise.runner.run_folder import RunFolder

KEY = "image_traits"
_MARGIN, _SHARE_OF_RANGE = 0.12, 0.5  # How far beyond its range a trait must lie.
_FEWEST_IMAGES = 4
_WORDS = {  # For a trait that is too low, and too high.
    "ground": ("darker", "lighter"),
    "clutter": ("emptier", "fuller"),
    "shading": ("flatter", "more shaded or textured"),
}
_CURE = "For photographs try the model affinity_photos. Otherwise train on images like it, with `train --data`."


@dataclasses.dataclass(frozen=True)
class _Ranges:
    """Keras leaves an attribute of this type alone, where it would track and save a dictionary."""

    of_traits: Mapping[str, list[float]]


def traits(image: np.ndarray) -> dict[str, float]:
    """Returns an image's median brightness, its share of pixels of another colour, and its share of gentle steps."""
    pixels = image.astype(np.int16)
    ground = np.median(pixels, axis=(0, 1))
    steps = np.concatenate([abs(np.diff(pixels, axis=axis)).max(axis=-1).ravel() for axis in (0, 1)])
    return {
        "ground": float(ground.max() / 255),
        "clutter": float(np.mean(abs(pixels - ground).max(axis=-1) > 32)),
        "shading": float(np.mean((steps > 3) & (steps <= 32))) if steps.size else 0.0,
    }


def note_inputs(folder: RunFolder, model: Model, examples: Iterable[Example]) -> None:
    """Tells the user the size that a model is trained at, if that is fixed, and records its images' traits."""
    if shape := getattr(model, "image_shape", None):
        height, width, channels = shape
        told = "Images are resized to %d wide and %d high, in %s. Sizes in the settings are in those pixels."
        logging.info(told, width, height, "grey" if channels == 1 else "colour")
        if KEY not in (record := folder.read_record()):
            folder.write_record(record | measure(examples, shape))


def measure(examples: Iterable[Example], shape: tuple[int, ...]) -> dict[str, Any]:
    """Returns what to add to the record of a model that sees images of this shape."""
    pictures = (x["image"] if "image" in x else x["frames"][0] for x in examples if x.keys() & {"image", "frames"})
    found = [traits(resizing.fit(picture, shape)) for picture in pictures]
    if len(found) < _FEWEST_IMAGES:
        return {}
    return {KEY: {name: [round(extreme(x[name] for x in found), 3) for extreme in (min, max)] for name in _WORDS}}


def remember(model: Model, record: Mapping[str, Any]) -> None:
    model._trait_ranges = _Ranges(record.get(KEY, {}))


def warnings(model: Model, image: np.ndarray) -> list[str]:
    """Returns at most one, which is the same for all images that differ in the same way."""
    ranges = getattr(model, "_trait_ranges", _Ranges({})).of_traits
    found = traits(resizing.fit(image, model.image_shape)) if ranges else {}
    for name, value in found.items():
        lowest, highest = ranges[name]
        margin = _MARGIN + _SHARE_OF_RANGE * (highest - lowest)
        if not lowest - margin <= value <= highest + margin:
            how = _WORDS[name][value > highest]
            invert = " For dark objects on a light ground, set --config.invert=true." * (how == "lighter")
            return [f"It is unlike the model's training images ({how}), so the result may mean little.{invert} {_CURE}"]
    return []
