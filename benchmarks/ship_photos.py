"""Trains `affinity` into `exported/`, without its backbone, and writes the cards: `ship_photos WORK_DIR`."""

import json
import shutil
import subprocess
from pathlib import Path

from absl import app

from objectwise import exported
from objectwise.apps.affinity import APP
from objectwise.exported import cards, saved_model
from objectwise.runner import Kind, trained

from . import measure, real_data, rescore

_OPEN_LICENCES = (4, 7)  # COCO's numbers for CC BY 2.0, and for no known copyright restrictions.
_SUBSET = 8


def copy_open_photographs(folder: Path) -> int:
    coco = real_data.folder() / "coco"
    listed = json.loads((coco / "annotations/instances_train2017.json").read_bytes())["images"]
    names = [image["file_name"] for image in listed if image["license"] in _OPEN_LICENCES]
    folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        shutil.copy(coco / "train2017" / name, folder)
    return len(names)


def write_model(run_dir: Path, preset: str) -> None:
    """Every preset ships the same weights, with its own settings for inference."""
    config = APP.preset(preset)
    settings = [f"--config.{name}={getattr(config, name)}" for name in ("patches", "coarseness", "backdrop")]
    model, config, snapshot = trained.load(APP, run_dir, settings)
    record = {**snapshot.record, "preset": preset, "config": vars(config)}
    saved_model.write_without_backbone(model, record, Path(exported.__file__).parent / f"affinity_{preset}/1")


def write_card(name: str, photographs: int, seconds: float, full: dict[str, float], subset: dict[str, float]) -> None:
    facts = {
        "Kind": f"{Kind.OUR_OWN} ({Kind.OUR_OWN.meaning}). See `docs/models/affinity.md`.",
        "Command": "`objectwise affinity train --preset=photos --data=PHOTOGRAPHS --seed=0 --run_dir=runs/photos`",
        "Commit": subprocess.check_output(["git", "rev-parse", "--short", "HEAD"], text=True).strip(),
        "Time": f"{seconds:.0f} s of training",
        "Hardware": f"an {measure.processor()} processor, no GPU",
        "Backbone": "`facebook/dinov2-small` (Meta, Apache-2.0), which is downloaded at first use. "
        f"This folder holds no SavedModel: `objectwise export --model={name} --output=DIR` makes one.",
        "Data": f"{photographs} photographs of COCO's `train2017` that are under CC BY 2.0 or have no known copyright "
        "restrictions, without their labels. Settings were chosen with the labels of COCO's and DAVIS's training sets.",
        "Scored on": f"the first {full['examples']:,} examples of `--data=DATA/coco/val2017`, "
        "with `--config.protocol=published`",
    }
    cards.write(name, APP.summary, facts, full, subset)


def main(argv: list[str]) -> None:
    if len(argv) != 2:
        raise app.UsageError(__doc__)
    data, run_dir = Path(argv[1]) / "photographs", Path(argv[1]) / "run"
    count = copy_open_photographs(data)
    training = measure.objectwise("affinity", "train", "--preset=photos", f"--data={data}", f"--run_dir={run_dir}")
    for name in real_data.SCORED_ON_PHOTOGRAPHS:
        write_model(run_dir, name.removeprefix("affinity_"))
        scores = (rescore.evaluate(name, examples) for examples in (0, _SUBSET))
        write_card(name, count, json.loads(training.stdout)["seconds"], *scores)


if __name__ == "__main__":
    app.run(main)
