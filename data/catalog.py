"""Every data set that a preset can name: the generated scenes, MNIST, and drawn numbers and sentences."""

import functools
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from objectwise.data import generated, grammar, mixture, mnist
from objectwise.data.errors import unknown_name
from objectwise.data.example import Example

_OWN_TERMS = "Objectwise generates this data, and it is under its licence, Apache-2.0."
_MNIST = "MNIST (LeCun, Cortes and Burges), which states no terms."


class DataSet(NamedTuple):
    """`examples` takes a split, a seed and the folder of MNIST's files. `input_key` is what a model sees of each."""

    description: str
    terms: str
    input_key: str
    sizes: Mapping[str, int]
    examples: Callable[[str, int, str | Path | None], Iterator[Example]]
    needs_digits: bool = False


def _scenes(name: str, scenes: generated.GeneratedSet) -> DataSet:
    terms = f"Objectwise generates these scenes from {_MNIST}" if scenes.needs_digits else _OWN_TERMS
    sizes = {split: chosen.size for split, chosen in scenes.splits.items()}
    examples = functools.partial(generated.generate, name)
    return DataSet(scenes.description, terms, scenes.input_key, sizes, examples, scenes.needs_digits)


def _drawn(
    description: str, input_key: str, draw: Callable[[np.random.Generator, int], Iterator[Example]], train_size: int
) -> DataSet:
    """The splits are independent draws. They may share an example, as the commonest sentences must be in each."""
    sizes = {"train": train_size, "validation": 2_000, "test": 10_000}

    def examples(split: str, seed: int, mnist_dir: str | Path | None) -> Iterator[Example]:
        return draw(np.random.default_rng([seed, *f"{input_key}/{split}".encode()]), sizes[split])

    return DataSet(description, _OWN_TERMS, input_key, sizes, examples)


def _digits(split: str, seed: int, mnist_dir: str | Path | None) -> Iterator[Example]:
    return ({"image": image[..., None]} for image in mnist.load_digits(split, mnist_dir).images)


SETS = {name: _scenes(name, scenes) for name, scenes in generated.SETS.items()} | {
    "mnist": DataSet(
        "Handwritten digits, 28×28.",
        f"They are {_MNIST}",
        "image",
        {"train": 50_000, "validation": 10_000, "test": 10_000},
        _digits,
        needs_digits=True,
    ),
    "gaussian_mixture": _drawn("Numbers from 20 Gaussians, after Le et al. (2019).", "value", mixture.values, 400_000),
    "astronomers": _drawn(
        "Sentences of the astronomers grammar of Manning and Schütze (1999).", "words", grammar.astronomers, 10_000
    ),
}


def find(name: str, split: str) -> DataSet:
    if name not in SETS:
        raise unknown_name("data set", name, SETS)
    if split not in SETS[name].sizes:
        raise unknown_name(f"split of {name}", split, SETS[name].sizes)
    return SETS[name]
