"""MNIST-TWO of Yang et al. (2017): a scaled and turned digit on each side of a grey 64×64 image.

A scene has `image`, the ink of each digit as `layers` [2,64,64], and `digits` [2].
"""

import numpy as np
from scipy import ndimage

from objectwise.data.example import Example, Rng
from objectwise.data.readers.idx import Digits

SIDE = 64
_DRAWN_SIDE = 78  # The paper's canvas, which is then resized.


def scene(rng: Rng, digits: Digits) -> Example:
    chosen, layers = rng.integers(len(digits.images), size=2), []
    for side, digit in enumerate(digits.images[chosen]):
        angle, scale = rng.uniform(-np.pi / 4, np.pi / 4), rng.uniform(0.8, 1.2) * SIDE / _DRAWN_SIDE
        middle = np.array([0.5, 0.25 + side / 2]) * SIDE + rng.uniform(-1, 1, 2) * (12, 3)
        inverse = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) / scale
        layers.append(ndimage.affine_transform(digit, inverse, 13.5 - inverse @ middle, (SIDE, SIDE), order=1))
    grey = rng.uniform(0, 200)
    image = np.round(grey + (1 - grey / 255) * np.maximum(*layers)).astype(np.uint8)
    return {"image": image[..., None], "layers": np.stack(layers), "digits": digits.labels[chosen].astype(np.int32)}
