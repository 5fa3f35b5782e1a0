"""The tasks of modelling a density: of images, of numbers, and of sentences."""

from objectwise.runner.density.disentangling import DisentangledImages
from objectwise.runner.density.images import ImageDensity
from objectwise.runner.density.numbers import NumberDensity
from objectwise.runner.density.sentences import SentenceDensity

__all__ = ["DisentangledImages", "ImageDensity", "NumberDensity", "SentenceDensity"]
