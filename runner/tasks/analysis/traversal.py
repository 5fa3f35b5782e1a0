"""Draws what each latent does, by changing it alone."""

from collections.abc import Callable, Sequence

import numpy as np

from objectwise.data import resizing
from objectwise.data.errors import UserError
from objectwise.data.example import Example
from objectwise.models import ImageDensityModel, SegmentationModel
from objectwise.models.core.probability import kl_from_prior
from objectwise.runner.reporting import drawing, report
from objectwise.runner.tasks.analysis import objects
from objectwise.runner.tasks.analysis.edits import render
from objectwise.runner.tracing import run_traced

_STEPS = 7
_IMAGES = 2


def of_slots(model: SegmentationModel, examples: Sequence[Example], count: int) -> list[report.Section]:
    """Changes the largest object of the first images."""
    found = [
        (x, scene)
        for x, scene in zip(examples, objects.read_scenes(model, examples), strict=True)
        if scene.objects.size
    ]
    if not found:
        raise UserError("The model finds no object in these images: one slot takes everything. Give other --data.")
    codes = np.concatenate([scene.codes[scene.objects] for _, scene in found])
    divergences = [scene.kl[scene.objects] for _, scene in found if scene.kl is not None]
    kl, sections = np.concatenate(divergences) if divergences else None, []
    for example, scene in found[:_IMAGES]:

        def draw(changed: np.ndarray, scene: objects.Scene = scene) -> np.ndarray:
            scenes = np.repeat(scene.codes[None], len(changed), axis=0)
            scenes[:, scene.objects[0]] = changed
            return render(model, scenes, np.repeat(scene.areas[None] > 0, len(changed), axis=0))

        sections.append(_section(example, scene.codes[scene.objects[0]], draw, codes, kl, count))
    return sections


def of_latents(model: ImageDensityModel, examples: Sequence[Example], count: int) -> list[report.Section]:
    posterior = run_traced(model.posterior, np.stack([resizing.fit(x["image"], model.image_shape) for x in examples]))
    codes, kl = posterior["latent"], kl_from_prior(posterior["latent"], posterior["latent_scale"]).numpy()
    pairs = zip(examples[:_IMAGES], codes, strict=False)
    return [_section(x, code, lambda z: run_traced(model.decode, z), codes, kl, count) for x, code in pairs]


def ranked(codes: np.ndarray, kl: np.ndarray | None) -> list[tuple[int, str]]:
    """Returns the latents with the most KL first, or else those that vary most, each with its figure."""
    weights, text = (codes.std(axis=0), "standard deviation {:.2f}") if kl is None else (kl.mean(axis=0), "KL {:.2f}")
    return [(int(index), text.format(weights[index])) for index in np.argsort(-weights, kind="stable")]


def _section(
    example: Example,
    code: np.ndarray,
    draw: Callable[[np.ndarray], np.ndarray],
    codes: np.ndarray,
    kl: np.ndarray | None,
    count: int,
) -> report.Section:
    figures = [report.Figure("The image", {"": drawing.tile(example["image"])})]
    for index, figure in ranked(codes, kl)[:count]:
        changed = np.repeat(code[None], _STEPS, axis=0)
        low, high = np.quantile(codes[:, index], (0.02, 0.98))
        changed[:, index] = np.linspace(low, high, _STEPS)
        captions = (f"{step + 1}: {value:.2f}" for step, value in enumerate(changed[:, index]))
        tiles = dict(zip(captions, map(drawing.tile, draw(changed)), strict=True))
        figures.append(report.Figure(f"Latent {index}, {figure}", tiles))
    return report.Section("One latent at a time", "Each row runs over the values that the latent takes.", figures)
