"""Random sizes, and random textures that are cut from a fixed stock, since filtering new noise is slow."""

import functools
import math

import numpy as np
from scipy import ndimage

from objectwise.data.example import Rng

SIDE = 128
_STOCK_SIDE = 512
_GRAINS = 0.5 * 2 ** (np.arange(14) / 2)


def between(rng: Rng, low: float, high: float) -> float:
    """Each doubling is as likely as the next."""
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def sometimes(rng: Rng, chance: float, low: float, high: float) -> float:
    """Returns 0, or with some chance a uniform number."""
    return rng.uniform(low, high) if rng.random() < chance else 0.0


def blurred(picture: np.ndarray, sigma: float) -> np.ndarray:
    return ndimage.gaussian_filter(picture, sigma, truncate=3, axes=(0, 1))


@functools.cache
def _stock(index: int, streak: int) -> np.ndarray:
    """Noise of unit variance. A `streak` from 1 to 8 draws it out in one of eight directions."""
    spectrum = np.fft.fft2(np.random.default_rng([index, streak]).normal(size=(_STOCK_SIDE, _STOCK_SIDE)))
    down, across = np.meshgrid(*[2 * np.pi * np.fft.fftfreq(_STOCK_SIDE)] * 2, indexing="ij")
    along = (down * math.sin(streak * math.pi / 8) + across * math.cos(streak * math.pi / 8)) * (6 if streak else 0)
    field = np.fft.ifft2(spectrum * np.exp(-(_GRAINS[index] ** 2) * (down**2 + across**2 + along**2) / 2)).real
    return ((field - field.mean()) / field.std()).astype(np.float32)


def clouds(rng: Rng, grain: float, streaky: bool = False) -> np.ndarray:
    """Returns [SIDE,SIDE] of about unit variance, smooth over `grain` pixels."""
    stock = _stock(int(np.abs(np.log(_GRAINS / grain)).argmin()), int(rng.integers(1, 9)) if streaky else 0)
    top, left = rng.integers(_STOCK_SIDE - SIDE, size=2)
    return stock[top : top + SIDE, left : left + SIDE] * np.float32(rng.choice((-1, 1)))


def spots(rng: Rng, grain: float, rarity: float) -> np.ndarray:
    """Returns specks from 0 to 1, where clouds rise above `rarity` standard deviations."""
    return np.clip((clouds(rng, grain) - rarity) * 2, 0, 1)


def texture(rng: Rng, grain: float) -> np.ndarray:
    """Returns one of several kinds of texture, of about unit variance."""
    kind, streaky = rng.integers(6), rng.random() < 0.2
    base = clouds(rng, grain, streaky)
    if kind == 0:  # Veins.
        return (0.8 - np.abs(base + 0.4 * clouds(rng, grain / 2))) * 1.6 * rng.choice((-1, 1))
    if kind == 1:  # Patches with sharp edges.
        return np.tanh(3 * (base + 0.5 * clouds(rng, grain / 2.5)))
    if kind == 2:  # Granules.
        return 2.5 * np.clip(base - 0.8, 0, 1.5) + 0.3 * clouds(rng, grain / 2)
    return 0.75 * base + 0.45 * clouds(rng, grain / 2) + 0.45 * clouds(rng, grain * 2.5)
