"""Groups points into constellations."""

import csv
import dataclasses
import functools
import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import tensorflow as tf
from absl import logging

from objectwise.data import files
from objectwise.data.errors import UserError
from objectwise.data.example import Example, Source
from objectwise.data.readers import points
from objectwise.metrics.classes import matched_count
from objectwise.models.core.base import graph_function
from objectwise.runner.reporting import drawing, output_folder, predicting, report
from objectwise.runner.reporting.progress import progress_bar
from objectwise.runner.tasks.base import Review
from objectwise.runner.tasks.density.task import batches

Tag = TypeVar("Tag")


class Constellations:
    """For a `Ccae`, whose configuration has `max_points`. Where that is 0, it is taken from the data."""

    input_keys = ("points", "presence")

    def open(self, path: Path, training: bool) -> Source:
        return points.source(path)

    def adapt(self, config: Any, source: Source) -> Any:
        most = config.max_points or max(len(item.load()["points"]) for item in source())
        return dataclasses.replace(config, max_points=most)

    def input_shape(self, config: Any) -> tuple[int, ...]:
        return config.max_points, 2

    def model_inputs(self, example: Example, config: Any) -> Example:
        if (count := len(example["points"])) > config.max_points:
            raise UserError(f"--config.max_points={config.max_points}: a scene has {count} points. Set it to 0.")
        return points.padded(example, config.max_points)

    def _scores(self, model: Any, examples: Iterable[Example]) -> dict[str, Any]:
        right = known = count = labelled = 0
        for _, example, assignment in _grouped(model, enumerate(examples)):
            count += 1
            if (given := example.get("groups", np.array([-1])) >= 0).any():
                right += matched_count(example["groups"][given], assignment[given])
                known, labelled = known + int(given.sum()), labelled + 1
        return ({"error": 1 - right / known} if known else {}) | {"examples": count, "labelled_examples": labelled}

    def review(self, model: Any, examples: Sequence[Example], config: Any) -> Review:
        scores = {key: x for key, x in self._scores(model, examples).items() if key == "error"}
        shown = [example for example in examples if example["presence"].any()][:8] or examples[:1]
        columns = [_tiles(example, assignment) for _, example, assignment in _grouped(model, enumerate(shown))]
        return Review(scores, drawing.sheet(columns), [])

    def evaluate(self, model: Any, source: Source, config: Any) -> dict[str, Any]:
        scores = self._scores(model, (x.load() for x in progress_bar(source(), desc="evaluating", delay=2)))
        if "error" not in scores:
            logging.warning("No labels were found, so there is no score. Put them in a column called group.")
        return scores

    def predict(self, model: Any, path: Path, output: Path, config: Any, title: str) -> list[str]:
        source, failures, shown = points.source(path), list[str](), list[report.Figure]()
        output_folder.claim(output, ("groups.csv", "report.html"), predicting.input_paths(path))
        crowded, most = 0, model.num_objects * model.num_votes
        with files.whole_file(output / "groups.csv") as file:
            file.write(_table([("scene", "line", "x", "y", "group")]))
            for item, example, assignment in _grouped(model, predicting.readable(source, failures)):
                rows = zip(example["lines"], *example["points"].T.tolist(), assignment, strict=True)
                file.write(_table((item.name, *row) for row in rows))
                crowded += len(assignment) > most
                if len(shown) < predicting.SHOWN:
                    shown.append(report.Figure(item.name, _tiles(example, assignment)))
        notes = [f"{len(shown)} are shown; groups.csv holds all."]
        if crowded:
            notes.append(f"{crowded} scenes have more than the {most} points that this model can explain.")
            logging.warning("%s Train one with a larger --config.num_objects or --config.num_votes.", notes[-1])
        report.write(output / "report.html", title, [report.Section("Scenes", " ".join(notes), shown)], failures)
        return failures


@functools.lru_cache(maxsize=1)
def _traced(model: Any) -> Callable[..., Any]:
    return graph_function(model.group, input_signature=[tf.TensorSpec((None, None, 2)), tf.TensorSpec((None, None))])


def _grouped(model: Any, tagged: Iterable[tuple[Tag, Example]]) -> Iterator[tuple[Tag, Example, np.ndarray]]:
    """Yields each example with its tag and its points' groups."""
    for batch in batches(tagged):
        most = max(len(example["points"]) for _, example in batch)
        inputs = [points.padded(example, most) for _, example in batch]
        found = _traced(model)(*(np.stack([x[key] for x in inputs]) for key in Constellations.input_keys))
        for (tag, example), assignment in zip(batch, found["assignment"].numpy(), strict=True):
            yield tag, example, assignment[: len(example["points"])]


def _table(rows: Iterable[Sequence[object]]) -> bytes:
    csv.writer(text := io.StringIO()).writerows(rows)
    return text.getvalue().encode(errors="replace")


def _tiles(example: Example, assignment: np.ndarray) -> dict[str, np.ndarray]:
    present, plot = example["presence"] > 0, drawing.Plot(inches=(1.4, 1.4))
    axes = plot.axes[0, 0]
    axes.scatter(*example["points"][present].T, s=18, c=[f"C{group}" for group in assignment[present]])
    axes.margins(0.1)
    axes.set_aspect("equal", adjustable="datalim")
    axes.set(xticks=[], yticks=[])
    return {"groups": plot.pixels()}
