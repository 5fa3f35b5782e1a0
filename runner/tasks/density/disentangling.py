"""The density of images, with the β-VAE metric where the factors are known."""

from typing import Any

import numpy as np

from objectwise.data.example import Source
from objectwise.data.readers import sources
from objectwise.metrics.latents import disentanglement
from objectwise.models import LatentModel
from objectwise.runner import datasets
from objectwise.runner.tasks.density.images import ImageDensity
from objectwise.runner.tasks.density.settings import ImageDensityConfig
from objectwise.runner.tasks.density.task import batches
from objectwise.runner.tracing import run_traced

_FACTORS = ("x", "y", "scale", "orientation")  # The paper leaves the shape out.
_IMAGES = 4000


class DisentangledImages(ImageDensity):
    def evaluate(self, model: LatentModel, source: Source, config: ImageDensityConfig) -> dict[str, Any]:
        scores = super().evaluate(model, source, config)
        if config.dataset != "sprites" or np.shape(next(source()).load().get("orientation", ())) != (1,):
            return scores
        # It needs many images and no particles, so it does not depend on how many the likelihood is of.
        split = sources.first(datasets.held_out_source(self, config, config.test_split, None), _IMAGES)
        latents, factors = [], []
        for batch in batches(item.load() for item in split()):
            images = np.stack([self.model_inputs(example, config)["image"] for example in batch])
            latents.append(run_traced(model.posterior, images)["latent"])
            factors += [[example[name][0] for name in _FACTORS] for example in batch]
        return {"disentanglement": disentanglement(np.concatenate(latents), np.array(factors))} | scores
