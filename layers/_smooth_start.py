"""Initial kernels with which a dense mapping gives smooth masks. With the usual ones, each pixel chooses alone."""

from collections.abc import Callable

import keras
import numpy as np

from objectwise.layers.common import Shape, Tensor

Initializer = Callable[..., Tensor]
_TAPS = np.exp(-0.5 * (np.arange(-5, 6) / 1.3) ** 2)  # A Gaussian, whose deviation is 1.3 pixels.


def _blurred(line: np.ndarray) -> np.ndarray:
    return np.convolve(np.pad(line, len(_TAPS) // 2, "symmetric"), _TAPS, "valid")


def smooth_start(planes_shape: Shape, units: int) -> tuple[Initializer, Initializer, Initializer]:
    """Returns initializers of the kernels that read a group, draw its pixels, and give its mask's logits.

    Each of the first `units` reads a blurred random field from the likelihood ratio, and writes the same field to the
    mask. It also reads the mask's total and adds to all of its logits, so that one group takes the lead.
    """
    _, channels, height, width = planes_shape
    noise = np.random.default_rng(0).normal(size=(height, width, units))
    fields = np.apply_along_axis(_blurred, 0, np.apply_along_axis(_blurred, 1, noise)).reshape(-1, units)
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

    return reading, writing(0.0), writing(0.3 * (fields + signs).T)
