"""Writes what `predict` finds: a mask and a line of `objects.jsonl` for each image, and the report."""

import errno
import json
from pathlib import Path
from typing import Any

from scipy import ndimage

from objectwise.data import files, folders, sources
from objectwise.data.errors import UserError
from objectwise.models import SegmentationModel
from objectwise.runner import output_folder, predicting, report
from objectwise.runner.segmentation import pictures
from objectwise.runner.segmentation.inference import Segmented, segment


def claim_output(path: Path, output: Path, *more_names: str) -> None:
    root = folders.image_root(path) if path.is_dir() else path.parent
    labels = [folder for folder, _ in folders.label_folders(root)] if path.is_dir() else []
    if (output / "masks").resolve() in [folder.resolve() for folder in labels]:
        raise UserError(f"--output={output}: its masks/ is where the labels of {path} belong. Choose another folder.")
    output_folder.claim(output, ("masks", "objects.jsonl", "report.html", *more_names), predicting.input_paths(path))


def write(model: SegmentationModel, path: Path, output: Path, title: str) -> list[str]:
    """Returns one message for each image that could not be done."""
    source = sources.open_source(path, labels=False)
    claim_output(path, output)
    failures: list[str] = []
    shown: list[report.Figure] = []
    done = 0

    with files.whole_file(output / "objects.jsonl") as lines:
        for item, result in segment(model, predicting.readable(source, failures)):
            mask = f"masks/{item.stem}.png"
            try:
                (output / mask).parent.mkdir(parents=True, exist_ok=True)
                with files.whole_file(output / mask, durable=False) as file:
                    pictures.palette_picture(result.segmentation).save(file, "PNG")
            except OSError as error:
                if error.errno not in (errno.ENAMETOOLONG, errno.EISDIR, errno.ENOTDIR, errno.EEXIST):
                    raise
                failures.append(f"{item.name}: its mask cannot be written ({error.strerror}). Rename it.")
                continue
            lines.write(json.dumps({"image": item.name, "mask": mask, **describe(result)}).encode() + b"\n")
            done += 1
            if len(shown) < predicting.SHOWN:
                shown.append(report.Figure(item.name, pictures.tiles(result)))
    summary = f"{done} images were split into slots. {len(shown)} are shown; masks/ and objects.jsonl hold all."
    report.write(output / "report.html", title, [report.Section("Images", summary, shown)], failures)
    return failures


def describe(result: Segmented) -> dict[str, Any]:
    height, width = result.segmentation.shape
    objects = []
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
    return {"width": width, "height": height, "log_likelihood": log_likelihood, "objects": objects}
