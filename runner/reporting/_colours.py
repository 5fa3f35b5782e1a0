"""Chooses the colours of a crowd's outlines."""

import numpy as np

from objectwise.runner.reporting import measurements

_VIVID = np.array(
    [(255, 230, 0), (0, 230, 255), (0, 230, 60), (255, 140, 0), (255, 40, 50), (255, 60, 230), (60, 130, 255)], np.uint8
)
_USED = 5


def contrasting(image: np.ndarray, segmentation: np.ndarray) -> np.ndarray:
    """Returns RGB for each identity: unlike the picture's own colours, and unlike those of the objects that it touches.

    0 is the background. An object with many neighbours may have the colour of one.
    """
    step = max(max(image.shape[:2]) // 48, 1)
    distances = np.linalg.norm(image[::step, ::step].reshape(-1, 1, image.shape[-1]) - _VIVID.astype(float), axis=-1)
    colours = _VIVID[np.argsort(-np.percentile(distances, 10, axis=0))[:_USED]]
    earlier_neighbours: list[set[int]] = [set() for _ in range(int(segmentation.max()) + 1)]
    for rows in measurements.strips(segmentation.shape):
        strip = segmentation[rows.start : rows.stop + 1]
        for here, there in ((strip[1:], strip[:-1]), (strip[:, 1:], strip[:, :-1])):
            touch = (here != there) & (here > 0) & (there > 0)
            for pair in set(zip(here[touch].tolist(), there[touch].tolist(), strict=True)):
                earlier_neighbours[max(pair)].add(min(pair))
    chosen: list[int] = []
    for identity, neighbours in enumerate(earlier_neighbours):
        taken = [chosen[neighbour] for neighbour in neighbours]
        chosen.append(min(((identity + turn) % _USED for turn in range(_USED)), key=taken.count))
    return colours[chosen]
