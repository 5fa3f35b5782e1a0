"""Trains `affinity` into `exported/`, without its backbone, and writes the cards: `ship_photos WORK_DIR [NAME ...]`.

Runs that WORK_DIR holds finished are not repeated.
"""

import json
import shutil
import subprocess
from pathlib import Path

from absl import app

from objectwise import exported
from objectwise.apps.affinity import APP
from objectwise.exported import cards, saved_model
from objectwise.runner import Kind, trained
from objectwise.runner.training import checkpoints

from . import measure, real_data, rescore

_OPEN_LICENCES = (4, 7)  # COCO's numbers for CC BY 2.0, and for no known copyright restrictions.
_SUBSET, _VERSIONS = 8, {"photos": 2, "fast": 2, "labelled": 1}
# Each run's data, and the run that it starts from.
_RUNS = {
    "groups": ("OPEN", ""),
    "pasted": ("DATA/photos", "groups"),
    "guessed": ("DATA/photos", "pasted"),
    "photos": ("DATA/photos", "guessed"),
    "labelled": ("DATA/coco/train2017", "guessed"),
}
_UNLABELLED = (
    "1,800 photographs of PASCAL VOC 2012 and ImageNet (for research use), and OPEN: the 40 of COCO's `train2017` "
    "that are under CC BY 2.0 or have no known copyright restrictions."
)
_DATA = f"{_UNLABELLED} Training read no labels."
_LABELLED_DATA = (
    f"{_UNLABELLED} **It also learned from the labels** of 250 photographs of `train2017` (COCO Consortium, CC BY 4.0; "
    "each photograph has its own Flickr licence)."
)


def copy_open_photographs(folder: Path) -> None:
    coco = real_data.folder() / "coco"
    folder.mkdir(parents=True, exist_ok=True)
    for image in json.loads((coco / "annotations/instances_train2017.json").read_bytes())["images"]:
        if image["license"] in _OPEN_LICENCES:
            shutil.copy(coco / "train2017" / image["file_name"], folder)


def _flags(preset: str, runs: Path) -> list[str]:
    data, before = _RUNS[preset]
    start = [f"--init_from={runs / before}"] if before else []
    return [f"--preset={preset}", *start, f"--data={data}", f"--run_dir={runs / preset}"]


def trained_seconds(preset: str, work: Path) -> float:
    done = checkpoints.latest(work / preset / "checkpoints")
    if done and done.progress.finished:
        return done.progress.seconds
    folders = {"=DATA": f"={real_data.folder()}", "=OPEN": f"={work / 'open'}"}
    flags = [x.replace("=DATA", folders["=DATA"]).replace("=OPEN", folders["=OPEN"]) for x in _flags(preset, work)]
    return json.loads(measure.objectwise("affinity", "train", *flags).stdout)["seconds"]


def write_model(run_dir: Path, preset: str) -> None:
    """A run's weights get the preset's settings for inference."""
    config = APP.preset(preset)
    names = ("patches", "coarseness", "backdrop", "certainty", "closer_looks")
    model, stored, snapshot = trained.load(APP, run_dir, [f"--config.{x}={getattr(config, x)}" for x in names])
    record = {**snapshot.record, "preset": preset, "config": vars(stored.replaced(start=config.starts_from()))}
    folder = Path(exported.__file__).parent / f"affinity_{preset}" / str(_VERSIONS[preset])
    shutil.rmtree(folder, ignore_errors=True)
    saved_model.write_without_backbone(model, record, folder)


def write_card(name: str, runs: list[str], seconds: float) -> None:
    facts = {
        "Kind": f"{Kind.OUR_OWN} ({Kind.OUR_OWN.meaning}). See `docs/models/affinity.md`.",
        "Command": ", then ".join(
            f"`objectwise affinity train {' '.join(_flags(x, Path('runs')))} --seed=0`" for x in runs
        ),
        "Commit": subprocess.check_output(["git", "rev-parse", "--short", "HEAD"], text=True).strip(),
        "Time": f"{seconds:.0f} s of training, without labelling the pictures and making the scenes",
        "Hardware": f"1 core of an {measure.processor()} processor, no GPU",
        "Backbone": cards.without_backbone(name, "facebook/dinov2-small"),
        "Data": f"{_LABELLED_DATA if 'labelled' in runs else _DATA} "
        "Settings were chosen with the labels of COCO's and DAVIS's training sets.",
    }
    full, subset = (rescore.evaluate(name, examples) for examples in (0, _SUBSET))
    scored = (
        f"the first {full['examples']:,} examples of `--data=DATA/coco/val2017`, with `--config.protocol=published`"
    )
    cards.write(name, APP.summary, facts | {"Scored on": scored}, full, subset)


def main(argv: list[str]) -> None:
    if len(argv) < 2:
        raise app.UsageError(__doc__)
    work = Path(argv[1]).absolute()
    copy_open_photographs(work / "open")
    for name in argv[2:] or real_data.SCORED_ON_PHOTOGRAPHS:
        preset = name.removeprefix("affinity_")
        runs = ["groups", "pasted", "guessed", "labelled" if preset == "labelled" else "photos"]
        seconds = sum(trained_seconds(run, work) for run in runs)
        write_model(work / runs[-1], preset)
        write_card(name, runs, seconds)


if __name__ == "__main__":
    app.run(main)
