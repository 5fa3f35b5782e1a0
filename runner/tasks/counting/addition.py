"""The digit-addition probe: how much a small classifier can read from a model's latents."""

import warnings
from pathlib import Path

import numpy as np
from sklearn import exceptions, neural_network

from objectwise.data.errors import UserError
from objectwise.data.readers import sources
from objectwise.models.core.canvas import CanvasModel
from objectwise.runner import datasets
from objectwise.runner.reporting.progress import progress_bar
from objectwise.runner.tasks.counting.settings import CanvasConfig
from objectwise.runner.tasks.counting.task import CanvasTask


def probe(
    model: CanvasModel, task: CanvasTask, config: CanvasConfig, examples: int, mnist_dir: Path | None
) -> dict[str, float]:
    """Learns the sum of each frame's digits on the train split, and scores a fifth as many of the test split."""

    def pairs(split: str, count: int) -> tuple[np.ndarray, np.ndarray]:
        source = sources.first(datasets.held_out_source(task, config, split, mnist_dir), count)
        features, sums = [], []
        for result in task.explain(model, (x.load() for x in progress_bar(source(), total=count, delay=2)), config):
            if "digits" not in result.example:
                raise UserError(
                    f"The data set {config.dataset} has no digits to add. Choose one with --config.dataset."
                )
            digits = np.atleast_2d(result.example["digits"])[: len(result.pixels) if result.pixels.ndim == 4 else 1]
            features.append(result.outputs["what" if "what" in result.outputs else "latent"].reshape(len(digits), -1))
            sums.append(digits.clip(0).sum(axis=-1))
        return np.concatenate(features), np.concatenate(sums)

    if not config.dataset:
        raise UserError("This model has no data set of digits. Choose one with --config.dataset.")
    classifier = neural_network.MLPClassifier((256, 256), alpha=1e-2, max_iter=20, random_state=0)
    with warnings.catch_warnings(action="ignore", category=exceptions.ConvergenceWarning):
        classifier.fit(*pairs(config.train_split, examples))
    features, sums = pairs(config.test_split, examples // 5)
    return {"addition_accuracy": float(classifier.score(features, sums)), "frames": len(sums)}
