"""Trains Slot Attention on a folder of 5,000 PNGs with no other setting, as a user would: `own_folder DIR`."""

import json
from pathlib import Path

from absl import app, flags
from PIL import Image

from objectwise.data.generators import generated

from . import measure

_SEED = flags.DEFINE_integer("seed", 0, "Of training.")


def write_folder(folder: Path, split: str, labelled: bool) -> Path:
    for index, scene in enumerate(generated.generate("two_tone_sprites", split)):
        for kind, key in [("images", "image"), ("masks", "label")][: 1 + labelled]:
            (folder / kind).mkdir(parents=True, exist_ok=True)
            Image.fromarray(scene[key]).save(folder / kind / f"{index}.png", compress_level=1)
    return folder


def main(argv: list[str]) -> None:
    if len(argv) != 2:
        raise app.UsageError(__doc__)
    root = Path(argv[1])
    train, test = (write_folder(root / split, split, labelled=split == "test") for split in ("train", "test"))
    run = root / f"run_{_SEED.value}"
    training = measure.objectwise(
        "slot_attention", "train", f"--data={train}", f"--run_dir={run}", f"--seed={_SEED.value}"
    )
    scores = measure.objectwise("slot_attention", "evaluate", f"--model={run}", f"--data={test}").stdout
    print(json.dumps(json.loads(scores) | {"seconds": json.loads(training.stdout)["seconds"]}))


if __name__ == "__main__":
    app.run(main)
