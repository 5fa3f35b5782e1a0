"""Trains presets for a user's data on folders of PNGs, with no other setting: `own_folder DIR [APP:PRESET ...]`."""

import csv
import itertools
import json
from pathlib import Path

from absl import app, flags
from PIL import Image

from objectwise.data.generators import generated

from . import measure

_SEED = flags.DEFINE_integer("seed", 0, "Of training.")
# Scenes of the kind that each preset is for.
_SCENES = {
    "slot_attention:general": "two_tone_sprites",
    "iodine:general": "multi_dsprites",
    "slot_attention:published_general": "tetrominoes",
    "iodine:published_general": "tetrominoes",
    "monet:general": "multi_dsprites",
    "rc:general": "shapes",
    "nem:general": "shapes",
    "tagger:bright_general": "shapes",
    "tagger:general": "textured_mnist2",
    "nem:video_general": "flying_shapes",
    "iodine:video_general": "moving_sprites",
}
_TRAIN_AND_TEST = {"image": (5000, 500), "frames": (1000, 50)}


def write_folder(folder: Path, split: str, labelled: bool, dataset: str = "two_tone_sprites") -> Path:
    key = generated.SETS[dataset].input_key
    scenes = generated.generate(dataset, split, mnist_dir=measure.MNIST_DIR.value)
    for index, scene in enumerate(itertools.islice(scenes, _TRAIN_AND_TEST[key][labelled])):
        for kind, pixels in [("images", scene[key]), ("masks", scene["label"])][: 1 + labelled]:
            pictures = {f"{index}/{t}": x for t, x in enumerate(pixels)} if key == "frames" else {str(index): pixels}
            for name, picture in pictures.items():
                (path := folder / kind / f"{name}.png").parent.mkdir(parents=True, exist_ok=True)
                Image.fromarray(picture.squeeze()).save(path, compress_level=1)
    return folder


def main(argv: list[str]) -> None:
    if len(argv) < 2 or set(argv[2:]) - set(_SCENES):
        raise app.UsageError(f"{__doc__} Choose from: {', '.join(_SCENES)}.")
    root = Path(argv[1])
    measure.print_heading("preset", "scenes", "method", "FG-ARI", "mIoU", "seconds of training")
    for name in argv[2:] or _SCENES:
        (owner, preset), dataset = name.split(":"), _SCENES[name]
        train, test = (write_folder(root / dataset / x, x, x == "test", dataset) for x in ("train", "test"))
        run = root / f"{owner}_{preset}_{_SEED.value}"
        training = measure.objectwise(
            owner, "train", f"--preset={preset}", f"--data={train}", f"--run_dir={run}", f"--seed={_SEED.value}"
        )
        compared = f"--models={run}", f"--data={test}", "--examples=0", f"--output={run}_compared"
        learned, *baselines = csv.DictReader(measure.objectwise("compare", *compared).stdout.splitlines())
        seconds = f"{json.loads(training.stdout)['seconds']:.0f}"
        measure.print_row(name, dataset, "the preset", learned["fg_ari"], learned["miou"], seconds)
        for row in baselines:
            measure.print_row("", "", row["model"], row["fg_ari"], row["miou"], "")


if __name__ == "__main__":
    app.run(main)
