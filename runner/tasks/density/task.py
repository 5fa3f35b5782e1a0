"""What the density tasks share: their scores, and the results of `predict`."""

import collections
import itertools
import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from objectwise.data import files
from objectwise.data.example import Example, Item, Source
from objectwise.models import LatentModel
from objectwise.runner.reporting import output_folder, predicting, report
from objectwise.runner.reporting.progress import progress_bar
from objectwise.runner.tasks.base import Review
from objectwise.runner.tasks.density import likelihood
from objectwise.runner.tasks.density.settings import DensityConfig
from objectwise.runner.tracing import run_traced

T = TypeVar("T")
_BATCH_SIZE = 16
_REVIEWED = 8


class Explained(NamedTuple):
    name: str
    inputs: np.ndarray
    outputs: dict[str, np.ndarray]


class Density:
    """For a `LatentModel` with a `DensityConfig`. A subclass reads one kind of data, and draws it."""

    input_keys: tuple[str, ...]

    def open(self, path: Path, training: bool) -> Source:
        raise NotImplementedError

    def model_inputs(self, example: Example, config: Any) -> Example:
        raise NotImplementedError

    def own_scores(self, model: Any, inputs: np.ndarray, examples: Sequence[Example]) -> dict[str, np.ndarray]:
        """Returns further scores [B], such as those against the truth where the examples hold it."""
        return {}

    def describe(self, model: Any, result: Explained) -> dict[str, Any]:
        """Returns the example's line of `results.jsonl`, beside its name and log-likelihood."""
        raise NotImplementedError

    def picture(self, model: Any, results: Sequence[Explained]) -> np.ndarray:
        """Draws the model for TensorBoard."""
        raise NotImplementedError

    def sections(self, model: Any, results: Sequence[Explained]) -> list[report.Section]:
        raise NotImplementedError

    def scores(self, model: LatentModel, examples: Iterable[Example], config: Any, particles: int) -> dict[str, float]:
        """Returns the means, and the number of `examples`."""
        totals: dict[str, float] = collections.defaultdict(float)
        count = 0
        for batch in batches(examples):
            inputs = np.stack([self._input(example, config) for example in batch])
            found = likelihood.measure(model, inputs, count, particles) | self.own_scores(model, inputs, batch)
            for key, values in found.items():
                totals[key] += float(values.sum(dtype=np.float64))
            count += len(batch)
        return {key: total / count for key, total in totals.items()} | {"examples": count}

    def review(self, model: LatentModel, examples: Sequence[Example], config: DensityConfig) -> Review:
        scores = self.scores(model, examples, config, likelihood.FEW_PARTICLES)
        del scores["examples"], scores["log_likelihood"]  # With so few particles, that is iwae_64.
        shown = self._explain(model, [("", self._input(example, config)) for example in examples[:_REVIEWED]])
        return Review(scores, self.picture(model, list(shown)), [])

    def evaluate(self, model: LatentModel, source: Source, config: DensityConfig) -> dict[str, Any]:
        items = progress_bar(source(), desc="evaluating", unit=" examples", delay=2)
        scores = self.scores(model, (item.load() for item in items), config, config.test_particles)
        return scores | {"particles": config.test_particles}

    def predict(self, model: LatentModel, path: Path, output: Path, config: DensityConfig, title: str) -> list[str]:
        source = self.open(path, training=False)

        def fitted() -> Iterator[Item]:
            for item in source():
                yield item._replace(load=lambda item=item: self.model_inputs(item.load(), config))  # type: ignore[misc]

        output_folder.claim(output, ("results.jsonl", "report.html"), predicting.input_paths(path))
        failures: list[str] = []
        shown: list[Explained] = []
        named = ((item.name, inputs[self.input_keys[0]]) for item, inputs in predicting.readable(fitted, failures))
        with files.whole_file(output / "results.jsonl") as lines:
            for result in self._explain(model, named):
                line = {"name": result.name, "log_likelihood": float(result.outputs["log_likelihood"])}
                lines.write(json.dumps(line | self.describe(model, result)).encode() + b"\n")
                if len(shown) < predicting.SHOWN:
                    shown.append(result)
        report.write(output / "report.html", title, self.sections(model, shown), failures)
        return failures

    def _input(self, example: Example, config: DensityConfig) -> np.ndarray:
        return self.model_inputs(example, config)[self.input_keys[0]]

    def _explain(self, model: LatentModel, named: Iterable[tuple[str, np.ndarray]]) -> Iterator[Explained]:
        for batch in batches(named):
            outputs = run_traced(model, np.stack([inputs for _, inputs in batch]))
            for index, (name, inputs) in enumerate(batch):
                yield Explained(name, inputs, {key: value[index] for key, value in outputs.items()})


def batches(items: Iterable[T]) -> Iterator[list[T]]:
    remaining = iter(items)
    return iter(lambda: list(itertools.islice(remaining, _BATCH_SIZE)), [])
