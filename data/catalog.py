"""Every data set that a preset can name: generated scenes, public images, and drawn numbers, points and sentences."""

import functools
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from objectwise.data import labels
from objectwise.data.errors import unknown_name
from objectwise.data.example import Example
from objectwise.data.generators import (
    collages,
    constellations,
    crossroads,
    forces,
    generated,
    grammar,
    mixture,
    multi_mnist,
    named_sprites,
    placed_digits,
    two_digits,
    wanderers,
)
from objectwise.data.generators.crowds import scenes as crowds
from objectwise.data.readers import mnist, public

_OWN_TERMS = "Objectwise generates this data, and it is under its licence, Apache-2.0."
_MNIST = "MNIST (LeCun, Cortes and Burges), which states no terms."
_FROM_MNIST = f"Objectwise generates these scenes from {_MNIST}"
_Draw = Callable[[np.random.Generator, int], Iterator[Example]]
_FROM_PHOTOGRAPHS = (
    "Objectwise generates these clips, with textures from scikit-learn's two sample photographs "
    "(Daniel Buechele, CC BY 2.0)."
)


class DataSet(NamedTuple):
    """`examples` takes a split, a seed and the folder of MNIST's files. `input_key` is what a model sees of each."""

    description: str
    terms: str
    input_key: str
    sizes: Mapping[str, int]
    examples: Callable[[str, int, str | Path | None], Iterator[Example]]
    needs_digits: bool = False


def _scenes(name: str, scenes: generated.GeneratedSet) -> DataSet:
    terms = _FROM_MNIST if scenes.needs_digits else _OWN_TERMS
    sizes = {split: chosen.size for split, chosen in scenes.splits.items()}

    def examples(split: str, seed: int, mnist_dir: str | Path | None) -> Iterator[Example]:
        return map(labels.with_wide_label, generated.generate(name, split, seed, mnist_dir))

    return DataSet(scenes.description, terms, scenes.input_key, sizes, examples, scenes.needs_digits)


def _drawn(description: str, input_key: str, draw: _Draw, train_size: int, **more: tuple[_Draw, int]) -> DataSet:
    """The splits are independent draws. They may share an example, as the commonest sentences must be in each."""
    splits = {"train": (draw, train_size), "validation": (draw, 2_000), "test": (draw, 10_000)} | more
    sizes = {split: size for split, (_, size) in splits.items()}

    def examples(split: str, seed: int, mnist_dir: str | Path | None) -> Iterator[Example]:
        return splits[split][0](np.random.default_rng([seed, *f"{input_key}/{split}".encode()]), sizes[split])

    return DataSet(description, _OWN_TERMS, input_key, sizes, examples)


def _each(draw: Callable[[np.random.Generator], Example]) -> _Draw:
    return lambda rng, count: (draw(rng) for _ in range(count))


def _crossroads(how: str, chances: tuple[float, float, float]) -> DataSet:
    draw = _each(functools.partial(crossroads.scene, chances=chances))
    description = f"A vehicle that takes one of three routes, {how}, after Yuan and Kitani (2020)."
    return _drawn(description, "past", draw, 0, **{split: (draw, size) for split, size in crossroads.SIZES.items()})


def _clips(description: str, draws: Mapping[str, Callable[[np.random.Generator], Example]]) -> DataSet:
    """Each key of `draws` ends the names of three splits. Real numbers make two equal clips too unlikely to check."""
    roles = {"train": 20_000, "validation": 200, "test": 1_000}
    sizes = {role + ending: size for ending in draws for role, size in roles.items()}

    def examples(split: str, seed: int, mnist_dir: str | Path | None) -> Iterator[Example]:
        rng, draw = np.random.default_rng([seed, *f"clips/{split}".encode()]), draws["".join(split.partition("_")[1:])]
        return (draw(rng) for _ in range(sizes[split]))

    return DataSet(description, _OWN_TERMS, "frames", sizes, examples)


def _few_digits(
    description: str, input_key: str, draw: Callable[..., Example], **more: Callable[..., Example]
) -> DataSet:
    """Each split has digits of its own, but all share the empty scene. The `more` splits have the test digits."""
    sizes = {"train": 60_000, "validation": 2_000, "test": 10_000} | dict.fromkeys(more, 1_000)

    def examples(split: str, seed: int, mnist_dir: str | Path | None) -> Iterator[Example]:
        digits = mnist.load_digits("test" if split in more else split, mnist_dir)
        rng = np.random.default_rng([seed, *f"multi_mnist/{split}".encode()])
        return (more.get(split, draw)(rng, digits) for _ in range(sizes[split]))

    return DataSet(description, _FROM_MNIST, input_key, sizes, examples, needs_digits=True)


def _frames_of(clips: DataSet) -> DataSet:
    def examples(split: str, seed: int, mnist_dir: str | Path | None) -> Iterator[Example]:
        for clip in clips.examples(split, seed, mnist_dir):
            for index in range(multi_mnist.FRAMES):
                yield {"image" if key == "frames" else key: values[index] for key, values in clip.items()}

    sizes = {split: size * multi_mnist.FRAMES for split, size in clips.sizes.items()}
    return clips._replace(
        description="The frames of moving_mnist, in order.", input_key="image", sizes=sizes, examples=examples
    )


def _digits(split: str, seed: int, mnist_dir: str | Path | None) -> Iterator[Example]:
    pairs = zip(*mnist.load_digits(split, mnist_dir), strict=True)
    return ({"image": image[..., None], "class": label} for image, label in pairs)


def _public(name: str, description: str, terms: str, train: int, test: int) -> DataSet:
    sizes = {split: len(range(train)[public.part_for(split, train)]) for split in ("train", "validation")}
    return DataSet(description, terms, "image", sizes | {"test": test}, functools.partial(public.examples, name))


_MOVING_MNIST = _few_digits(
    "Up to two moving MNIST digits, in 10 frames of 50×50, after Kosiorek et al. (2018).", "frames", multi_mnist.moving
)
SETS = {name: _scenes(name, scenes) for name, scenes in generated.SETS.items()} | {
    "mnist": DataSet(
        "Handwritten digits, 28×28.",
        f"They are {_MNIST}",
        "image",
        {"train": 50_000, "validation": 10_000, "test": 10_000},
        _digits,
        needs_digits=True,
    ),
    "shifted_mnist": DataSet(
        "One MNIST digit, shifted by up to 6 pixels each way on 40×40, after Kosiorek et al. (2019).",
        _FROM_MNIST,
        "image",
        placed_digits.SIZES,
        placed_digits.examples,
        needs_digits=True,
    ),
    "svhn": _public(
        "svhn_cropped", "House numbers, 32×32.", "SVHN (Netzer et al., 2011) is for non-commercial use.", 73_257, 26_032
    ),
    "cifar10": _public(
        "cifar10", "Photographs of ten classes, 32×32.", "CIFAR-10 (Krizhevsky, 2009) states no terms.", 50_000, 10_000
    ),
    "constellations": _drawn(
        "The corners of up to two squares and a triangle, after Kosiorek et al. (2019).",
        "points",
        _each(constellations.scene),
        1_000_000,
        train_fresh=(_each(constellations.scene), 10_000_000),  # The published schedule meets none of them twice.
        test_noisy=(_each(constellations.noisy_scene), 10_000),
    ),
    "multi_mnist": _few_digits(
        "Up to two MNIST digits, 50×50, after Eslami et al. (2016).",
        "image",
        multi_mnist.still,
        touching=multi_mnist.touching,
    ),
    "moving_mnist": _MOVING_MNIST,
    "moving_mnist_frames": _frames_of(_MOVING_MNIST),
    "moving_mnist_harder": _few_digits(
        "Up to two moving MNIST digits that come and go, in 10 frames of 50×50, after Kosiorek et al. (2018).",
        "frames",
        functools.partial(multi_mnist.moving, come_and_go=True),
    ),
    "wanderers": _clips("Jointed things on a cluttered ground, in 12 frames of 96×96.", {"": wanderers.clip}),
    "collages": _clips(
        "Textured things that cross, change and leave, in 24 frames of 112×112.", {"": collages.clip}
    )._replace(terms=_FROM_PHOTOGRAPHS),
    "repulsion": _clips(
        "Four discs that repel each other, in 16 frames of 64×64, after Fuchs et al. (2019).",
        {"": functools.partial(forces.clip, randomness=None)},
    ),
    "forces": _clips(
        "Four discs whose changing colours say which attract, in 16 frames of 64×64, after Fuchs et al. (2019).",
        {"": forces.clip} | {f"_{x}": functools.partial(forces.clip, randomness=x / 100) for x in forces.RANDOMNESS},
    ),
    "crowds": DataSet(
        crowds.DESCRIPTION, _OWN_TERMS, "image", crowds.SIZES, lambda split, seed, _: crowds.generate(split, seed)
    ),
    "crossroads": _crossroads("each as often", (1 / 3, 1 / 3, 1 / 3)),
    "crossroads_imbalanced": _crossroads("eight times in ten straight on", (0.8, 0.1, 0.1)),
    "named_sprites": _drawn(
        "One sprite, 32×32, whose colour, size and place have names. 600 training scenes are named.",
        "image",
        _each(named_sprites.scene),
        0,
        train=(named_sprites.few_named, 12_000),
    ),
    "mnist_two": _few_digits(
        "Two turned MNIST digits on grey, 64×64, after Yang et al. (2017).", "image", two_digits.scene
    ),
    "gaussian_mixture": _drawn("Numbers from 20 Gaussians, after Le et al. (2019).", "value", mixture.values, 400_000),
    "astronomers": _drawn(
        "Sentences of the astronomers grammar of Manning and Schütze (1999).", "words", grammar.astronomers, 10_000
    ),
}
PREPARED = (*generated.SETS, "crowds")  # Those that are slow enough to have a TFDS builder.


def find(name: str, split: str) -> DataSet:
    if name not in SETS:
        raise unknown_name("data set", name, SETS)
    if split not in SETS[name].sizes:
        raise unknown_name(f"split of {name}", split, SETS[name].sizes)
    return SETS[name]
