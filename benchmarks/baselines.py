"""Scores the trivial baselines, on the data that the shipped models are scored on."""

import itertools

import numpy as np
from absl import app
from scipy import stats

from objectwise import exported
from objectwise.data import catalog, generated, grammar, mixture
from objectwise.exported import saved_model
from objectwise.metrics import baselines
from objectwise.runner.segmentation.scores import Scores

from . import measure


def _density_baselines() -> dict[str, float]:
    def column(name: str, split: str, key: str) -> list[np.ndarray]:
        return [example[key] for example in catalog.SETS[name].examples(split, 0, measure.MNIST_DIR.value)]

    chance, test = (np.mean(column("mnist", split, "image"), axis=0) / 255 for split in ("train", "test"))
    chance = np.clip(chance, 1e-5, 1 - 1e-5)
    truth, parents = grammar.ASTRONOMERS_PROBABILITIES, grammar.ASTRONOMERS.parent
    counts = np.bincount(np.concatenate(column("astronomers", "train", "tree")))

    def rule_kl(weights: np.ndarray) -> float:
        return stats.entropy(truth, weights / np.bincount(parents, weights)[parents])

    return {
        "mnist: log_likelihood of independent pixels": np.sum(test * np.log(chance) + (1 - test) * np.log1p(-chance)),
        "gaussian_mixture: prior_distance of equal weights": float(np.linalg.norm(mixture.WEIGHTS - 1 / 20)),
        "astronomers: rule_kl of equal probabilities": rule_kl(np.ones(len(truth))),
        "astronomers: rule_kl of counting rules in the true trees": rule_kl(counts),
    }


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
    print()
    for name, score in _density_baselines().items():
        print(f"{name}: {score:.4f}")


if __name__ == "__main__":
    app.run(main)
