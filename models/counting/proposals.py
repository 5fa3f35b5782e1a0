"""Where a guided AIR or SQAIR looks first. Nothing here is learned, and no gradient passes through it."""

import math
from collections.abc import Sequence

import tensorflow as tf

from objectwise.layers import windows
from objectwise.layers.geometry import pixel_grid
from objectwise.layers.spatial_transformer import read_boxes, write_boxes
from objectwise.models.core.boxes import around, centres

_CELLS = 10  # Along an object's longer side, in the search for it.


def brightest_place(unexplained: tf.Tensor, size: Sequence[float]) -> tf.Tensor:
    """Returns the (x, y) [N,2] of the brightest patch in [N,H,W], for objects of this width and height."""
    height, width = unexplained.shape[1:]
    smooth = tf.reshape(windows.blur(unexplained, math.sqrt(math.prod(size)) / 5), (-1, height * width))
    points = pixel_grid(height, width)[:, ::-1] + 0.5
    # Rounding, which varies with the batch, must not choose among equal peaks.
    place = tf.gather(points, tf.argmax(tf.round(256 * smooth), axis=-1))
    for _ in range(2):  # To the centre of mass nearby.
        near = read_boxes(unexplained[..., None], around(place, 0 * place + size), (_CELLS, _CELLS))[..., 0]
        place += windows.centre_of_mass(near)[:, ::-1] * size / _CELLS
    return tf.stop_gradient(place)


def found_again(
    frame: tf.Tensor, glimpses: tf.Tensor, boxes: tf.Tensor, expected: tf.Tensor, size: Sequence[float], reach: int
) -> tuple[tf.Tensor, tf.Tensor]:
    """Searches a frame [N,H,W] for glimpses [N,K,h,w] within `reach` pixels of their last `boxes` [N,K,4].

    Returns the centres [N,K,2] at which each explains most, with a pull towards those `expected`, and by how much it
    lowers the squared error there [N,K]. In a second pass, each leaves alone what a better match explains.
    """
    cell = max(round(max(size) / _CELLS), 1)
    span, steps = [math.ceil(1.2 * side / cell) for side in size[::-1]], math.ceil(reach / cell)
    grid, region = [math.ceil(side / cell) for side in frame.shape[1:]], [side + 2 * steps for side in span]
    small = tf.nn.avg_pool2d(frame[..., None], cell, cell, "SAME")[:, None]
    last, sizes, glimpses = centres(boxes) / cell, boxes[..., 2:] / cell, glimpses[..., None]
    templates = write_boxes(glimpses, around(0 * last + [side / 2 for side in span[::-1]], sizes), span)
    templates = tf.concat([2 * templates, -tf.square(templates)], axis=-1) * cell**2
    moves = pixel_grid(2 * steps + 1, 2 * steps + 1)[:, ::-1] - steps
    surprise = tf.reduce_sum(tf.square(cell * (last[:, :, None] + moves) - expected[:, :, None]), axis=-1)

    def search(free: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        seen = read_boxes(tf.concat([small * free, free], -1), around(last, 0 * last + region[::-1]), region)
        gains = _correlate(seen, templates)
        chances = tf.nn.softmax(0.5 * gains - tf.math.log(1 + surprise / 8))
        nearby = tf.reduce_max(tf.abs(moves - tf.gather(moves, tf.argmax(chances, -1))[:, :, None]), axis=-1) < 1.5
        chances = tf.linalg.normalize(tf.where(nearby, chances, 0), ord=1, axis=-1)[0]
        return last + chances @ moves, tf.reduce_sum(chances * gains, axis=-1)

    places, gains = search(tf.ones_like(small))
    drawn = tf.reshape(write_boxes(glimpses, around(places, sizes), grid), (-1, boxes.shape[1], math.prod(grid)))
    taken = tf.cast(gains[:, None] > gains[:, :, None], tf.float32) @ drawn
    places, gains = search(tf.reshape(tf.nn.relu(1 - 1.5 * taken), (-1, boxes.shape[1], *grid, 1)))
    return tf.stop_gradient(cell * places), tf.stop_gradient(gains)


def _correlate(regions: tf.Tensor, templates: tf.Tensor) -> tf.Tensor:
    """Returns the product of templates [N,K,h,w,C] with regions [N,K,h+n-1,w+n-1,C] at every shift: [N,K,n*n]."""
    (_, count, height, width, channels), across = templates.shape, regions.shape[3]
    shifts = across - width + 1
    lines = tf.stack([regions[:, :, :, left : left + width] for left in range(shifts)], axis=2)
    lines = tf.reshape(lines, (-1, shifts * regions.shape[2], width * channels))
    products = tf.matmul(lines, tf.reshape(templates, (-1, height, width * channels)), transpose_b=True)
    joins = tf.one_hot(tf.range(regions.shape[2])[:, None] - tf.range(height), shifts)
    sums = tf.reshape(products, (-1, regions.shape[2] * height)) @ tf.reshape(joins, (-1, shifts))
    return tf.reshape(tf.linalg.matrix_transpose(tf.reshape(sums, (-1, shifts, shifts))), (-1, count, shifts**2))
