"""Labels a picture with the objects that a model is sure of, and pastes those into new clumps to learn from."""

from collections.abc import Iterator

import numpy as np

from objectwise.data.example import Example, Rng
from objectwise.models import InstanceModel


def of_picture(teacher: InstanceModel, image: np.ndarray) -> np.ndarray:
    raise NotImplementedError


def crops_with_pasted(image: np.ndarray, label: np.ndarray, count: int, rng: Rng) -> Iterator[Example]:
    raise NotImplementedError
