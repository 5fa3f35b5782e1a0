"""Initial kernels with which a dense mapping gives smooth masks. With the usual ones, each pixel chooses alone."""

from collections.abc import Callable

import keras
import numpy as np
from scipy import ndimage

from objectwise.layers.common import Shape, Tensor

Initializer = Callable[..., Tensor]
_RADIUS = 1.3  # In pixels.


def smooth_start(planes_shape: Shape, units: int) -> dict[str, Initializer]:
    """Returns initializers for a `LadderMapping`, by the names of its parts.

    Each of the first `units` reads a blurred random field from the likelihood ratio, and writes the same field to the
    mask. It also reads the mask's total and adds to all of its logits, so that one group takes the lead.
    """
    _, channels, height, width = planes_shape
    noise = np.random.default_rng(0).normal(size=(height, width, units))
    fields = ndimage.gaussian_filter(noise, (_RADIUS, _RADIUS, 0)).reshape(-1, units)
    fields, signs = fields / fields.std(), np.random.default_rng(1).normal(size=units)

    def random(shape: Shape) -> np.ndarray:
        return np.array(keras.initializers.LecunNormal()(shape))

    def reading(shape: Shape, dtype: str | None = None) -> Tensor:
        # Normalisation undoes the scale, so large weights are ones that training is slow to overwrite.
        gains = np.repeat([1.2, 2, 8, 0], np.array([channels, 1, channels, 1]) * height * width)
        kernel = gains[:, None] * random(shape)
        kernel[:, :units] = 0
        planes = kernel.reshape(2 * channels + 2, height * width, -1)  # Pixels, mask, error and ratio.
        planes[channels, :, :units], planes[-1, :, :units] = 0.006 * signs, 0.15 * fields
        return keras.ops.convert_to_tensor(kernel, dtype)

    def writing(first_rows: np.ndarray | float) -> Initializer:
        def initializer(shape: Shape, dtype: str | None = None) -> Tensor:
            kernel = random(shape)
            kernel[:units] = first_rows
            return keras.ops.convert_to_tensor(kernel, dtype)

        return initializer

    kernels = {"project": reading, "to_drawn": writing(0.0), "to_mask": writing(0.3 * (fields + signs).T)}
    constants = {"drawn_gain": 0.35, "drawn_bias": 0.5, "mask_gain": 2.5}
    return kernels | {name: keras.initializers.Constant(value) for name, value in constants.items()}
