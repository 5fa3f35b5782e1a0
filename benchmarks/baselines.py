"""Scores the segmentations that need no learning, on each generated test split."""

from absl import app

from objectwise.data import generated
from objectwise.metrics import baselines
from objectwise.runner.segmentation.scores import Scores

from . import measure


def main(_: list[str]) -> None:
    keys = ("ami", "fg_ari", "miou")
    measure.print_heading("data", "baseline", *keys)
    for name, dataset in generated.SETS.items():
        split = "test" if "test" in dataset.splits else next(iter(dataset.splits))
        for baseline in (baselines.connected_components, baselines.by_color)[: 1 + (dataset.channels > 1)]:
            scores = Scores()
            for scene in generated.generate(name, split, mnist_dir=measure.MNIST_DIR.value):
                scores.add(scene["label"], baseline(scene["image"]))
            measure.print_row(name, baseline.__name__, *(f"{scores.result()[key]:.3f}" for key in keys))


if __name__ == "__main__":
    app.run(main)
