"""Draws what a stacked capsule autoencoder has learned, and how it takes images apart."""

from collections.abc import Sequence

import numpy as np

from objectwise.data import resizing
from objectwise.data.example import Example
from objectwise.models.core.images import ImageModel
from objectwise.runner.reporting import drawing
from objectwise.runner.reporting.drawing import PALETTE
from objectwise.runner.tracing import run_traced

_SMALL_SIDE = 56


def small(image: np.ndarray) -> np.ndarray:
    height, width, _ = (max(side * _SMALL_SIDE // max(image.shape[:2]), 1) for side in image.shape)
    return drawing.tile(image, (height, width, 3))


def templates(model: ImageModel) -> dict[str, np.ndarray]:
    return {f"part {index}": small(x) for index, x in enumerate(model.parts.decoder.templates().numpy())}


def taken_apart(model: ImageModel, pictures: Sequence[np.ndarray]) -> list[Example]:
    """Returns each picture's outputs, with the `image` that the model saw."""
    batch = np.stack([resizing.fit(picture, model.image_shape) for picture in pictures])
    outputs = run_traced(model.take_apart, batch) | {"image": batch}
    return [{key: values[index] for key, values in outputs.items()} for index in range(len(batch))]


def overview(outputs: Example) -> dict[str, np.ndarray]:
    """In `parts` each part has a colour, and in `objects` it has that of the object which explains it."""
    inks, owners = outputs["part_images"].max(axis=-1), outputs["object_shares"].argmax(axis=0)
    drawn = {
        "image": outputs["image"],
        "reconstruction": outputs["reconstruction"],
        "parts": np.tensordot(inks, _colours(np.arange(len(inks))), (0, 0)),
        "objects": np.tensordot(inks, _colours(owners), (0, 0)),
        "from the objects' votes": outputs["voted_image"],
    }
    return {caption: drawing.tile(picture) for caption, picture in drawn.items()}


def present_parts(outputs: Example) -> dict[str, np.ndarray]:
    owners, present = outputs["object_shares"].argmax(axis=0), np.flatnonzero(outputs["part_presence"] > 0.5)
    return {f"part {index} of object {owners[index]}": small(outputs["part_images"][index]) for index in present}


def _colours(indices: np.ndarray) -> np.ndarray:
    return PALETTE[1 + indices % (len(PALETTE) - 2)] / 255
