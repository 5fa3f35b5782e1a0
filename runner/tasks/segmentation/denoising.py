"""Writes a Tagger's denoised images, and a report of each without its groups."""

from pathlib import Path

import numpy as np
from PIL import Image

from objectwise.data.readers import sources
from objectwise.models import Tagger
from objectwise.runner.reporting import drawing, output_folder, predicting, report
from objectwise.runner.tasks.segmentation import pictures
from objectwise.runner.tasks.segmentation.inference import Segmented, segment


def write(model: Tagger, path: Path, output: Path, title: str, removed: int | None) -> list[str]:
    """Returns one message for each image that could not be done."""
    source, failures, shown = sources.open_source(path, labels=False), list[str](), list[report.Figure]()
    output_folder.claim(output, ("denoised", "report.html"), predicting.input_paths(path))
    for item, result in segment(model, predicting.readable(source, failures)):
        pixels = drawing.tile(
            _without(model, result, -1 if removed is None else removed), result.example["image"].shape
        )
        picture = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
        if (
            predicting.saved(picture, output / f"denoised/{item.stem}.png", item, failures)
            and len(shown) < predicting.SHOWN
        ):
            tiles, slots = pictures.tiles(result), range(model.num_slots - model.num_groups, model.num_slots)
            size = drawing.tile_shape(pixels.shape)
            tiles |= {f"without slot {slot}": drawing.tile(_without(model, result, slot), size) for slot in slots}
            shown.append(report.Figure(item.name, tiles))
    section = report.Section("Images", f"{len(shown)} are shown; denoised/ holds all.", shown)
    report.write(output / "report.html", title, [section], failures)
    return failures


def _without(model: Tagger, result: Segmented, slot: int) -> np.ndarray:
    return model.without({key: x[None] for key, x in result.outputs.items()}, np.array([slot], np.int32))[0].numpy()
