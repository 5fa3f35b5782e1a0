"""Takes images of any size to a grid of patches, and the patches' masks back to pixels."""

import itertools

import tensorflow as tf

from objectwise.models.core.images import unit_pixels

FINE = 6  # Masks are refined on this many cells along the side of a patch.
_ROUNDS, _COLOUR_SCALE = 10, 0.01
_OFFSETS = [(y * step, x * step) for step in (1, 3) for y, x in itertools.product((-1, 0, 1), repeat=2) if y or x]


def rgb(image: tf.Tensor) -> tf.Tensor:
    """Returns float32 colour in [0, 1], from grey or colour."""
    return tf.ensure_shape(
        tf.broadcast_to(unit_pixels(image), (*tf.unstack(tf.shape(image))[:3], 3)), (None, None, None, 3)
    )


def grid_for(image: tf.Tensor, patches: int | tf.Tensor) -> tf.Tensor:
    """Returns the rows and columns of the grid of at most `patches` that is nearest to the image's aspect."""
    size = tf.cast(tf.shape(image)[1:3], tf.float32)
    rows = tf.clip_by_value(
        tf.cast(tf.round(tf.sqrt(tf.cast(patches, tf.float32) * size[0] / size[1])), tf.int32), 1, patches
    )
    return tf.stack([rows, patches // rows])


def resized(pixels: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    return tf.image.resize(pixels, size, antialias=True)


def follow_edges(masks: tf.Tensor, pixels: tf.Tensor) -> tf.Tensor:
    """Turns masks [B,h,w,K] into finer ones, whose edges lie between colours."""
    size = tf.shape(masks)[1:3] * FINE
    used = _used_slots(masks)  # Most are empty, and cost as much as the others.
    fine = smoothed(tf.image.resize(tf.gather(masks, used, axis=-1), size), resized(pixels, size), _ROUNDS)
    return tf.tensordot(fine, tf.one_hot(used, masks.shape[-1]), 1)


def smoothed(cells: tf.Tensor, colours: tf.Tensor, rounds: int) -> tf.Tensor:
    """Averages each of the cells [B,h,w,K] with its neighbours of a like colour.

    After the pixel-adaptive refinement of Araslanov and Roth (2020).
    """
    size = tf.shape(cells)[1:3]

    def shifted(cells: tf.Tensor) -> list[tf.Tensor]:
        padded = tf.pad(cells, [(0, 0), (3, 3), (3, 3), (0, 0)], "REFLECT")
        return [padded[:, 3 + y : 3 + y + size[0], 3 + x : 3 + x + size[1]] for y, x in _OFFSETS]

    distances = tf.stack([tf.reduce_sum((other - colours) ** 2, -1, keepdims=True) for other in shifted(colours)])
    weights = tf.unstack(tf.nn.softmax(-distances / _COLOUR_SCALE, axis=0))

    def average(cells: tf.Tensor) -> tuple[tf.Tensor]:
        mean = tf.add_n([weight * other for weight, other in zip(weights, shifted(cells), strict=True)])
        return (tf.ensure_shape(mean, cells.shape),)

    return tf.while_loop(lambda _: True, average, (cells,), maximum_iterations=rounds)[0]


def strongest(masks: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    """Resizes masks [B,K,h,w] smoothly, and returns the index of the largest at each pixel: int32 [B,H,W]."""

    def compare(best: tuple[tf.Tensor, tf.Tensor], slot: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        mask = tf.image.resize(masks[:, slot, :, :, None], size)[..., 0]
        return tf.where(mask > best[1], slot, best[0]), tf.maximum(mask, best[1])

    # One slot at a time: K masks of a large image would not fit in memory.
    nothing = tf.zeros((tf.shape(masks)[0], size[0], size[1]))
    used = _used_slots(tf.transpose(masks, (0, 2, 3, 1)))
    return tf.foldl(compare, used, (tf.cast(nothing, tf.int32), nothing), parallel_iterations=1)[0]


def _used_slots(masks: tf.Tensor) -> tf.Tensor:
    return tf.cast(tf.where(tf.reduce_any(masks > 0, (0, 1, 2)))[:, 0], tf.int32)
