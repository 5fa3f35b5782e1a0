"""Writes what `predict` finds: a mask and a line of `objects.jsonl` for each image, and the report."""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from scipy import ndimage

from objectwise.data.errors import UserError
from objectwise.data.example import Example, Item
from objectwise.data.readers import folders
from objectwise.models import SegmentationModel
from objectwise.runner.config import Config
from objectwise.runner.reporting import output_folder, predicting, report
from objectwise.runner.reporting.outputs import Outputs
from objectwise.runner.tasks.image_inputs import open_images
from objectwise.runner.tasks.segmentation import pictures
from objectwise.runner.tasks.segmentation.inference import Segmented, segment
from objectwise.runner.tasks.settings import ImageConfig


def claim_output(path: Path, output: Path, *more_names: str) -> None:
    """Claims a folder for a caller that writes the results itself."""
    _spare_the_labels(path, output)
    output_folder.claim(output, ("masks", "objects.jsonl", "report.html", *more_names), predicting.input_paths(path))


def _spare_the_labels(path: Path, output: Path) -> None:
    root = folders.image_root(path) if path.is_dir() else path.parent
    labels = [folder for folder, _ in folders.label_folders(root)] if path.is_dir() else []
    if (output / "masks").resolve() in [folder.resolve() for folder in labels]:
        raise UserError(f"--output={output}: its masks/ is where the labels of {path} belong. Choose another folder.")


def mask_outputs(path: Path, output: Path, title: str, *more_names: str) -> Outputs:
    _spare_the_labels(path, output)
    return Outputs(output, title, ("masks", "objects.jsonl", *more_names), predicting.input_paths(path))


def write(
    model: SegmentationModel,
    path: Path,
    output: Path,
    title: str,
    class_names: Sequence[str] = (),
    config: ImageConfig | None = None,
) -> list[str]:
    """Returns one message for each image that could not be done."""
    return write_with(functools.partial(segment, model), path, output, title, class_names, config)


def write_with(
    split: Callable[[Iterable[tuple[Item, Example]]], Iterable[tuple[Item, Segmented]]],
    path: Path,
    output: Path,
    title: str,
    class_names: Sequence[str] = (),
    config: Config | None = None,
) -> list[str]:
    """`write` for any function like `segment`."""
    source, done = open_images(path, config), 0
    with mask_outputs(path, output, title) as outputs:
        for item, result in split(outputs.readable(source)):
            mask = f"masks/{item.stem}.png"
            if not outputs.save_picture(mask, pictures.palette_picture(result.segmentation), item):
                continue
            found = describe(result, class_names)
            outputs.write_row("objects.jsonl", {"image": item.name, "mask": mask, **found})
            done += 1
            if outputs.has_room:
                caption = f"{item.name}: {likeliest(found['classes'])}" if class_names else item.name
                outputs.figures.append(report.Figure(caption, pictures.tiles(result)))
        shown = f"{len(outputs.figures)} are shown; masks/ and objects.jsonl hold all."
        outputs.describe_figures("Images", f"{done} images were split into slots. {shown}")
    return outputs.failures


def likeliest(classes: Mapping[str, float]) -> str:
    return ", ".join(f"{name} ({classes[name]:.2f})" for name in sorted(classes, key=lambda name: -classes[name])[:2])


def describe(result: Segmented, class_names: Sequence[str] = ()) -> dict[str, Any]:
    height, width = result.segmentation.shape
    objects: list[dict[str, Any]] = []
    for slot, box in enumerate(ndimage.find_objects(result.segmentation + 1)):
        if box is not None:
            rows, columns = box
            objects.append(
                {
                    "slot": slot,
                    "area": int((result.segmentation[box] == slot).sum()),
                    "box": [columns.start, rows.start, columns.stop - columns.start, rows.stop - rows.start],
                    "vector": predicting.rounded(result.outputs["slots"][slot]),
                }
            )
            if "scores" in result.outputs:
                objects[-1]["score"] = round(float(result.outputs["scores"][slot]), 4)
            if "backdrop" in result.outputs:
                objects[-1]["backdrop"] = bool(result.outputs["backdrop"][slot])
    likelihood = {key: float(value) for key, value in result.outputs.items() if key == "log_likelihood"}
    found = {"width": width, "height": height, **likelihood, "objects": objects}
    if class_names:
        found["classes"] = dict(zip(class_names, predicting.rounded(result.outputs["classes"]), strict=True))
        for entry in objects:
            entry["class"] = [*class_names, None][result.outputs["slot_classes"][entry["slot"]].argmax()]
    return found
