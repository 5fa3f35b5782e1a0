"""Draws the docs' pictures: the first test scenes, as the shipped models split them."""

import itertools
from pathlib import Path

from absl import app
from PIL import Image

from objectwise import exported
from objectwise.data import generated
from objectwise.runner import drawing
from objectwise.runner.segmentation.task import assess

_SCENES = {"slot_attention": {"tetrominoes": 8}, "rc": {"shapes": 4, "bars": 2, "corners": 2}}


def main(_: list[str]) -> None:
    for name, counts in _SCENES.items():
        columns = []
        for dataset, count in counts.items():
            scenes = itertools.islice(generated.generate(dataset, "test"), count)
            columns += assess(exported.load(f"{name}_{dataset}"), scenes, count).tiles
        rows = [{key: tiles[key] for key in ("image", "slots", "reconstruction")} for tiles in columns]
        Image.fromarray(drawing.sheet(rows)).save(Path(__file__).parents[1] / f"docs/images/{name}.png", optimize=True)


if __name__ == "__main__":
    app.run(main)
