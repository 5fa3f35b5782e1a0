"""Scores the trivial baselines, on the data that the shipped models are scored on: `baselines [MODEL ...]`."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
from absl import app
from scipy import ndimage, stats

from objectwise import exported
from objectwise.data import catalog
from objectwise.data.example import Example
from objectwise.data.generators import generated, grammar, mixture
from objectwise.exported import saved_model
from objectwise.metrics import baselines, clustering
from objectwise.metrics.classes import matched_count
from objectwise.runner.tasks.segmentation.scores import Scores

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


def _counting_baselines() -> dict[str, float]:
    """Counts the connected components of at least 25 pixels."""
    found = {}
    sets = (("multi_mnist", "test", 3000), ("multi_mnist", "touching", 1000), ("moving_mnist_frames", "test", 5000))
    for name, split, count in sets:
        right = [
            np.sum(np.bincount(ndimage.label(x["image"][..., 0], np.ones((3, 3)))[0].ravel())[1:] >= 25)
            == np.sum(x["digits"] >= 0)
            for x in itertools.islice(catalog.SETS[name].examples(split, 0, measure.MNIST_DIR.value), count)
        ]
        found[f"{name}, {split}: count_accuracy of connected components"] = float(np.mean(right))
    return found


def _capsule_baselines() -> dict[str, float]:
    """k-means is told the number of constellations or classes."""
    right = total = 0
    for scene in catalog.SETS["constellations"].examples("test", 0, None):
        if len(truth := scene["groups"][scene["presence"] > 0]):
            found, _ = clustering.k_means(scene["points"][scene["presence"] > 0], len(set(truth)))
            right, total = right + matched_count(truth, found), total + len(truth)
    scores = {"constellations: error of k-means": 1 - right / total}
    for name in ("shifted_mnist", "mnist"):
        digits = list(catalog.SETS[name].examples("test", 0, measure.MNIST_DIR.value))
        found, _ = clustering.k_means(np.array([x["image"].ravel() for x in digits]), 10)
        scores[f"{name}: lin_match of pixels"] = matched_count(np.array([x["class"] for x in digits]), found) / len(
            found
        )
    return scores


def _last_frame(scene: Example) -> Example:
    if "frames" not in scene:
        return scene
    return {"image": scene["frames"][-1], "label": scene["label"][-1], "masks": scene["masks"][:, -1].copy()}


def _rules(config: dict[str, Any]) -> dict[str, Callable[[Example], np.ndarray]]:
    """Returns the baselines that suit a data set. Those that count are told the true number of objects."""
    scenes = generated.SETS[config["dataset"]]
    if scenes.channels == 1:
        return {
            "connected components": lambda x: baselines.connected_components(x["image"]),
            "k-means on places": lambda x: baselines.place_clusters(x["image"], len(x["masks"])),
        }
    rules = {
        "colour alone": lambda x: baselines.by_color(x["image"]),
        "exact colour": lambda x: baselines.by_exact_color(x["image"]),
        "k-means on colours": lambda x: baselines.color_clusters(x["image"], 1 + len(x["masks"])),
    }
    on_black = {"connected components": lambda x: baselines.connected_components(x["image"])}
    return rules | (on_black if config["dataset"] == "tetrominoes" else {})


def main(argv: list[str]) -> None:
    keys = ("ami", "fg_ari", "miou")
    measure.print_heading("scenes of", "baseline", *keys)
    configs = {name: saved_model.read(saved_model.locate(name)).record["config"] for name in exported.names()}
    configs["own_folder"] = {"dataset": "two_tone_sprites", "test_split": "test", "test_examples": 0}
    for name in argv[1:] or configs:
        config = configs[name]
        if config["dataset"] not in generated.SETS or name.startswith("beta_vae"):
            continue
        drawn = generated.generate(config["dataset"], config["test_split"], mnist_dir=measure.MNIST_DIR.value)
        scenes = [_last_frame(scene) for scene in itertools.islice(drawn, config["test_examples"] or None)]
        for title, rule in _rules(config).items():
            scores = Scores()
            for scene in scenes:
                scores.add(scene["label"], rule(scene))
            measure.print_row(name, title, *(f"{scores.result()[key]:.3f}" for key in keys))
    if argv[1:]:
        return
    print()
    for name, score in (_density_baselines() | _counting_baselines() | _capsule_baselines()).items():
        print(f"{name}: {score:.4f}")


if __name__ == "__main__":
    app.run(main)
