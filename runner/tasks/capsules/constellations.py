"""Groups points into constellations."""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from absl import logging

from objectwise.data.csv_writing import csv_bytes
from objectwise.data.errors import UserError
from objectwise.data.example import Example, Source
from objectwise.data.readers import points
from objectwise.metrics.classes import matched_count
from objectwise.models.capsules.base import ObjectCapsules
from objectwise.models.core.base import graph_function
from objectwise.runner.reporting import drawing, predicting, report
from objectwise.runner.reporting.outputs import Outputs
from objectwise.runner.reporting.predicting import Paths
from objectwise.runner.tasks.base import Review, Tag, Task, loaded
from objectwise.runner.tasks.capsules.results import GroupsResult
from objectwise.runner.tasks.capsules.settings import PointConfig
from objectwise.runner.tasks.density.task import batches
from objectwise.runner.tasks.several_inputs import Joined


class Constellations(Task[ObjectCapsules, PointConfig]):
    """For a model that can `group` points."""

    input_keys = ("points", "presence")

    def open(self, path: Path, training: bool, config: PointConfig) -> Source:
        return points.source(path)

    def adapt(self, config: PointConfig, source: Source) -> PointConfig:
        most = config.max_points or max(len(item.load()["points"]) for item in source())
        return config.replaced(max_points=most)

    def input_shape(self, config: PointConfig) -> tuple[int, ...]:
        return config.max_points, 2

    def model_inputs(self, example: Example, config: PointConfig) -> Example:
        if (count := len(example["points"])) > config.max_points:
            raise UserError(f"--config.max_points={config.max_points}: a scene has {count} points. Set it to 0.")
        return points.padded(example, config.max_points, centred=not config.point_range)

    def _scores(self, model: ObjectCapsules, examples: Iterable[Example]) -> dict[str, Any]:
        right = known = count = labelled = 0
        for _, example, assignment in _grouped(model, enumerate(examples)):
            count += 1
            if (given := example.get("groups", np.array([-1])) >= 0).any():
                right += matched_count(example["groups"][given], assignment[given])
                known, labelled = known + int(given.sum()), labelled + 1
        return ({"error": 1 - right / known} if known else {}) | {"examples": count, "labelled_examples": labelled}

    def review(self, model: ObjectCapsules, examples: Sequence[Example], config: PointConfig) -> Review:
        scores = {key: x for key, x in self._scores(model, examples).items() if key == "error"}
        shown = [example for example in examples if example["presence"].any()][:8] or examples[:1]
        columns = [
            {"groups": _plot(example, assignment, 1.4)} for _, example, assignment in _grouped(model, enumerate(shown))
        ]
        large = [example for example in examples if example["presence"].sum() > model.num_votes]
        one_group = [len(set(found[found >= 0])) == 1 for *_, found in _grouped(model, enumerate(large))]
        cure = "Train with another --seed, or with more --config.candidates."
        warnings = [f"The capsules have collapsed: one takes every point. {cure}"] * (len(large) > 3 and all(one_group))
        return Review(scores, drawing.sheet(columns), warnings)

    def evaluate(self, model: ObjectCapsules, source: Source, config: PointConfig) -> dict[str, Any]:
        scores = self._scores(model, loaded(source))
        if "error" not in scores:
            logging.warning("No labels were found, so there is no score. Put them in a column called group.")
        return scores

    def results(
        self, model: ObjectCapsules, tagged: Iterable[tuple[Tag, Example]], config: PointConfig
    ) -> Iterator[tuple[Tag, GroupsResult]]:
        most = model.num_objects * model.num_votes
        crowded = (
            f"It has more than the {most} points that this model can explain. "
            "Train one with a larger --config.num_objects or --config.num_votes."
        )
        outside = (
            f"It has points beyond ±{config.point_range:g}, where this model cannot look. "
            "Scale them, or train one with another --config.point_range."
        )
        for tag, example, groups in _grouped(model, tagged):
            draw, warnings = functools.partial(_plot, example, groups, 2.8), [crowded] * (len(groups) > most)
            warnings += [outside] * bool(0 < config.point_range < np.abs(example["points"]).max(initial=0))
            yield tag, GroupsResult(points=example["points"], groups=groups, warnings=warnings, _draw=draw)

    def predict(self, model: ObjectCapsules, path: Paths, output: Path, config: PointConfig, title: str) -> list[str]:
        source = Joined(path, lambda one: self.open(one, False, config))
        with Outputs(output, title, ("groups.csv",), predicting.input_paths(path)) as outputs:
            outputs.write("groups.csv", csv_bytes([("scene", "line", "x", "y", "group")]))
            tagged = (((item.name, example["lines"]), example) for item, example in outputs.readable(source))
            for (name, lines), result in self.results(model, tagged, config):
                rows = zip(lines, *result.points.T.tolist(), result.groups, strict=True)
                outputs.write("groups.csv", csv_bytes((name, *row) for row in rows))
                outputs.doubt(name, result.warnings)
                if outputs.has_room:
                    outputs.figures.append(report.Figure(name, {"groups": np.asarray(result.plot())}))
            outputs.describe_figures("Scenes", f"{len(outputs.figures)} are shown; groups.csv holds all.")
        return outputs.failures


@functools.lru_cache(maxsize=1)
def _traced(model: ObjectCapsules) -> Callable[..., Any]:
    return graph_function(model.group, input_signature=[tf.TensorSpec((None, None, 2)), tf.TensorSpec((None, None))])


def _grouped(model: ObjectCapsules, tagged: Iterable[tuple[Tag, Example]]) -> Iterator[tuple[Tag, Example, np.ndarray]]:
    """Yields each example with its tag and its points' groups."""
    for batch in batches(tagged):
        most = max(len(example["points"]) for _, example in batch)
        inputs = [points.padded(example, most, centred=not getattr(model, "point_range", 0)) for _, example in batch]
        found = _traced(model)(*(np.stack([x[key] for x in inputs]) for key in Constellations.input_keys))
        for (tag, example), assignment in zip(batch, found["assignment"].numpy(), strict=True):
            yield tag, example, assignment[: len(example["points"])]


def _plot(example: Example, assignment: np.ndarray, inches: float) -> np.ndarray:
    present, plot = example["presence"] > 0, drawing.Plot(inches=(inches, inches))
    axes = plot.axes[0, 0]
    axes.scatter(*example["points"][present].T, s=18, c=[f"C{group}" for group in assignment[present]])
    axes.margins(0.1)
    axes.set_aspect("equal", adjustable="datalim")
    axes.set(xticks=[], yticks=[])
    return plot.pixels()
