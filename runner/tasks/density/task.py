"""What the density tasks share: their scores, and the results of `predict`."""

import abc
import collections
import itertools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from objectwise.data.example import Example, Item, Source
from objectwise.models import LatentModel
from objectwise.runner.reporting import predicting, report
from objectwise.runner.reporting.outputs import Outputs
from objectwise.runner.reporting.predicting import Paths
from objectwise.runner.tasks import familiarity
from objectwise.runner.tasks.base import Review, Tag, Task, loaded
from objectwise.runner.tasks.density import likelihood
from objectwise.runner.tasks.density.results import DensityResult
from objectwise.runner.tasks.density.settings import DensityConfig
from objectwise.runner.tasks.several_inputs import Joined
from objectwise.runner.tracing import run_traced

T = TypeVar("T")
_ConfigT = TypeVar("_ConfigT", bound=DensityConfig)
_BATCH_SIZE = 16
_REVIEWED = 8
_IGNORES_INPUTS = (
    "The model explains nothing: it draws the same for every input. Train with more --steps or a lower "
    "--config.learning_rate, and give a β-VAE a lower --config.beta."
)


class Explained(NamedTuple):
    name: str
    inputs: np.ndarray
    outputs: dict[str, np.ndarray]


class Density(Task[LatentModel, _ConfigT]):
    """A subclass reads one kind of data, and draws it."""

    def own_scores(self, model: LatentModel, inputs: np.ndarray, examples: Sequence[Example]) -> dict[str, np.ndarray]:
        """Returns further scores [B], such as those against the truth where the examples hold it."""
        return {}

    @abc.abstractmethod
    def describe(self, model: LatentModel, result: Explained) -> dict[str, Any]:
        """Returns the example's line of `results.jsonl`, beside its name and log-likelihood."""

    @abc.abstractmethod
    def picture(self, model: LatentModel, results: Sequence[Explained]) -> np.ndarray:
        """Draws the model for TensorBoard."""

    @abc.abstractmethod
    def sections(self, model: LatentModel, results: Sequence[Explained]) -> list[report.Section]:
        """Returns the report of the first few results."""

    def scores(
        self, model: LatentModel, examples: Iterable[Example], config: _ConfigT, particles: int
    ) -> dict[str, float]:
        """Returns the means, the likelihood's standard error, and the number of `examples`."""
        totals: dict[str, float] = collections.defaultdict(float)
        count, log_likelihoods = 0, list[float]()
        for batch in batches(examples):
            inputs = np.stack([self._input(example, config) for example in batch])
            found = likelihood.measure(model, inputs, count, particles) | self.own_scores(model, inputs, batch)
            for key, values in found.items():
                totals[key] += float(values.sum(dtype=np.float64))
            count += len(batch)
            log_likelihoods += found["log_likelihood"].tolist()
        means = {key: total / count for key, total in totals.items()}
        return means | likelihood.standard_error(log_likelihoods) | {"examples": count}

    def review(self, model: LatentModel, examples: Sequence[Example], config: _ConfigT) -> Review:
        scores = self.scores(model, examples, config, likelihood.FEW_PARTICLES)
        # With so few particles, the likelihood is iwae_64.
        scores = {key: x for key, x in scores.items() if not key.startswith(("examples", "log_likelihood"))}
        shown = self._explain(model, [("", self._input(example, config)) for example in examples[:_REVIEWED]])
        found = [one for _, one in shown]
        return Review(scores, self.picture(model, found), [_IGNORES_INPUTS] * _ignores_inputs(found))

    def evaluate(self, model: LatentModel, source: Source, config: _ConfigT) -> dict[str, Any]:
        scores = self.scores(model, loaded(source), config, config.test_particles)
        return scores | {"particles": config.test_particles}

    def results(
        self, model: LatentModel, tagged: Iterable[tuple[Tag, Example]], config: _ConfigT
    ) -> Iterator[tuple[Tag, DensityResult]]:
        explained = self._explain(model, ((tag, self._input(example, config)) for tag, example in tagged))
        return ((tag, self._result(model, found)) for tag, found in explained)

    def predict(self, model: LatentModel, path: Paths, output: Path, config: _ConfigT, title: str) -> list[str]:
        source = Joined(path, lambda one: self.open(one, False, config))

        def fitted() -> Iterator[Item]:
            for item in source():
                yield item._replace(load=lambda item=item: self.model_inputs(item.load(), config))  # type: ignore[misc]

        shown: list[Explained] = []
        with Outputs(output, title, ("results.jsonl",), predicting.input_paths(path)) as outputs:
            outputs.skipped += source.skipped
            named = ((item.name, inputs[self.input_keys[0]]) for item, inputs in outputs.readable(fitted))
            for name, found in self._explain(model, named):
                result = self._result(model, found)
                outputs.write_row("results.jsonl", {"name": name} | result.to_dict())
                outputs.doubt(name, result.warnings)
                if len(shown) < predicting.SHOWN:
                    shown.append(found._replace(name=name))
            outputs.sections = self.sections(model, shown)
        return outputs.failures

    def _input(self, example: Example, config: _ConfigT) -> np.ndarray:
        return self.model_inputs(example, config)[self.input_keys[0]]

    def _result(self, model: LatentModel, found: Explained) -> DensityResult:
        return DensityResult(
            log_likelihood=float(found.outputs["log_likelihood"]),
            inferred=self.describe(model, found),
            outputs=found.outputs,
            warnings=familiarity.warnings(model, found.inputs),
            _draw=lambda: self._picture_of(model, found),
        )

    def _picture_of(self, model: LatentModel, result: Explained) -> np.ndarray:
        return self.picture(model, [result])

    def _explain(self, model: LatentModel, tagged: Iterable[tuple[T, np.ndarray]]) -> Iterator[tuple[T, Explained]]:
        for batch in batches(tagged):
            outputs = run_traced(model, np.stack([inputs for _, inputs in batch]))
            for index, (tag, inputs) in enumerate(batch):
                yield tag, Explained("", inputs, {key: value[index] for key, value in outputs.items()})


def _ignores_inputs(results: Sequence[Explained]) -> bool:
    if len(results) < _REVIEWED or "reconstruction" not in results[0].outputs:
        return False
    drawn = np.std([x.outputs["reconstruction"] for x in results], axis=0).mean()
    return bool(drawn < 0.05 * np.std([x.inputs for x in results], axis=0).mean() / 255)


def batches(items: Iterable[T]) -> Iterator[list[T]]:
    remaining = iter(items)
    return iter(lambda: list(itertools.islice(remaining, _BATCH_SIZE)), [])
