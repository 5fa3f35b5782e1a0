"""Leads an object in from the frame's edge by its motion.

Its first box shows little of it, and much that stays behind. A filter that is fitted to that stays behind too.
"""

from typing import NamedTuple

import tensorflow as tf

from objectwise.models.core.boxes import around
from objectwise.models.tracking.objects import frame_size
from objectwise.models.tracking.pursuit import _colours, _edges, _filter, _motion, _peaks, _view
from objectwise.models.tracking.pursuit._state import State

_EVEN_SHARE = 0.35  # A place gains if more of its box than this has moved.
_OUTSIDE_GAIN, _LEAST_GAIN = 0.05, -0.1
_INWARDS, _SIDEWAYS = 0.5, 0.15  # Standard deviations of a step, in object sizes.
_FILTER_WEIGHT = 0.5
_FADING, _FADING_ONCE_INSIDE = 0.95, 0.8  # Of `cut_off`, in each frame.
_LEAVING_STEP, _LEAST_LEAD = 0.02, 0.03  # In object sizes.
_MOST_VIEWS = 10  # What is still at the edge by then is slow enough for the filter.


class Entrance(NamedTuple):
    backdrop: _motion.Backdrop
    moves: tf.Tensor  # [N]: whether the object is entering, and its motion shows.
    still: tf.Tensor  # Which cells of such an object's view have not changed.


def watched(state: State, frame: tf.Tensor, videos: tf.Tensor) -> Entrance:
    known = _motion.Backdrop(state.backdrop, state.backdrop_centre, state.first_size)

    def watch() -> Entrance:
        backdrop, changed = _motion.compared(known, frame, videos, state.look_at)
        moves = state.entering & _motion.stands_out(changed, _view.shown(frame, backdrop.centre, backdrop.size))
        still = _motion.stillness(backdrop, changed, state.look_at, state.size)
        return Entrance(backdrop, moves, tf.where(moves[:, None, None], still, 0.0))

    nothing = Entrance(known, state.entering, tf.zeros_like(known.pixels[..., 0]))
    return tf.cond(tf.reduce_any(state.entering), watch, lambda: nothing)


def leading(
    state: State, entrance: Entrance, shown: tf.Tensor, spectra: tf.Tensor, matched: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns whether another place holds much more of what moves than the `matched` offset, and the one to take."""

    def search() -> tuple[tf.Tensor, tf.Tensor]:
        gains = shown * (1 - entrance.still - _EVEN_SHARE) + _OUTSIDE_GAIN * (1 - shown)
        near = _view.bump(_filter.OFFSETS / tf.where(state.cut_off != 0, _INWARDS, _SIDEWAYS)[..., None])
        scores = tf.nn.relu(_colours.box_means(gains, _filter.OFFSETS) - _LEAST_GAIN) * _view.outer(near)
        scores += _FILTER_WEIGHT * _filter.response(state.filter, spectra)
        best = _filter.OFFSETS[0] + _peaks.refined(scores, _peaks.best_cell(scores)) * (_view.EXTENT / _filter.CELLS)
        further_in = tf.reduce_max(tf.sign(state.cut_off) * (matched - best), axis=-1) > _LEAST_LEAD
        led = entrance.moves & state.entering & further_in
        return led, tf.where(led[:, None], best, matched)

    return tf.cond(tf.reduce_any(entrance.moves), search, lambda: (entrance.moves, matched))


def unless_leaving(state: State, matched: tf.Tensor) -> State:
    """An object whose first match is further out is not entering, and whatever else moves must not take its box."""
    leaving = (tf.sign(state.cut_off) * matched > _LEAVING_STEP) & (state.good_views == 0)[:, None]
    return state._replace(cut_off=tf.where(leaving, 0.0, state.cut_off))


def carried_on(state: State, entrance: Entrance, frame: tf.Tensor) -> State:
    """An object that moves counts as entering until it has left the edge."""
    at_edge = (_edges.touched(around(state.centre, state.size), frame_size(frame)) != 0) & (state.cut_off != 0)
    held = tf.where(at_edge & (state.good_views < _MOST_VIEWS)[:, None], 1.0, _FADING_ONCE_INSIDE)
    return state._replace(
        cut_off=state.cut_off * tf.where(entrance.moves[:, None], held, _FADING),
        backdrop=tf.where(state.entering[:, None, None, None], entrance.backdrop.pixels, state.backdrop),
        backdrop_centre=tf.where(state.entering[:, None], entrance.backdrop.centre, state.backdrop_centre),
    )
