"""Chooses among the places where a filter responds: by their strength, the object's motion, and the other tracks."""

from typing import NamedTuple

import tensorflow as tf

from objectwise.metrics.boxes import area, overlap
from objectwise.models.core.boxes import around, centres
from objectwise.models.tracking.pursuit import _bands, _colours, _filter, _peaks, _view
from objectwise.models.tracking.pursuit._state import State

_COLOUR_WEIGHT, _CHANCE_COLOUR = 0.4, 0.3
_OFF_CENTRE = 1.4  # The standard deviation of a preference for the view's middle, in object sizes.
_UNEXPECTED = 0.5  # The weight of a peak that is far from the predicted place.
_TAKEN = 0.3  # The standard deviation of the place that another track holds, in its sizes.
_STRANGER = 0.8  # The share of a response that is taken away where the colours are another object's.
_FULL_RESPONSE = 0.7


class Rivals(NamedTuple):
    """For each object, all K in its video."""

    centres: tf.Tensor  # [N,K,2]
    sizes: tf.Tensor  # [N,K,2]
    claims: tf.Tensor  # [N,K]: 1 if that one is surer, and of the same size.
    crowding: tf.Tensor  # [N]: the largest share of its predicted box that another's covers.
    bands: tf.Tensor  # [N,K,...]
    near: tf.Tensor  # [N,K]: whether that one could be mistaken for it.


class Match(NamedTuple):
    offset: tf.Tensor  # [N,2], in the view.
    response: tf.Tensor
    strength: tf.Tensor  # The response, with an allowance for objects whose usual one is low.
    nearness: tf.Tensor  # To the predicted place, from 0 to 1.
    runner_up: tf.Tensor  # The highest response anywhere else.
    bands: tf.Tensor
    distance: tf.Tensor  # Of those bands from the remembered ones.


def rivals(state: State, count: tf.Tensor) -> Rivals:
    """`count` objects in a row are of one video."""
    rows = tf.range(tf.size(state.given))[:, None]

    def of_video(values: tf.Tensor) -> tf.Tensor:
        return tf.gather(values, rows - rows % count + tf.range(count))

    sizes, rank = of_video(state.size), state.given * tf.where(state.lost_frames > 0, 0.0, state.presence)
    surer = (of_video(rank) > rank[:, None]) | ((of_video(rank) == rank[:, None]) & (tf.range(count) < rows % count))
    alike = tf.exp(-tf.reduce_sum(tf.square(tf.math.log(sizes / state.size[:, None])), axis=-1))
    claims = tf.where(surer & (of_video(rank) > 0.5), alike, 0.0)
    boxes = around(state.centre + state.velocity, state.size)
    covered = overlap(boxes[:, None], of_video(boxes)) / area(boxes)[:, None]
    others = (of_video(state.given) > 0) & (tf.range(count) != rows % count)
    crowding = tf.reduce_max(tf.where(others & (of_video(rank) > 0.5), covered, 0.0), axis=-1)
    gaps = tf.norm(of_video(state.last_seen) - state.centre[:, None], axis=-1)
    near = others & (alike > 0.5) & (gaps < 3 * tf.sqrt(area(boxes))[:, None])
    return Rivals(centres(of_video(boxes)), sizes, claims, crowding, of_video(state.bands), near)


def best_match(
    state: State, others: Rivals, middle: tf.Tensor, spectra: tf.Tensor, foreground: tf.Tensor, bands: tf.Tensor
) -> Match:
    """Searches the view about `middle`."""
    response, colour = _filter.response(state.filter, spectra), _colours.box_means(foreground, _filter.OFFSETS)
    places = middle[..., None] + _filter.OFFSETS * state.size[..., None]  # [N,2,cells]
    held = _view.bump((places[:, None] - others.centres[..., None]) / others.sizes[..., None] / _TAKEN)
    free = tf.nn.relu(1 - tf.reduce_sum(others.claims[..., None, None] * _view.outer(held), axis=1))
    apart = _bands.distances(bands, state.bands)
    strange = tf.maximum(
        _bands.strangeness(apart, state.usual_distance), _bands.claimed(bands, apart, others.bands, others.near)
    )
    free *= 1 - _STRANGER * (state.caution * (1 - state.unsettled))[:, None, None] * strange
    leeway = state.size * (0.08 + 2 * state.surprise)
    near = _view.outer(_view.bump((places - (state.centre + state.velocity)[..., None]) / leeway[..., None]))
    central = _view.bump(_filter.OFFSETS / _OFF_CENTRE)
    prior = free * (_UNEXPECTED + (1 - _UNEXPECTED) * near) * (central[:, None] * central)

    # The prior chooses among the peaks, and never moves one.
    evidence = response + _COLOUR_WEIGHT * (colour - _CHANCE_COLOUR)
    cell = _peaks.best_cell(tf.where(_peaks.is_local_peak(evidence), tf.nn.relu(evidence) * prior, 0.0))
    offset = _filter.OFFSETS[0] + _peaks.refined(evidence, cell) * (_view.EXTENT / _filter.CELLS)
    found = _peaks.value_at(response * free, cell)
    elsewhere = 1 - _view.outer(tf.cast(tf.abs(_filter.OFFSETS - offset[..., None]) < 0.5, tf.float32))
    return Match(
        offset=offset,
        response=found,
        strength=found * tf.sqrt(_FULL_RESPONSE / state.usual_response),
        nearness=_peaks.value_at(near, cell),
        runner_up=tf.reduce_max(response * elsewhere, (1, 2)),
        bands=_peaks.value_at(bands, cell),
        distance=_peaks.value_at(apart, cell),
    )
