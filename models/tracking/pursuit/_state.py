"""What Pursuit knows of each object, and how that lies in one row of numbers."""

import math
from typing import NamedTuple

import tensorflow as tf

from objectwise.models.tracking.pursuit import _bands, _colours, _filter, _motion, _size

# The ResNet's channels, and how many of their principal components are kept, at strides of 2, 4 and 8 pixels.
FINE, MIDDLE, DEEP = (64, 16), (64, 16), (128, 32)
# The first view is kept for ever. Each other remembered view is replaced after so many good ones.
VIEW_LIFETIMES = (4, 15, 50, 140)
THUMBNAIL = 80  # The side of a whole frame's.


class State(NamedTuple):
    """Each is [N,...]. Pairs are x and y, or width and height, in pixels unless they say otherwise."""

    given: tf.Tensor  # 1 if the object had a first box.
    centre: tf.Tensor
    size: tf.Tensor
    first_size: tf.Tensor
    velocity: tf.Tensor
    surprise: tf.Tensor  # The usual distance from the predicted centre to the found one, in sizes.
    look_at: tf.Tensor  # The middle of the next view.
    presence: tf.Tensor
    usual_response: tf.Tensor
    good_views: tf.Tensor  # How many have been learned from.
    lost_frames: tf.Tensor
    cut_off: tf.Tensor  # The edges that the first box touched, as `_edges.touched` gives them. It fades.
    unseen: tf.Tensor  # The part of the box that has never been in the frame, and is not reported.
    course: tf.Tensor  # A steadier velocity, which a lost box keeps.
    last_seen: tf.Tensor  # The centre in the latest good view.
    spread: tf.Tensor  # The logarithm of how widely its colours lay in its first views, in sizes.
    caution: tf.Tensor  # 1 if another track or a lookalike has just been near. It fades.
    usual_distance: tf.Tensor  # Of its bands from the remembered ones.
    backdrop: tf.Tensor  # While it enters: a `_motion.Backdrop`, with the next.
    backdrop_centre: tf.Tensor
    plainness: tf.Tensor  # From 0 to 1: how seldom anything near has had its colours.
    outline_area: tf.Tensor  # Its usual area, in pixels.
    outline_middle: tf.Tensor  # Where its first outline lay in its first box, in sizes.
    outline_sides: tf.Tensor
    thumbnail: tf.Tensor  # Of the last frame.
    pan: tf.Tensor  # How far the camera has been moving the scene in a frame.
    bands: tf.Tensor
    fine_projection: tf.Tensor
    middle_projection: tf.Tensor
    deep_projection: tf.Tensor
    colours: tf.Tensor
    first_template: tf.Tensor
    templates: tf.Tensor
    view_offsets: tf.Tensor
    views: tf.Tensor  # Complex, as is the next.
    filter: tf.Tensor

    @property
    def unsettled(self) -> tf.Tensor:
        """From 1 to 0, as an object that began at an edge has had time to come into view."""
        return tf.reduce_max(tf.abs(self.cut_off), axis=-1)

    @property
    def entering(self) -> tf.Tensor:
        return self.unsettled > 0.6


_SPECTRA, _VIEWS = (MIDDLE[1] + DEEP[1], *_filter.SPECTRUM), 1 + len(VIEW_LIFETIMES)
_PAIRS = (
    "centre",
    "size",
    "first_size",
    "velocity",
    "surprise",
    "look_at",
    "cut_off",
    "unseen",
    "course",
    "spread",
    "last_seen",
    "backdrop_centre",
    "pan",
    "outline_middle",
    "outline_sides",
)
_SHAPES = State(
    **dict.fromkeys(("given", "presence", "usual_response", "good_views", "lost_frames"), ()),
    **dict.fromkeys(_PAIRS, (2,)),
    fine_projection=(FINE[0] + 1, FINE[1]),
    middle_projection=(MIDDLE[0] + 1, MIDDLE[1]),
    deep_projection=(DEEP[0] + 1, DEEP[1]),
    usual_distance=(),
    caution=(),
    plainness=(),
    outline_area=(),
    thumbnail=(THUMBNAIL, THUMBNAIL),
    backdrop=_motion.SHAPE,
    bands=_bands.SHAPE,
    colours=_colours.SHAPE,
    first_template=(_size.CELLS**2 * FINE[1],),
    templates=(
        _size.SIZES,
        _size.SIZES,
        _size.CELLS**2 * FINE[1],
    ),
    view_offsets=(_VIEWS, 2),
    views=(_VIEWS, *_SPECTRA, 2),
    filter=(*_SPECTRA, 2),
)
SIZES = tuple(map(math.prod, _SHAPES))


def packed(state: State, *further: tf.Tensor) -> tf.Tensor:
    real = state._replace(views=tf.bitcast(state.views, tf.float32), filter=tf.bitcast(state.filter, tf.float32))
    return tf.concat([*(tf.reshape(x, (-1, size)) for x, size in zip(real, SIZES, strict=True)), *further], axis=-1)


def unpacked(rows: tf.Tensor) -> State:
    parts = zip(tf.split(rows, SIZES, axis=-1), _SHAPES, strict=True)
    real = State(*(tf.reshape(part, (-1, *shape)) for part, shape in parts))
    return real._replace(views=tf.bitcast(real.views, tf.complex64), filter=tf.bitcast(real.filter, tf.complex64))
