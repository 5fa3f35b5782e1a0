"""Turns a few named pictures into examples of concepts, and of what the operators make of two."""

from collections.abc import Iterator

import numpy as np

from objectwise.data.example import Example

_FEWEST = 10_000  # A small set is gone through several times, so that its pictures meet many concepts.


def lessons(images: list[np.ndarray], symbols: np.ndarray) -> Iterator[Example]:
    """`symbols` [N,S] is true for each name of each image. Any of a picture's names make a concept that it shows."""
    rng, named = np.random.RandomState(0), np.flatnonzero(symbols.any(axis=1))

    def concept_of(picture: int) -> np.ndarray:
        own = rng.permutation(np.flatnonzero(symbols[picture]))
        return np.isin(np.arange(symbols.shape[1]), own[: rng.randint(len(own)) + 1])

    def showing(concept: np.ndarray) -> int:
        return rng.choice(named[symbols[named][:, concept].all(axis=1)])

    for index in range(max(len(images), min(_FEWEST, 20 * len(images)))):
        picture, operator, outcome = rng.choice(named), rng.randint(3), np.zeros(1, bool)
        while not outcome.any():
            first = concept_of(one := rng.choice(named))
            # The second shares a picture with the first for AND, and mostly a name for the others.
            second = concept_of(showing(symbols[one] if operator == 0 else first & concept_of(one)))
            outcome = (first | second, first & second, first & ~second)[operator]
            operator = operator if outcome.any() or rng.rand() < 0.9 else 0  # Single names leave nothing to ignore.
        yield {
            "image": images[index % len(images)],
            "named": images[picture],
            "symbol": concept_of(picture).astype(np.float32),
            "outcome": images[showing(outcome)],
            "operands": np.array([first, second], np.float32),
            "operator": np.array(operator, np.int32),
        }
