"""Scores the segmentations that need no learning, on the scenes that the shipped models are scored on."""

import itertools

from absl import app

from objectwise import exported
from objectwise.data import generated
from objectwise.exported import saved_model
from objectwise.metrics import baselines
from objectwise.runner.segmentation.scores import Scores

from . import measure


def main(_: list[str]) -> None:
    keys = ("ami", "fg_ari", "miou")
    measure.print_heading("scenes of", "baseline", *keys)
    for name in exported.names():
        config = saved_model.read(saved_model.locate(name)).record["config"]
        if config["dataset"] not in generated.SETS:
            continue
        for baseline in (baselines.connected_components, baselines.by_color)[: 1 + (config["channels"] > 1)]:
            scenes = generated.generate(config["dataset"], config["test_split"], mnist_dir=measure.MNIST_DIR.value)
            scores = Scores()
            for scene in itertools.islice(scenes, config["test_examples"] or None):
                scores.add(scene["label"], baseline(scene["image"]))
            measure.print_row(name, baseline.__name__, *(f"{scores.result()[key]:.3f}" for key in keys))


if __name__ == "__main__":
    app.run(main)
