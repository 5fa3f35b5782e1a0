"""Scores several segmentation models on the same examples, beside the trivial baselines."""

import itertools
from collections.abc import Callable, Iterator, Mapping

import numpy as np
from absl import logging

from objectwise.data import csv_writing
from objectwise.data.example import Example, Source
from objectwise.metrics import baselines
from objectwise.models import Model, VideoSegmentationModel
from objectwise.runner.reporting import drawing, report
from objectwise.runner.reporting.output_folder import REPORT, OutputFolder
from objectwise.runner.reporting.progress import progress_bar
from objectwise.runner.tasks.segmentation import pictures
from objectwise.runner.tasks.segmentation.inference import segment
from objectwise.runner.tasks.segmentation.scores import Scores
from objectwise.runner.tasks.segmentation.video.inference import follow

_SHOWN = 16
_KEYS = ("fg_ari", "ami", "miou")
_BASELINES = {
    "connected components": baselines.connected_components,
    "colour alone": baselines.by_color,
    "Otsu and watershed": baselines.otsu_watershed,
}
Split = Iterator[tuple[Example, np.ndarray]]  # Each example with its groups [T,H,W]. A still is a clip of one frame.


def write(models: Mapping[str, Model], source: Source, output: OutputFolder) -> str:
    """Writes `scores.csv` and `report.html`, and returns the table."""
    first = [(item.name, item.load()) for item in itertools.islice(source(), _SHOWN)]
    figures = [{"image": drawing.tile(_frames(example)[-1])} for _, example in first]
    for figure, (_, example) in zip(figures, first, strict=True):
        if "label" in example:
            figure["truth"] = pictures.group_tile(_labels(example)[-1])
    video = "frames" in first[0][1]
    keys = [*_KEYS, *(f"last_{key}" for key in _KEYS if video)]
    rows: list[list[object]] = [["model", *keys, "examples", "labelled_examples"]]
    splits = {name: _by_model(model, source) for name, model in models.items()}
    for name, split in (splits | {name: _by_rule(rule, source) for name, rule in _BASELINES.items()}).items():
        whole, last, count = Scores(), Scores(), 0
        for count, (example, groups) in enumerate(progress_bar(split, desc=name, unit=" examples", delay=2), 1):
            if "label" in example:
                whole.add(_labels(example), groups)
                if video:
                    last.add(_labels(example)[-1], groups[-1])
            if count <= len(figures):
                figures[count - 1][name] = pictures.group_tile(groups[-1])
        scores = whole.result() | {f"last_{key}": value for key, value in last.result().items()}
        rows.append([name, *(f"{scores[key]:.4f}" if key in scores else "" for key in keys), count, whole.labelled])
    if not whole.labelled:
        logging.warning("No labels were found, so there are pictures but no scores. Put label PNGs in masks/.")

    output.write("scores.csv", table := csv_writing.csv_bytes(rows))
    drawn = [report.Figure(name, figure) for (name, _), figure in zip(first, figures, strict=True)]
    sections = [
        report.Section("Scores", "Higher is better, up to 1. The last three rows need no learning.", [], rows),
        report.Section("Slots", "The last frame of each clip." if video else "The first scenes.", drawn),
    ]
    output.write_report(f"Comparison of {', '.join(models)}", sections)
    logging.info("Report: %s", output.path / REPORT)
    return table.decode()


def _frames(example: Example) -> np.ndarray:
    return example["frames"] if "frames" in example else example["image"][None]


def _labels(example: Example) -> np.ndarray:
    return example["label"] if "frames" in example else example["label"][None]


def _by_rule(rule: Callable[[np.ndarray], np.ndarray], source: Source) -> Split:
    for item in source():
        example = item.load()
        yield example, np.stack([rule(frame) for frame in _frames(example)])


def _by_model(model: Model, source: Source) -> Split:
    """A model of stills takes each frame on its own."""
    examples = (item.load() for item in source())
    if isinstance(model, VideoSegmentationModel):
        for example in examples:
            results = follow(model, ({"image": frame} for frame in _frames(example)))
            yield example, np.stack([result.segmentation for result in results])
        return
    groups = []
    for example, result in segment(model, ((x, {"image": frame}) for x in examples for frame in _frames(x))):
        groups.append(result.segmentation)
        if len(groups) == len(_frames(example)):
            yield example, np.stack(groups)
            groups = []
