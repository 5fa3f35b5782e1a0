"""Draws the docs' pictures: the first test examples, as the shipped models explain them: `pictures [APP ...]`."""

import dataclasses
import itertools
from pathlib import Path

import numpy as np
from absl import app
from PIL import Image, ImageOps

import objectwise
from objectwise import exported
from objectwise.apps import all_apps
from objectwise.data import catalog
from objectwise.data.generators import generated
from objectwise.runner import VideoConfig, trained
from objectwise.runner.reporting import drawing
from objectwise.runner.tasks.segmentation.task import assess

from . import measure, real_data

_SCENES = {
    "slot_attention": {"tetrominoes": 4, "multi_dsprites": 4},
    "rc": {"shapes": 4, "bars": 2, "corners": 2},
    "iodine": {"tetrominoes": 5, "shapes": 3},
    "monet": {"multi_dsprites": 8},
}
_REVIEWS = {
    "iwae": ["mnist"],
    "rws": ["gmm", "pcfg", "sbn"],
    "beta_vae": ["sprites"],
    "nem": ["flying_shapes", "flying_mnist", "balls"],
    "tagger": ["shapes", "textured_mnist", "textured_mnist_paper_small"],
    "air": ["multi_mnist"],
    "sqair": ["moving_mnist"],
    "vrnn": ["moving_mnist"],
    "pursuit": ["general"],
    "hart": ["generic"],
    "mohart": ["forces"],
    "ccae": ["constellations"],
    "dsf": ["crossroads_paper_small"],
    "mcnet": ["flying_mnist_paper_small"],
    "discrete_vae": ["mnist_paper_small"],
    "scan": ["sprites_paper_small"],
    "lr_gan": ["mnist_two_paper_small"],
    "scae": ["mnist_paper_small"],
}
_FOLDER = Path(__file__).parents[1] / "docs/images"


def _review(app_name: str, preset: str) -> np.ndarray:
    owner = all_apps()[app_name]
    model, config, _ = trained.load(owner, f"{app_name}_{preset}")
    examples = catalog.SETS[config.dataset].examples("test", 0, measure.MNIST_DIR.value)
    if isinstance(config, VideoConfig):
        config = dataclasses.replace(config, test_frames=8)
    return (
        owner.task_for(config)
        .review(model, list(itertools.islice(examples, 16 if app_name == "ccae" else 8)), config)
        .picture
    )


def _crowds() -> Image.Image:
    """Three test pictures of the CC0 nuclei, side by side."""
    folder, model = real_data.folder() / "crowds/nuclei/test/images", objectwise.load()
    plots = [model(folder / f"{name}.png").plot(900) for name in ("4dbbb27596", "f952cc6537", "c53326fe49")]
    return Image.fromarray(np.hstack([np.asarray(ImageOps.contain(plot, (900, 400))) for plot in plots]))


def _photographs() -> Image.Image:
    """The samples of scikit-image and scikit-learn that the docs credit, side by side."""
    from skimage import data
    from sklearn.datasets import load_sample_image

    model, plots = objectwise.load("affinity_photos"), []
    for picture in (data.coffee(), data.chelsea(), data.astronaut(), load_sample_image("flower.jpg")):
        plots.append(model(picture).plot(round(240 * max(picture.shape) / len(picture))))
    return Image.fromarray(np.hstack([np.asarray(plot)[:239] for plot in plots]))


def main(argv: list[str]) -> None:
    if not argv[1:] or "tally" in argv:
        _crowds().save(_FOLDER / "tally.jpg", quality=88, subsampling=0)
    if not argv[1:] or "affinity" in argv:
        _photographs().save(_FOLDER / "affinity.jpg", quality=88, subsampling=0)
    for name, presets in _REVIEWS.items():
        if argv[1:] and name not in argv:
            continue
        parts = [_review(name, preset) for preset in presets]
        spare = [max(part.shape[1] for part in parts) - part.shape[1] for part in parts]
        padded = [np.pad(x, [(0, 0), (0, n), (0, 0)], constant_values=255) for x, n in zip(parts, spare, strict=True)]
        Image.fromarray(np.vstack(padded)).save(_FOLDER / f"{name}.png", optimize=True)
    for name, counts in _SCENES.items():
        if argv[1:] and name not in argv:
            continue
        columns = []
        for dataset, count in counts.items():
            scenes = itertools.islice(generated.generate(dataset, "test"), count)
            columns += assess(exported.load(f"{name}_{dataset}"), scenes, count).tiles
        rows = [{key: tiles[key] for key in ("image", "slots", "reconstruction")} for tiles in columns]
        Image.fromarray(drawing.sheet(rows)).save(_FOLDER / f"{name}.png", optimize=True)


if __name__ == "__main__":
    app.run(main)
