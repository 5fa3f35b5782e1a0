"""The generated data sets: what they hold, and their seeded, disjoint splits."""

import dataclasses
import functools
import hashlib
import itertools
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import numpy as np

from objectwise.data.errors import UserError, unknown_name
from objectwise.data.example import Example
from objectwise.data.generators import balls, dsprites, flying, scenes, textures
from objectwise.data.readers.idx import NO_DIGITS, Digits

Draw = Callable[[np.random.Generator, int, Digits], Example]

# A split never repeats an image of the splits before it.
DISJOINT_SPLITS = ("test", "validation", "train")
SINGLE_OBJECTS = "single_objects"
ONE_COLOR = "one_color"
MORE_OBJECTS = "more_objects"
_TRAIN_MORE_OBJECTS = "train_more_objects"
AMBIGUOUS = "ambiguous"
# One pair of a colour and a shape is in no scene of the first, and in every scene of the second.
TRAIN_BUT_WITHHELD, WITHHELD = "train_but_withheld", "withheld"
FEW_DIGITS = {"train_20_digits": 20, "train_500_digits": 500}  # Splits that vary less, to learn from in stages.
_CLIPS = (50_000, 500, 1_000)


@dataclasses.dataclass(frozen=True)
class Split:
    draw: Draw
    size: int


@dataclasses.dataclass(frozen=True)
class GeneratedSet:
    description: str
    splits: Mapping[str, Split]
    side: int = 28
    channels: int = 1
    needs_digits: bool = False
    more_factors: tuple[str, ...] = ()  # One float for each object, beside those that every scene has.
    width: int = 0  # Where it is not `side`.
    frames: int = 0  # Of a clip; stills have none.
    whole_scene: Mapping[str, np.ndarray] = dataclasses.field(default_factory=dict)  # Further features, as zeros.

    @property
    def input_key(self) -> str:
        return "frames" if self.frames else "image"


def _splits(
    draw: Draw, single_objects: Split | None = None, sizes: tuple[int, ...] = (60_000, 2_000, 10_000)
) -> dict[str, Split]:
    splits = {name: Split(draw, size) for name, size in zip(("train", "validation", "test"), sizes, strict=True)}
    return splits | ({SINGLE_OBJECTS: single_objects} if single_objects else {})


def _generalisation(draw: Draw, crowded: Draw, is_withheld: Callable[[Example], bool]) -> dict[str, Split]:
    def only(wanted: bool) -> Draw:
        return lambda *given: next(x for x in iter(lambda: draw(*given), None) if is_withheld(x) == wanted)

    return {
        MORE_OBJECTS: Split(crowded, 500),
        TRAIN_BUT_WITHHELD: Split(only(False), 60_000),
        WITHHELD: Split(only(True), 500),
    }


def _dsprites(
    description: str, splits: Mapping[str, Split], channels: int, width: int = 0, frames: int = 0
) -> GeneratedSet:
    return GeneratedSet(description, splits, dsprites.SIDE, channels, False, dsprites.FACTORS, width, frames)


def _textured(description: str, shifts: tuple[int, ...]) -> GeneratedSet:
    splits = _splits(functools.partial(textures.textured_digits, shifts=shifts), sizes=(50_000, 2_000, 10_000))
    classes = {"classes": np.zeros(textures.CLASSES, np.float32)}
    return GeneratedSet(description, splits, needs_digits=True, whole_scene=classes)


def _balls(description: str, splits: Mapping[str, Split]) -> GeneratedSet:
    collisions = {"collisions": np.zeros(balls.FRAMES, bool)}
    return GeneratedSet(description, splits, balls.SIDE, frames=balls.FRAMES, whole_scene=collisions)


SETS = {
    "shapes": GeneratedSet(
        "Three squares or triangles, 28×28, after Reichert and Serre (2013).",
        _splits(scenes.shapes, Split(functools.partial(scenes.shapes, count=1), 10_000)),
    ),
    "bars": GeneratedSet(
        "Six horizontal and six vertical bars, 20×20, after Földiák (1990).",
        _splits(scenes.bars, Split(scenes.single_bar, 200)),
        side=20,
    ),
    "corners": GeneratedSet(
        "A square of four corners and four loose ones, 28×28, after Reichert and Serre (2013).",
        _splits(scenes.corners, Split(scenes.single_corner_or_square, 5_000)),
    ),
    "superposition": GeneratedSet(
        "All 120 pairs of 16 patterns, 8×8, after Rao et al. (2008).",
        {"pairs": Split(scenes.pattern_pair, 120), SINGLE_OBJECTS: Split(scenes.single_pattern, 16)},
        side=8,
    ),
    "mnist_shape": GeneratedSet(
        "An MNIST digit and a square or triangle, 28×28, after Reichert and Serre (2013).",
        _splits(scenes.digit_and_shape, Split(scenes.single_digit_or_shape, 10_000)),
        needs_digits=True,
    ),
    "three_digits": GeneratedSet(
        "Three MNIST digits, 48×48: the Multi-MNIST of Greff et al. (2015).",
        _splits(scenes.roaming_digits, Split(functools.partial(scenes.roaming_digits, count=1), 60_000)),
        side=48,
        needs_digits=True,
    ),
    "tetrominoes": GeneratedSet(
        "Three coloured tetrominoes, 35×35, after DeepMind's Multi-Object Datasets.",
        _splits(scenes.tetrominoes)
        | {AMBIGUOUS: Split(scenes.tetromino_block, 100)}
        | _generalisation(scenes.tetrominoes, functools.partial(scenes.tetrominoes, count=4), scenes.has_green_t),
        side=35,
        channels=3,
    ),
    "sprites": _dsprites("One white sprite, 64×64, after DeepMind's dSprites.", _splits(dsprites.single), channels=1),
    "multi_dsprites": _dsprites(
        "Two to five sprites of pure hues on grey, 64×64, after DeepMind's Multi-Object Datasets.",
        _splits(dsprites.on_grey)
        | {ONE_COLOR: Split(functools.partial(dsprites.on_grey, one_color=True), 2_000)}
        | _generalisation(
            dsprites.on_grey, functools.partial(dsprites.on_grey, fewest=6, most=7), dsprites.has_green_heart
        ),
        channels=3,
    ),
    "multi_dsprites_binarized": _dsprites(
        "Two or three white sprites on black, 64×64, after DeepMind's Multi-Object Datasets.",
        _splits(dsprites.binarized),
        channels=1,
    ),
    "multi_dsprites_colored": _dsprites(
        "One to four sprites of any colour on any colour, 64×64, after DeepMind's Multi-Object Datasets.",
        _splits(dsprites.on_color),
        channels=3,
    ),
    "two_tone_sprites": _dsprites(
        "Two to four sprites of two colours each on a gradient, 64×96.",
        _splits(dsprites.two_tone, sizes=(5_000, 500, 500)),
        channels=3,
        width=dsprites.WIDE,
    ),
    "moving_sprites": _dsprites(
        "Two to four sprites of pure hues that move on grey, in 10 frames of 64×64.",
        _splits(dsprites.moving, sizes=(10_000, 500, 1_000)),
        channels=3,
        frames=dsprites.FRAMES,
    ),
    "small_shapes": GeneratedSet(
        "Three squares or triangles, 20×20, after Greff et al. (2016).",
        _splits(functools.partial(scenes.shapes, side=20)),
        side=20,
    ),
    "beads": GeneratedSet(
        "Three grey beads that often touch, 16×16.", _splits(scenes.beads, sizes=(30_000, 1_000, 2_000)), side=16
    ),
    "textured_mnist1": _textured("A textured digit on a texture, 28×28, after Greff et al. (2016).", (0,)),
    "textured_mnist2": _textured("Two textured digits on a texture, 28×28, after Greff et al. (2016).", (2, -2)),
    "flying_shapes": GeneratedSet(
        "Three flying squares or triangles, in 21 frames of 28×28, after Greff et al. (2017).",
        _splits(flying.shapes, sizes=_CLIPS)
        | {
            name: Split(functools.partial(flying.shapes, count=5), size)
            for name, size in ((MORE_OBJECTS, 1_000), (_TRAIN_MORE_OBJECTS, _CLIPS[0]))
        },
        frames=flying.FRAMES,
    ),
    "flying_mnist": GeneratedSet(
        "Two flying MNIST digits, in 21 frames of 24×24, after Greff et al. (2017).",
        _splits(flying.small_digits, sizes=_CLIPS)
        | {MORE_OBJECTS: Split(functools.partial(flying.small_digits, count=3), 1_000)}
        | {name: Split(functools.partial(flying.small_digits, among=n), _CLIPS[0]) for name, n in FEW_DIGITS.items()},
        side=24,
        needs_digits=True,
        frames=flying.FRAMES,
    ),
    "balls": _balls(
        "Four light or heavy balls that collide, in 31 frames of 64×64, after van Steenkiste et al. (2018).",
        _splits(balls.bouncing, sizes=_CLIPS)
        | {MORE_OBJECTS: Split(functools.partial(balls.bouncing, fewest=6, most=8), 1_000)},
    ),
    "balls_curtain": _balls(
        "Three balls and an unseen curtain, in 31 frames of 64×64, after van Steenkiste et al. (2018).",
        _splits(balls.behind_curtain, sizes=_CLIPS),
    ),
}


def find_split(name: str, split: str) -> Split:
    if name not in SETS:
        raise unknown_name("data set", name, SETS)
    if split not in SETS[name].splits:
        raise unknown_name(f"split of {name}", split, SETS[name].splits)
    return SETS[name].splits[split]


def generate(name: str, split: str, seed: int = 0, mnist_dir: str | Path | None = None) -> Iterator[Example]:
    """Yields a split's scenes: the same ones, in the same order, as its TFDS builder holds."""
    find_split(name, split)
    held_out: set[bytes] = set()
    role = "train" if split == TRAIN_BUT_WITHHELD else split
    for earlier in DISJOINT_SPLITS[: DISJOINT_SPLITS.index(role)] if role in DISJOINT_SPLITS else ():
        held_out |= {_digest(scene) for scene in _draw(name, earlier, seed, mnist_dir, held_out)}
    yield from _draw(name, split, seed, mnist_dir, held_out)


def _digest(scene: Example) -> bytes:
    return hashlib.blake2b(scene["frames" if "frames" in scene else "image"].tobytes(), digest_size=8).digest()


def _draw(name: str, split: str, seed: int, mnist_dir: str | Path | None, held_out: set[bytes]) -> Iterator[Example]:
    digits = NO_DIGITS
    if SETS[name].needs_digits:
        from objectwise.data.readers import mnist  # Imports TFDS.

        digits = mnist.load_digits(split if split in DISJOINT_SPLITS else "train", mnist_dir)
    chosen = SETS[name].splits[split]
    rng = np.random.default_rng([seed, *f"{name}/{split}".encode()])
    for index in range(chosen.size):
        attempts = (chosen.draw(rng, index, digits) for _ in itertools.repeat(None, 1000))
        scene = next((scene for scene in attempts if not held_out or _digest(scene) not in held_out), None)
        if scene is None:
            raise UserError(f"{mnist_dir}: too few distinct digits to keep the splits of {name} apart. Use more.")
        yield scene
