"""The pictures of `inspect`."""

import dataclasses
import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from sklearn import manifold, preprocessing

from objectwise.data import resizing
from objectwise.data.example import Example
from objectwise.models import SegmentationModel
from objectwise.runner.reporting import drawing, report
from objectwise.runner.tasks.analysis import edits, objects
from objectwise.runner.tasks.segmentation import pictures
from objectwise.runner.tasks.segmentation.inference import Segmented, segment
from objectwise.runner.tracing import run_traced
from objectwise.runner.trained import Trained

_SHOWN = 4
_SAMPLES = 8


def sections(trained: Trained, examples: Iterable[Example], ambiguous: Sequence[Example]) -> list[report.Section]:
    """`ambiguous` scenes have several readings. Without any, the first examples are sampled."""
    model, results = trained.model, (result for _, result in segment(trained.model, enumerate(examples)))
    shown = list(itertools.islice(results, _SHOWN))
    scenes = [objects.describe(model, result) for result in itertools.chain(shown, results)]
    first = [result.example for result in shown]
    return [
        report.Section("Slots", "What each slot takes of the reconstruction.", [_slots(result) for result in shown]),
        _iterations(trained, first),
        _samples(model, ambiguous or first[:2]),
        edits.section(model, first, scenes),
        _embedding(scenes),
    ]


def _slots(result: Segmented) -> report.Figure:
    masks, drawn = result.outputs["masks"][..., None], result.outputs["reconstruction"]
    alone = {f"slot {slot}": drawing.tile(mask * drawn + (1 - mask) * 0.85) for slot, mask in enumerate(masks)}
    return report.Figure("", pictures.tiles(result) | alone)


def _run_tile(outputs: dict[str, Any], index: int) -> np.ndarray:
    groups = drawing.PALETTE[np.asarray(outputs["segmentation"][index])]
    return np.vstack([drawing.tile(groups), drawing.tile(np.asarray(outputs["reconstruction"][index]))])


def _iterations(trained: Trained, examples: Sequence[Example]) -> report.Section:
    config: Any = trained.config
    if not hasattr(config, "iterations"):
        return report.Section("Iterations", "This model has none: it fills one slot after another, once.", [])
    batch = tf.constant(np.stack([resizing.fit(example["image"], trained.model.image_shape) for example in examples]))
    runs = {
        f"after {count}": trained.rebuilt(dataclasses.replace(config, iterations=count)).sample(batch, [0] * len(batch))
        for count in np.unique(np.geomspace(1, config.iterations, 10).round().astype(int)).tolist()
    }
    figures = [
        report.Figure("", {"image": drawing.tile(x["image"])} | {key: _run_tile(run, i) for key, run in runs.items()})
        for i, x in enumerate(examples)
    ]
    return report.Section("Iterations", "The slots and the reconstruction of one run, as it goes on.", figures)


def _samples(model: SegmentationModel, examples: Sequence[Example]) -> report.Section:
    figures, seeds = [], np.arange(_SAMPLES, dtype=np.int32)
    for example in examples:
        outputs = run_traced(
            model.sample, np.stack([resizing.fit(example["image"], model.image_shape)] * _SAMPLES), seeds
        )
        tiles = {f"seed {i}: {outputs['log_likelihood'][i]:.0f} nats": _run_tile(outputs, i) for i in range(_SAMPLES)}
        figures.append(report.Figure("", {"image": drawing.tile(example["image"])} | tiles))
    text = "Single runs from different noise. They differ where a scene has several readings, or the model errs."
    return report.Section("Samples", text, figures)


def _embedding(scenes: list[objects.Scene]) -> report.Section:
    codes, targets = objects.matched(scenes)
    if not len(codes):
        codes = np.concatenate([scene.codes[scene.objects] for scene in scenes])
    if len(np.unique(codes, axis=0)) < 5 or codes.shape[1] < 2:
        return report.Section("Embedding", "There are too few objects to embed.", [])
    tsne = manifold.TSNE(perplexity=min(30, len(codes) / 4), max_iter=500, random_state=0)
    places, colourings = tsne.fit_transform(preprocessing.scale(codes.astype(float))), dict[str, Any]()
    for name, values in targets.items():
        if name == "position":
            colourings |= {"x": values[:, 0], "y": values[:, 1]}
        elif name == "color":
            true = np.array([factors[name] for scene in scenes for factors in scene.factors.values()])
            colourings[name] = true.clip(0, 1) if true.shape[1:] == (3,) else true.ravel()
        else:
            colourings[name] = values.ravel()
    plot = drawing.Plot(1, max(len(colourings), 1), inches=(2.6, 2.6))
    for axes, (name, colours) in zip(plot.axes[0], (colourings or {"slots": None}).items(), strict=True):
        axes.scatter(*places.T, s=6, c=colours, **({"cmap": "tab20"} if name == "shape" else {}))
        axes.set(title=name, xticks=[], yticks=[])
    text = f"{len(codes)} object slots by t-SNE, coloured by each true factor that the data has."
    return report.Section("Embedding", text, [report.Figure("", {"": plot.pixels()})])
