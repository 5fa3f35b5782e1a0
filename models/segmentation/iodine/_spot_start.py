"""Initial weights with which each of IODINE's slots is a spot, whose place and colour are its first latents.

From random ones, a short run ends with one slot that draws all objects. Nothing holds the weights there afterwards.
"""

import keras
import numpy as np

from objectwise import layers

_STEEPNESS = 4.0  # Of the first layer's units, across the image.
_REACH = 0.4  # How far a latent of 1 moves the spot, in half images.
_SHARPNESS = 8.0
_COLOUR_GAIN = 0.15
_FAINT = 0.1
_DESCENT_RATE = 0.1


def start_as_spots(decoder: layers.BroadcastDecoder) -> None:
    """Takes a decoder with coordinates and 1×1 kernels."""
    first, *hidden, out = decoder.stack
    kernel, colours, ring = first.kernel.numpy()[0, 0], decoder.channels - 1, decoder.filters // 2
    # Each unit rises in a direction of its own, from the spot. The mean of a whole `ring` of them is a cone.
    angles = 2 * np.pi * np.arange(decoder.filters) / ring
    slopes = _STEEPNESS * np.stack([np.cos(angles), np.sin(angles)])
    kernel[:2], kernel[-2:] = -_REACH * slopes, slopes
    kernel[2:-2] *= np.where(np.arange(decoder.filters) < ring, 0.3, 1.0)
    bias = np.array(keras.initializers.RandomUniform(-1.2, 1.2)(first.bias.shape))
    bias[:ring] = 0
    # The last units only pass the colour on.
    kernel[:, -colours:], bias[-colours:] = np.eye(len(kernel), colours, -2), 1
    first.set_weights([kernel[None, None], bias])
    for layer in hidden:
        layer.kernel.assign(np.eye(decoder.filters) + 0.3 * layer.kernel.numpy())
    kernel = _FAINT * out.kernel.numpy()
    kernel[..., :ring, -1], kernel[..., -colours:, :-1] = -_SHARPNESS / ring, _COLOUR_GAIN * np.eye(colours)
    out.kernel.assign(kernel)


def start_as_descent(refiner: layers.Refiner) -> None:
    """Takes a refiner with no LSTM, whose last inputs are the loss's gradient by the posterior."""
    kernel = _FAINT * refiner.out.kernel.numpy()
    kernel[-refiner.update_size :] -= _DESCENT_RATE * np.eye(refiner.update_size)
    refiner.out.kernel.assign(kernel)
