"""Tells a crowd from a photograph, in grey: by how sure `tally_general`'s network is of it, and how plain it is.

`benchmarks/fit_choice.py` fits the linear function that decides, and must run again whenever that model is replaced.
"""

import functools
from collections.abc import Callable
from pathlib import Path

import numpy as np
import tensorflow as tf
from PIL import Image

from objectwise.models import Tally
from objectwise.models.core.base import Tensors
from objectwise.models.instances.traits import traits_of
from objectwise.runner.tracing import any_size

WEIGHTS = Path(__file__).with_name("choice.npy")  # One for each feature, and then the bias.
_SIDES = (64, 128, 288)


def is_crowd(model: Tally, image: np.ndarray) -> bool:
    return bool(np.append(features_of(model, image), 1) @ np.load(WEIGHTS) > 0)


def features_of(model: Tally, image: np.ndarray) -> np.ndarray:
    """Returns statistics of the picture, with its longer side at each of three lengths."""
    grey = Image.fromarray(image.squeeze(axis=2) if image.shape[2] == 1 else image).convert("L")
    sizes = ([max(round(length * side / max(grey.size)), 1) for length in grey.size] for side in _SIDES)
    views = (np.asarray(grey.resize((width, height), Image.Resampling.BILINEAR)) for width, height in sizes)
    return np.concatenate([any_size(_statistics(model))(image=view[..., None])["features"] for view in views])


@functools.lru_cache(maxsize=1)  # The same function, so that it is traced once.
def _statistics(model: Tally) -> Callable[[tf.Tensor], Tensors]:
    return lambda image: {"features": traits_of(image, model.network)[None]}
