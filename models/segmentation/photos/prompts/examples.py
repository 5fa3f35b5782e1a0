"""Every object that is like a few examples: the peaks of the patches' likeness to them."""

from typing import NamedTuple

import tensorflow as tf

from objectwise.models.segmentation.photos.encoded import Encoded

_PATCHES_ACROSS = 3  # Of an example, in the grid that suits it.
_MOST_PATCHES = 12_000
_FINE = 3  # Cells along the side of a patch, on which peaks are found.
_BLUR, _APART = 0.2, 0.75  # In widths of an example.
_BOX_GAIN = 1.1  # An object may be turned, or larger than the examples.


class Examples(NamedTuple):
    """What is kept of E examples, so that they serve other pictures too."""

    vectors: tf.Tensor  # [E,D], of unit length after the `ground` is taken away.
    ground: tf.Tensor  # [D], the mean of their picture.
    sizes: tf.Tensor  # [E,2], heights and widths in pixels.
    kinds: tf.Tensor  # [E], from 0 and with no gaps.
    own: tf.Tensor  # For each kind, how like its examples they are themselves.


def patches_for(size: tf.Tensor, sizes: tf.Tensor, fewest: int) -> tf.Tensor:
    """Returns how many patches a picture needs, for objects of some heights and widths [E,2] to show."""
    area = tf.exp(tf.reduce_mean(tf.math.log(tf.reduce_prod(sizes, axis=1))))
    wanted = tf.reduce_prod(tf.cast(size, tf.float32)) / area * _PATCHES_ACROSS**2
    return tf.cast(tf.clip_by_value(wanted, fewest, max(fewest, _MOST_PATCHES)), tf.int32)


def examples_in(picture: Encoded, boxes: tf.Tensor, kinds: tf.Tensor) -> Examples:
    """Takes [E,4] tops, lefts, bottoms and rights, as shares of the picture."""
    ground = tf.reduce_mean(picture.vectors, axis=(0, 1))
    middles, sides = (boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]
    down, across = (_bells(middles[:, x], sides[:, x] / 6, tf.shape(picture.groups)[x]) for x in (0, 1))
    vectors = tf.einsum("ew,ewd->ed", across, tf.tensordot(down, _relative(picture, ground), 1))
    sizes = sides * tf.cast(picture.size, tf.float32)
    examples = Examples(tf.nn.l2_normalize(vectors, -1), ground, sizes, kinds, tf.ones(tf.reduce_max(kinds) + 1))
    likeness = _likeness(picture, examples)
    cells = tf.cast(middles * tf.cast(tf.shape(likeness)[:2], tf.float32), tf.int32)
    own = tf.gather_nd(likeness, tf.concat([cells, kinds[:, None]], axis=1))
    return examples._replace(own=tf.maximum(_mean_by_kind(own, kinds), 0.05))


def like(picture: Encoded, examples: Examples, known: tf.Tensor, least: float) -> tuple[tf.Tensor, ...]:
    """Returns the boxes, kinds and likeness of the objects whose likeness is above `least`.

    Args:
        picture: at the grid of `patches_for`.
        examples: of this picture or another.
        known: [N,4], boxes of objects that need not be found again.
        least: a share of the examples' own likeness.
    """
    likeness = _likeness(picture, examples)
    best = tf.reduce_max(likeness, axis=-1)
    cells = tf.where((best > least) & (best == tf.nn.max_pool2d(best[None, ..., None], 3, 1, "SAME")[0, ..., 0]))
    scores, kinds = tf.gather_nd(best, cells), tf.argmax(tf.gather_nd(likeness, cells), 1, tf.int32)
    size = tf.cast(picture.size, tf.float32)
    middles = (tf.cast(cells, tf.float32) + 0.5) / tf.cast(tf.shape(best), tf.float32)
    sides = tf.gather(_mean_by_kind(examples.sizes, examples.kinds), kinds) / size
    boxes = tf.concat([middles - sides * _BOX_GAIN / 2, middles + sides * _BOX_GAIN / 2], axis=1)

    # Around each object is a square, which may hardly overlap that of a likelier one.
    rivals = tf.reshape(tf.concat([known, boxes], axis=0), (-1, 2, 2)) * size
    reach = _APART / 2 * tf.sqrt(tf.reduce_prod(rivals[:, 1] - rivals[:, 0], axis=1, keepdims=True))
    centres, first = tf.reduce_mean(rivals, axis=1), tf.shape(known)[0]
    squares, ranks = tf.concat([centres - reach, centres + reach], 1), tf.concat([tf.fill([first], 1e3), scores], 0)
    kept = tf.image.non_max_suppression(squares, ranks, tf.size(ranks), 0.04) - first
    return tuple(tf.gather(x, kept[kept >= 0]) for x in (tf.clip_by_value(boxes, 0, 1), kinds, tf.minimum(scores, 1)))


def _likeness(picture: Encoded, examples: Examples) -> tf.Tensor:
    """Returns [h,w,kinds] on the fine cells: half to the nearest example of a kind, and half to their mean."""
    relative = _relative(picture, examples.ground)
    means = tf.nn.l2_normalize(_mean_by_kind(examples.vectors, examples.kinds), -1)
    to_each, to_mean = (tf.einsum("ed,hwd->ehw", x, relative) for x in (examples.vectors, means))
    likeness = (tf.math.unsorted_segment_max(to_each, examples.kinds, tf.size(examples.own)) + to_mean) / 2
    widths = tf.sqrt(tf.reduce_prod(_mean_by_kind(examples.sizes, examples.kinds), axis=1))

    def blur(axis: int) -> tf.Tensor:
        patches = tf.shape(picture.groups)[axis]
        places = (tf.cast(tf.range(patches * _FINE), tf.float32) + 0.5) / tf.cast(patches * _FINE, tf.float32)
        return _bells(places, _BLUR * widths[:, None] / tf.cast(picture.size[axis], tf.float32), patches)

    return tf.transpose(tf.matmul(blur(0) @ likeness, blur(1), transpose_b=True), (1, 2, 0)) / examples.own


def _relative(picture: Encoded, ground: tf.Tensor) -> tf.Tensor:
    return tf.nn.l2_normalize(picture.vectors - ground, -1)


def _bells(middles: tf.Tensor, spreads: tf.Tensor, patches: tf.Tensor) -> tf.Tensor:
    """Returns weights [...,patches] that sum to 1. Both arguments are shares of the row of patches."""
    count = tf.cast(patches, tf.float32)
    away = (tf.range(count) + 0.5 - middles[..., None] * count) / tf.maximum(spreads[..., None] * count, 0.45)
    return tf.nn.softmax(-(away**2) / 2)


def _mean_by_kind(values: tf.Tensor, kinds: tf.Tensor) -> tf.Tensor:
    return tf.math.unsorted_segment_mean(values, kinds, tf.reduce_max(kinds) + 1)
