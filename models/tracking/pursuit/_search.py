"""Chooses among the places where a filter responds: by their strength, the object's motion, and the other tracks."""

from typing import NamedTuple

import tensorflow as tf

from objectwise.models.tracking.pursuit import _colours, _filter, _peaks, _view
from objectwise.models.tracking.pursuit._state import State

_COLOUR_WEIGHT, _CHANCE_COLOUR = 0.4, 0.3
_OFF_CENTRE = 1.4  # The standard deviation of a preference for the view's middle, in object sizes.
_UNEXPECTED = 0.5  # The weight of a peak that is far from the predicted place.
_TAKEN = 0.3  # The standard deviation of the place that another track holds, in its sizes.
_FULL_RESPONSE = 0.7
_GOLDEN_ANGLE, _PLASTIC_STEP = 2.4, 0.755  # Steps that never repeat, and so cover a disc evenly.


class Rivals(NamedTuple):
    """For each object, all K in its video."""

    centres: tf.Tensor  # [N,K,2]
    sizes: tf.Tensor  # [N,K,2]
    claims: tf.Tensor  # [N,K]: 1 if that one is surer, and of the same size.


class Match(NamedTuple):
    offset: tf.Tensor  # [N,2], in the view.
    response: tf.Tensor
    strength: tf.Tensor  # The response, with an allowance for objects whose usual one is low.
    nearness: tf.Tensor  # To the predicted place, from 0 to 1.


def rivals(state: State, count: tf.Tensor) -> Rivals:
    """`count` objects in a row are of one video."""
    rows = tf.range(tf.size(state.given))[:, None]

    def of_video(values: tf.Tensor) -> tf.Tensor:
        return tf.gather(values, rows - rows % count + tf.range(count))

    sizes, rank = of_video(state.size), state.given * state.presence
    surer = (of_video(rank) > rank[:, None]) | ((of_video(rank) == rank[:, None]) & (tf.range(count) < rows % count))
    alike = tf.exp(-tf.reduce_sum(tf.square(tf.math.log(sizes / state.size[:, None])), axis=-1))
    claims = tf.where(surer & (of_video(rank) > 0.5), alike, 0.0)
    return Rivals(of_video(state.centre + state.velocity), sizes, claims)


def best_match(state: State, others: Rivals, middle: tf.Tensor, spectra: tf.Tensor, foreground: tf.Tensor) -> Match:
    """Searches the view about `middle`."""
    response, colour = _filter.response(state.filter, spectra), _colours.box_means(foreground, _filter.OFFSETS)
    places = middle[..., None] + _filter.OFFSETS * state.size[..., None]  # [N,2,cells]
    held = _view.bump((places[:, None] - others.centres[..., None]) / others.sizes[..., None] / _TAKEN)
    free = tf.nn.relu(1 - tf.reduce_sum(others.claims[..., None, None] * _view.outer(held), axis=1))
    leeway = state.size * (0.08 + 2 * state.surprise)
    near = _view.outer(_view.bump((places - (state.centre + state.velocity)[..., None]) / leeway[..., None]))
    central = _view.bump(_filter.OFFSETS / _OFF_CENTRE)
    prior = free * (_UNEXPECTED + (1 - _UNEXPECTED) * near) * (central[:, None] * central)

    # The prior chooses among the peaks, and never moves one.
    evidence = response + _COLOUR_WEIGHT * (colour - _CHANCE_COLOUR)
    cell = _peaks.best_cell(tf.where(_peaks.is_local_peak(evidence), tf.nn.relu(evidence) * prior, 0.0))
    offset = _filter.OFFSETS[0] + _peaks.refined(evidence, cell) * (_view.EXTENT / _filter.CELLS)
    found = _peaks.value_at(response * free, cell)
    return Match(offset, found, found * tf.sqrt(_FULL_RESPONSE / state.usual_response), _peaks.value_at(near, cell))


def scouted_place(state: State, frame_size: tf.Tensor) -> tf.Tensor:
    """Returns where else to look for each lost object in this frame. The longer it is lost, the further that may be."""
    frames = state.lost_frames[:, None]
    distance = 1.2 + tf.minimum(frames / 15, 3.0) * (frames * _PLASTIC_STEP % 1)
    direction = tf.concat([tf.cos(_GOLDEN_ANGLE * frames), tf.sin(_GOLDEN_ANGLE * frames)], axis=-1)
    rounder_size = tf.sqrt(state.size * tf.sqrt(tf.reduce_prod(state.size, axis=-1, keepdims=True)))
    return tf.clip_by_value(state.centre + distance * direction * rounder_size, 0.0, frame_size)
