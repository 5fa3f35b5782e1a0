"""Reads objects linearly from a flat VAE, and from IODINE's slots (Figure 7.8 of Greff's thesis): `flat_probe DIR`."""

import itertools
import json
from collections.abc import Sequence

import numpy as np
from absl import app

from objectwise.data.example import Example
from objectwise.data.generators import generated
from objectwise.metrics.latents import linear_probe
from objectwise.runner.startup import start_tensorflow

from . import measure

_SCENES = 4000
_VAE = {
    "dataset": "tetrominoes",
    "latent_size": 72,  # As many as IODINE's three object slots have together.
    "hidden_size": 512,
    "pooling": 1,
    "separable_size": 0,
    "learning_rate": 1e-3,
    "beta": 0.1,  # With 1, or with sampled pixels, it draws blobs, and so could not know the shapes.
    "round_pixels": True,
}


def flat_scores(latents: np.ndarray, scenes: Sequence[Example]) -> dict[str, float]:
    """A flat code has no slot for each object, so the objects are ordered by shape, and then by position."""
    orders = [np.lexsort((x["x"], x["y"], x["shape"])) for x in scenes]

    def ordered(key: str) -> np.ndarray:  # [objects,scenes,...]
        return np.stack([scene[key][order] for scene, order in zip(scenes, orders, strict=True)], axis=1)

    targets = {
        "color_accuracy": (ordered("color") @ [1, 2, 4]).astype(int),
        "shape_accuracy": ordered("shape"),
        "position_r2": np.stack([ordered("x"), ordered("y")], axis=-1),
    }
    return {name: float(np.mean([linear_probe(latents, x) for x in each])) for name, each in targets.items()}


def main(argv: list[str]) -> None:
    if len(argv) != 2:
        raise app.UsageError(__doc__)
    settings = (f"--config.{name}={value}" for name, value in _VAE.items())
    measure.objectwise("beta_vae", "train", "--preset=general", "--steps=12000", f"--run_dir={argv[1]}", *settings)
    slots = json.loads(measure.objectwise("iodine", "probe", "--model=iodine_tetrominoes", "--examples=600").stdout)
    start_tensorflow()
    from objectwise.apps import beta_vae
    from objectwise.runner import trained

    scenes = list(itertools.islice(generated.generate("tetrominoes", "test"), _SCENES))
    model = trained.load(beta_vae.APP, argv[1]).model
    flat = flat_scores(model.predict(np.stack([x["image"] for x in scenes]), verbose=0)["latent"], scenes)
    measure.print_heading("model", *flat)
    for name, scores in (("iodine_tetrominoes", slots), ("a flat VAE", flat)):
        measure.print_row(name, *(f"{scores[key]:.3f}" for key in flat))


if __name__ == "__main__":
    app.run(main)
