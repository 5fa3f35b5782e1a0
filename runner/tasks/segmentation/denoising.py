"""Writes denoised images, and a report of each without its groups."""

from collections.abc import Mapping
from pathlib import Path
from typing import Protocol, cast

import numpy as np
import tensorflow as tf
from PIL import Image

from objectwise.models import SegmentationModel
from objectwise.runner.reporting import drawing, predicting, report
from objectwise.runner.reporting.outputs import Outputs
from objectwise.runner.reporting.predicting import Paths
from objectwise.runner.tasks.image_inputs import open_images
from objectwise.runner.tasks.segmentation import pictures
from objectwise.runner.tasks.segmentation.inference import Segmented, segment
from objectwise.runner.tasks.settings import ImageConfig


class Denoiser(Protocol):
    """A `SegmentationModel` whose last `num_groups` slots can be left out of its reconstruction."""

    num_slots: int
    num_groups: int

    def without(self, outputs: Mapping[str, np.ndarray], slot: np.ndarray) -> tf.Tensor: ...


def write(
    model: Denoiser, path: Paths, output: Path, title: str, removed: int | None, config: ImageConfig
) -> list[str]:
    """Returns one message for each image that could not be done."""
    source = open_images(path, config)
    with Outputs(output, title, ("denoised",), predicting.input_paths(path)) as outputs:
        for item, result in segment(cast(SegmentationModel, model), outputs.readable(source)):
            denoised = _without(model, result, -1 if removed is None else removed)
            pixels = drawing.tile(denoised, result.example["image"].shape)
            picture = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
            if outputs.save_picture(f"denoised/{item.stem}.png", picture, item) and outputs.has_room:
                tiles, slots = pictures.tiles(result), range(model.num_slots - model.num_groups, model.num_slots)
                size = drawing.tile_shape(pixels.shape)
                tiles |= {f"without slot {slot}": drawing.tile(_without(model, result, slot), size) for slot in slots}
                outputs.figures.append(report.Figure(item.name, tiles))
        outputs.describe_figures("Images", f"{len(outputs.figures)} are shown; denoised/ holds all.")
    return outputs.failures


def _without(model: Denoiser, result: Segmented, slot: int) -> np.ndarray:
    return model.without({key: x[None] for key, x in result.outputs.items()}, np.array([slot], np.int32))[0].numpy()
