"""HART's objective: it tracks through a clip, and adds up the losses of each frame."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from objectwise.metrics.boxes import box_iou
from objectwise.models.core.base import Tensors
from objectwise.models.core.boxes import centres
from objectwise.models.core.probability import cross_entropy
from objectwise.models.core.streams import shaped_like
from objectwise.models.tracking import losses
from objectwise.models.tracking._hart_state import Observation, Track
from objectwise.models.tracking.base import TrackingModel
from objectwise.models.tracking.objects import by_object

WEIGHTED_LOSSES = ("tracking", "spatial", "appearance")  # The paper's three, whose weights are learned.
_LONGEST_BLACKOUT = 4  # Frames.


class Terms(NamedTuple):
    """Where the objectives of HART's variants differ."""

    box_loss: Callable[[tf.Tensor, tf.Tensor], tf.Tensor] = losses.tracking
    expectation_weight: float = 1.0  # Of that loss on the box that is expected in the next frame.
    area_weight: float = 1.0
    found_from_iou: float = 0.0  # Above 0, presence means that the object is seen and that its box is so near.


def objective(model: TrackingModel, batch: Tensors, noise: Tensors) -> Tensors:
    """Returns the `objective` of an `AttentiveTracker`."""
    means = _mean_losses(model, batch["frames"], tf.cast(batch["boxes"], tf.float32), noise)
    weighted, unweighted = means[:, :-1], means[:, -1]
    used = tf.constant([1, model.spatial_loss, model.appearance_loss and model.locate.segments], tf.float32)
    terms = tf.exp(model.loss_weights_log) * weighted - model.loss_weights_log
    named = {f"{name}_loss": weighted[:, index] for index, name in enumerate(WEIGHTED_LOSSES)}
    return {"loss": tf.reduce_sum(used * terms, axis=-1) + unweighted} | named


def _mean_losses(model: TrackingModel, frames: tf.Tensor, truths: tf.Tensor, noise: Tensors) -> tf.Tensor:
    """Returns [B,4] for each true box: the `WEIGHTED_LOSSES`, then the presence's loss with the filters' decay."""
    length, whole_frame = frames.shape[1], tf.constant([0, 0, *frames.shape[3:1:-1]], tf.float32)
    begun = model.first_track(truths[:, 0])
    present = tf.cast(tf.reduce_all(truths[..., 2:] > 0, axis=-1), tf.float32) * begun.given[:, None, :, 0]
    truths = tf.where(present[..., None] > 0, truths, 1.0)
    lit = _lit_frames(noise["blackout"], length, model.blackout_rate)[..., None, None] + 0 * present[..., None]
    noise = {name: x for name, x in noise.items() if name != "blackout"} | {"lit": lit}

    def truth_at(index: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        truth, there = (tf.gather(x, tf.minimum(index, length - 1), axis=1) for x in (truths, present))
        return truth, there * tf.cast(index < length, tf.float32)

    def box_loss(boxes: tf.Tensor, index: tf.Tensor) -> tf.Tensor:
        truth, there = truth_at(index)
        return there * model.terms.box_loss(boxes, truth)

    def one_frame(index: tf.Tensor, before: Track, totals: tf.Tensor) -> tuple[tf.Tensor, Track, tf.Tensor]:
        drawn = {name: tf.gather(x, index, axis=1) for name, x in noise.items()}
        track, seen = model.advance(tf.gather(frames, index, axis=1), before, index == 0, drawn)
        (truth, there), later = truth_at(index), tf.cast(index > 0, tf.float32)
        tracking = later * box_loss(track.box, index)
        if model.lookahead:
            tracking += box_loss(seen.future, index + model.lookahead)
        spatial = later * there * losses.spatial(seen.attention, truth, whole_frame, model.terms.area_weight)
        spatial += model.terms.expectation_weight * box_loss(track.expected, index + 1)
        appearance = there * drawn["lit"][..., 0] * _appearance_loss(model, seen, truth)
        found = there
        if model.terms.found_from_iou:
            found *= drawn["lit"][..., 0] * tf.cast(box_iou(track.box, truth) > model.terms.found_from_iou, tf.float32)
        presence = later * begun.given[..., 0] * cross_entropy(seen.presence_logit, found)
        decay = model.filter_decay * there * by_object(seen.located.penalty, truth)
        terms = tf.reduce_sum(tf.stack([tracking, spatial, appearance, presence + decay], axis=-1), axis=1)
        return index + 1, shaped_like(track, before), totals + terms

    first = (tf.constant(0), begun, 0 * truths[:, 0, 0])
    totals = tf.while_loop(lambda index, *_: index < length, one_frame, first, maximum_iterations=length)[2]
    return totals / tf.maximum(tf.reduce_sum(present, axis=(1, 2)), 1)[:, None]


def _appearance_loss(model: TrackingModel, seen: Observation, truth: tf.Tensor) -> tf.Tensor:
    attention = tf.stop_gradient(seen.attention)
    mask_loss = losses.appearance(by_object(seen.located.mask_logits, truth), attention, truth)
    true_shift = (centres(truth) - centres(attention)) / attention[..., 2:]
    return mask_loss + model.locate.shift_loss(by_object(seen.located.responses, truth), true_shift)


def _lit_frames(uniform: tf.Tensor, length: int, blackout_rate: float) -> tf.Tensor:
    """Returns [B,T], which is 0 for black frames. The first two are always lit, to show the velocity."""
    chosen, start, count = tf.split(uniform, 3, axis=-1)
    since = tf.range(length, dtype=tf.float32) - 2 - tf.floor(start * max(length - 2, 1))
    return 1 - tf.cast((chosen < blackout_rate) & (since >= 0) & (since < count * _LONGEST_BLACKOUT), tf.float32)
