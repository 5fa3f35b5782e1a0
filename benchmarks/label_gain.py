"""Trains `affinity` on COCO's photographs with more and more of their labels, and scores it: `label_gain WORK_DIR`."""

import json
import shutil
from pathlib import Path

from absl import app, flags

from . import measure, real_data

_LABELLED = flags.DEFINE_list("labelled", ["0", "20", "100"], "How many photographs keep their masks, in each row.")
_SCORES = ("ari", "fg_ari", "mbo", "miou", "groups")


def _write_folder(folder: Path, photographs: int, labelled: int) -> None:
    coco = real_data.folder() / "coco"
    listed = json.loads((coco / "annotations/instances_train2017.json").read_bytes())
    folder.mkdir(parents=True, exist_ok=True)
    for image in listed["images"][:photographs]:
        shutil.copy(coco / "train2017" / image["file_name"], folder)
    if labelled:
        kept = {image["id"]: image for image in listed["images"][:labelled]}
        subset = {
            "images": [*kept.values()],
            "annotations": [x for x in listed["annotations"] if x["image_id"] in kept],
        }
        (folder / "instances.json").write_text(json.dumps(subset))


def main(argv: list[str]) -> None:
    if len(argv) != 2:
        raise app.UsageError(__doc__)
    counts, scored = list(map(int, _LABELLED.value)), real_data.folder() / "coco/val2017"
    measure.print_heading("labelled", *_SCORES)
    for count in counts:
        data, run_dir = Path(argv[1], f"data_{count}"), Path(argv[1], f"run_{count}")
        _write_folder(data, max(counts), count)
        measure.objectwise("affinity", "train", f"--data={data}", f"--run_dir={run_dir}")
        done = measure.objectwise("evaluate", f"--model={run_dir}", f"--data={scored}", "--config.protocol=published")
        measure.print_row(count, *(f"{json.loads(done.stdout)[key]:.3f}" for key in _SCORES))


if __name__ == "__main__":
    app.run(main)
