"""Draws the docs' pictures: the first test examples, as the shipped models explain them."""

import itertools
from pathlib import Path

import numpy as np
from absl import app

from objectwise import exported
from objectwise.apps import all_apps
from objectwise.data import catalog, generated
from objectwise.runner import drawing, trained
from objectwise.runner.segmentation.task import assess

from . import measure

_SCENES = {"slot_attention": {"tetrominoes": 8}, "rc": {"shapes": 4, "bars": 2, "corners": 2}}
_DENSITIES = {"iwae": ["mnist"], "rws": ["gmm", "pcfg", "sbn"]}
_FOLDER = Path(__file__).parents[1] / "docs/images"


def _review(app_name: str, preset: str) -> np.ndarray:
    owner = all_apps()[app_name]
    model, config, _ = trained.load(owner, f"{app_name}_{preset}")
    examples = catalog.SETS[config.dataset].examples("test", 0, measure.MNIST_DIR.value)
    return owner.task_for(config).review(model, list(itertools.islice(examples, 8)), config).picture


def main(_: list[str]) -> None:
    for name, presets in _DENSITIES.items():
        parts = [_review(name, preset) for preset in presets]
        spare = [max(part.shape[1] for part in parts) - part.shape[1] for part in parts]
        padded = [np.pad(x, [(0, 0), (0, n), (0, 0)], constant_values=255) for x, n in zip(parts, spare, strict=True)]
        drawing.save(_FOLDER / f"{name}.png", np.vstack(padded))
    for name, counts in _SCENES.items():
        columns = []
        for dataset, count in counts.items():
            scenes = itertools.islice(generated.generate(dataset, "test"), count)
            columns += assess(exported.load(f"{name}_{dataset}"), scenes, count).tiles
        rows = [{key: tiles[key] for key in ("image", "slots", "reconstruction")} for tiles in columns]
        drawing.save(_FOLDER / f"{name}.png", drawing.sheet(rows))


if __name__ == "__main__":
    app.run(main)
