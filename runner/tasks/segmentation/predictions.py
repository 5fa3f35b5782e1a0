"""Writes what `predict` finds: a mask and a line of `objects.jsonl` for each image, and the report."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from scipy import ndimage

from objectwise.data import files
from objectwise.data.errors import UserError
from objectwise.data.readers import folders, sources
from objectwise.models import SegmentationModel
from objectwise.runner.reporting import output_folder, predicting, report
from objectwise.runner.tasks.segmentation import pictures
from objectwise.runner.tasks.segmentation.inference import Segmented, segment


def claim_output(path: Path, output: Path, *more_names: str) -> None:
    root = folders.image_root(path) if path.is_dir() else path.parent
    labels = [folder for folder, _ in folders.label_folders(root)] if path.is_dir() else []
    if (output / "masks").resolve() in [folder.resolve() for folder in labels]:
        raise UserError(f"--output={output}: its masks/ is where the labels of {path} belong. Choose another folder.")
    output_folder.claim(output, ("masks", "objects.jsonl", "report.html", *more_names), predicting.input_paths(path))


def write(model: SegmentationModel, path: Path, output: Path, title: str, class_names: Sequence[str] = ()) -> list[str]:
    """Returns one message for each image that could not be done."""
    source = sources.open_source(path, labels=False)
    claim_output(path, output)
    failures: list[str] = []
    shown: list[report.Figure] = []
    done = 0

    with files.whole_file(output / "objects.jsonl") as lines:
        for item, result in segment(model, predicting.readable(source, failures)):
            mask = f"masks/{item.stem}.png"
            if not predicting.saved(pictures.palette_picture(result.segmentation), output / mask, item, failures):
                continue
            found = describe(result, class_names)
            lines.write(json.dumps({"image": item.name, "mask": mask, **found}).encode() + b"\n")
            done += 1
            if len(shown) < predicting.SHOWN:
                caption = f"{item.name}: {likeliest(found['classes'])}" if class_names else item.name
                shown.append(report.Figure(caption, pictures.tiles(result)))
    summary = f"{done} images were split into slots. {len(shown)} are shown; masks/ and objects.jsonl hold all."
    report.write(output / "report.html", title, [report.Section("Images", summary, shown)], failures)
    return failures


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
    log_likelihood = float(result.outputs["log_likelihood"])
    found = {"width": width, "height": height, "log_likelihood": log_likelihood, "objects": objects}
    if class_names:
        found["classes"] = dict(zip(class_names, predicting.rounded(result.outputs["classes"]), strict=True))
        for entry in objects:
            entry["class"] = [*class_names, None][result.outputs["slot_classes"][entry["slot"]].argmax()]
    return found
