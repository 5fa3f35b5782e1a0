"""The density of images."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from objectwise.models import LatentModel
from objectwise.runner.reporting import drawing, overlays, report
from objectwise.runner.reporting.predicting import rounded
from objectwise.runner.tasks.density.settings import ImageDensityConfig
from objectwise.runner.tasks.density.task import Density, Explained
from objectwise.runner.tasks.image_inputs import ImageInputs
from objectwise.runner.tracing import run_traced


class ImageDensity(ImageInputs[ImageDensityConfig], Density[ImageDensityConfig]):
    """For an `ImageDensityModel`."""

    def describe(self, model: LatentModel, result: Explained) -> dict[str, Any]:
        code = {"code": "".join(f"{bit:.0f}" for bit in result.outputs["code"])} if "code" in result.outputs else {}
        return {"latent": rounded(result.outputs["latent"])} | code

    def picture(self, model: LatentModel, results: Sequence[Explained]) -> np.ndarray:
        pairs = zip(results, _samples(model, len(results)), strict=True)
        return drawing.sheet([_tiles(result) | {"sample": sample} for result, sample in pairs])

    def _picture_of(self, model: LatentModel, result: Explained) -> np.ndarray:
        return np.hstack(list(_large(result).values()))

    def sections(self, model: LatentModel, results: Sequence[Explained]) -> list[report.Section]:
        figures = [report.Figure(f"{x.name}: {x.outputs['log_likelihood']:.1f} nats", _large(x)) for x in results]
        samples = {f"seed {seed}": sample for seed, sample in enumerate(_samples(model, 16))}
        return [
            report.Section("Images", f"{len(results)} are shown with their log-likelihoods.", figures),
            report.Section("Samples", "Latents from the prior, decoded.", [report.Figure("", samples)]),
        ]


def _tiles(result: Explained) -> dict[str, np.ndarray]:
    return {"image": drawing.tile(result.inputs), "reconstruction": drawing.tile(result.outputs["reconstruction"])}


def _large(result: Explained) -> dict[str, np.ndarray]:
    pictures = {"image": result.inputs, "reconstruction": result.outputs["reconstruction"]}
    return {caption: overlays.resized(pixels, overlays.TILE_SIDE) for caption, pixels in pictures.items()}


def _samples(model: LatentModel, count: int) -> list[np.ndarray]:
    return list(map(drawing.tile, run_traced(model.sample, np.arange(count, dtype=np.int32))["image"]))
