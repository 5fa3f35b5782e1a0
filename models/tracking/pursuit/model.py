"""Pursuit's algorithm: look about each object, find it, judge the find, and learn from it or search for it."""

from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from objectwise.layers.arguments import stores_arguments
from objectwise.layers.tracking.resnet import EarlyResNet
from objectwise.metrics.boxes import box_iou
from objectwise.models.core.base import Tensors
from objectwise.models.core.boxes import around, centres
from objectwise.models.core.probability import cross_entropy
from objectwise.models.core.streams import whole_clip
from objectwise.models.tracking.base import TrackingModel
from objectwise.models.tracking.objects import as_rows, by_object, for_some, frame_size, given_boxes, videos_of
from objectwise.models.tracking.pretrained import load_resnet
from objectwise.models.tracking.pursuit import (
    _bands,
    _camera,
    _colours,
    _edges,
    _entrance,
    _features,
    _filter,
    _motion,
    _outline,
    _scouting,
    _search,
    _size,
    _state,
    _view,
)
from objectwise.models.tracking.pursuit._state import State

_IMAGENET_MEAN, _IMAGENET_DEVIATION = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)
_BLANK_VARIANCE = 1e-5  # A view whose pixels vary less than this shows nothing.
_BACKGROUND_WEIGHT, _FINE_BACKGROUND_WEIGHT = 0.4, 0.6  # Of features where the colours are not the object's.
# The confidence's logit, before training, from a match's strength, its nearness and 1. It is 0 at a strength of 0.17
# where the object was expected, and of 0.42 far from there.
_CONFIDENCE_WEIGHTS = (12.0, 3.0, -5.04)
_RIGHT_FROM_IOU = 0.2  # Training calls such a box found.
_FIRST_RESPONSE, _FIRST_DISTANCE = 0.55, 0.03
# Shares of the usual response: from which a view is learned from, and from which another peak is a lookalike.
_GOOD_SHARE, _GOOD_SHARE_IF_CROWDED, _ALIKE_FROM = 0.55, 0.85, 0.3
_CROWDED = 0.3  # The share of a box that another covers.
_FADING = 0.82  # Of the confidence, in each frame behind that other.
_FIRST_STEPS, _FILTER_DECAY = 20, 0.01
_FIRST_VIEW_WEIGHT, _LATEST_VIEW_WEIGHT = 0.25, 0.1
# How far each running mean moves in a frame.
_USUAL_RATE, _COLOUR_RATE, _TEMPLATE_RATE, _SETTLING_RATE = 0.05, 0.02, 0.04, 0.4
_VELOCITY_RATE, _COURSE_RATE, _SURPRISE_RATE = 0.3, 0.08, 0.15
_SHAPE_RATE, _SPREAD_RATE, _CENTRING_RATE, _CUT_OFF_CENTRING_RATE = 0.015, 0.1, 0.03, 0.6
_STILL_COLOURS, _STILL_FEATURES = 0.8, 0.6  # What is taken from each, where an entering object has not moved.
_LED_CUES, _LED_COLOUR_RATE = (0.5, 1.0, 1.0), 0.5
_OUTLINE_STRENGTH = 0.5  # As a match.
_LEAD_FROM = 0.75  # The share of the usual response below which an outline leads.
_PROMISING = (0.7, 0.7, 0.0)  # Logits of the scouts' matches that are worth a second look. Far ones must be surer.
_EAGER_FRAMES, _LATE_PACE = 70, 3  # An object that is lost for longer is searched for only in every so many frames.
_SMALLEST_SIDE = 2.0  # Pixels.


class _Seen(NamedTuple):
    """One view of each object."""

    spectra: tf.Tensor  # Of the middle and deep features, which the filter reads.
    fine: tf.Tensor  # The features that give the size.
    bins: tf.Tensor  # Of the colours.
    foreground: tf.Tensor
    bands: tf.Tensor
    shown: tf.Tensor  # Which cells are inside the frame.
    still: tf.Tensor  # Which stay as they are while the object enters.
    lit: tf.Tensor  # [N]: 0 if it is blank.


@keras.saving.register_keras_serializable("objectwise")
@stores_arguments
class Pursuit(TrackingModel):
    """Our own tracker. It fits a correlation filter on a pretrained ResNet-18 to each object, while it follows it.

    Its `presence` falls when an object is hidden. It then learns nothing, carries the box on at its last velocity, and
    searches the whole frame. The ResNet is frozen, and `fit` only calibrates that confidence. `TrackingModel`
    describes the inputs. `objectwise.exported.load("pursuit_general")` is ready to use.

    Args:
        pretrained: the Hugging Face name or the folder of the ResNet-18's weights, which `load_pretrained` takes. If it
            is empty, they are random.

    Returns:
        `boxes` [B,T,K,4] and `presence` [B,T,K].
    """

    supports_xla = False  # The number of lost objects varies.
    state_sizes = _state.SIZES
    searches = True

    def __init__(self, pretrained: str = "timm/resnet18.a1_in1k", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.resnet = EarlyResNet(stages=2, dtype="float32", name="resnet")

    def build(self, inputs_shape: Any = None) -> None:
        self.resnet.build((None, _view.SIDE, _view.SIDE, 3))
        first = keras.initializers.Constant(_CONFIDENCE_WEIGHTS)
        self.confidence_weights = self.add_weight((3,), first, "float32", autocast=False, name="confidence_weights")

    def load_pretrained(self) -> None:
        if self.pretrained:
            load_resnet(self.resnet, self.pretrained)

    def start(self, frame: tf.Tensor, boxes: tf.Tensor) -> Tensors:
        rows, given = (as_rows(x) for x in given_boxes(boxes))
        state = self._first_state(frame, videos_of(boxes), rows, given)
        return _outputs(state, boxes) | {"boxes": by_object(rows * given, boxes)}

    def _first_state(
        self, frame: tf.Tensor, videos: tf.Tensor, rows: tf.Tensor, given: tf.Tensor, may_enter: bool = True
    ) -> State:
        """Where objects `may_enter`, a box at the frame's edge is taken for a part of one."""
        unseen = _edges.unseen_part(rows, frame_size(frame)) * float(may_enter)
        whole = _edges.extended(rows, unseen)
        centre, size, none, zero = centres(whole), whole[:, 2:], 0 * rows[:, 2:], 0 * given[:, 0]
        pixels, shown = _view.take(frame, videos, centre, size), _view.shown(frame, centre, size)
        levels, colours = self._levels(pixels), _colours.histograms(_colours.binned(pixels), shown, 0 * shown, none)
        sizes = (_state.FINE, _state.MIDDLE, _state.DEEP)
        projections = [_features.principal_components(x, kept) for x, (_, kept) in zip(levels, sizes, strict=True)]
        seen, count = _seen(pixels, shown, 0 * shown, levels, projections, colours), 1 + len(_state.VIEW_LIFETIMES)
        views, templates = seen.spectra[:, None], _size.templates(seen.fine, none, none)
        outline = _outline.outline(seen.foreground, shown, none)
        return State(
            given=given[:, 0],
            centre=centre,
            size=size,
            first_size=size,
            velocity=none,
            surprise=none + 0.2,
            look_at=centre,
            presence=given[:, 0],
            usual_response=zero + _FIRST_RESPONSE,
            good_views=zero,
            lost_frames=zero,
            cut_off=_edges.touched(whole, frame_size(frame)) * float(may_enter),
            unseen=unseen,
            course=none,
            last_seen=centre,
            spread=_colours.spread(seen.foreground, none)[0],
            caution=zero,
            usual_distance=zero + _FIRST_DISTANCE,
            backdrop=_motion.first(frame, videos, centre, size).pixels,
            backdrop_centre=centre,
            plainness=_outline.plainness(outline),
            outline_area=outline.area * tf.reduce_prod(size, axis=-1) + 1e-3,
            outline_middle=outline.middle,
            outline_sides=outline.sides,
            thumbnail=tf.gather(_camera.thumbnails(frame), videos),
            pan=none,
            bands=seen.bands[:, _filter.CELLS // 2, _filter.CELLS // 2],
            fine_projection=projections[0],
            middle_projection=projections[1],
            deep_projection=projections[2],
            colours=colours,
            first_template=_size.own(templates),
            templates=templates,
            view_offsets=tf.tile(none[:, None], (1, count, 1)),
            views=tf.tile(views, (1, count, 1, 1, 1)),
            filter=_filter.fitted(tf.zeros_like(seen.spectra), views, none[:, None], given, _FIRST_STEPS),
        )

    def step(self, frame: tf.Tensor, state: tf.Tensor) -> Tensors:
        return self._step(frame, state, self.confidence_weights.value)[0]

    def _step(self, frame: tf.Tensor, packed: tf.Tensor, weights: tf.Tensor) -> tuple[Tensors, tf.Tensor]:
        state, cues = self._advance(frame, packed, weights)
        return _outputs(state, packed), cues

    def _advance(self, frame: tf.Tensor, packed: tf.Tensor, weights: tf.Tensor) -> tuple[State, tf.Tensor]:
        """Returns the next state, and the cues [N,3] that `weights` turn into its confidence."""
        state, videos = _state.unpacked(as_rows(packed)), videos_of(packed)
        state = _camera.steadied(state, frame, videos)
        rivals = _search.rivals(state, tf.shape(packed)[1])
        entrance = _entrance.watched(state, frame, videos)
        seen, match, cues = self._look(frame, videos, state, rivals, state.look_at, entrance.still)
        state = _entrance.unless_leaving(state, match.offset)
        led, offset = _entrance.leading(state, entrance, seen.shown, seen.spectra, match.offset)
        match = match._replace(
            offset=offset,
            response=tf.where(led, tf.maximum(match.response, state.usual_response), match.response),
        )
        cues = tf.where(led[:, None], tf.maximum(cues, _LED_CUES), cues)
        presence, share = (
            state.given * tf.sigmoid(tf.linalg.matvec(cues, weights)),
            match.response / state.usual_response,
        )
        found, crowded = presence > 0.5, rivals.crowding > _CROWDED
        outline = _outline.outline(seen.foreground, seen.shown, match.offset)
        trust = _outline.trust(state, outline) * tf.cast(found & ~led & (rivals.crowding < 0.05), tf.float32)
        is_clear = (share > tf.where(crowded, _GOOD_SHARE_IF_CROWDED, _GOOD_SHARE)) | (trust > 0.5)
        good = tf.cast(found & is_clear, tf.float32)

        spread, clarity = _colours.spread(seen.foreground, match.offset)
        state = _acquainted(state, match, spread, rivals.crowding, found, good)
        log_growth = _log_growth(
            state, seen, match.offset, spread, clarity * tf.cast(rivals.crowding < 0.05, tf.float32)
        )
        log_growth *= tf.where(led, 0.0, good)[:, None]
        offset = tf.where(led[:, None], match.offset, _centred(state, seen, match.offset, good))
        lead = trust * tf.clip_by_value((_LEAD_FROM - share) / 0.3, 0.0, 1.0)
        log_growth = _mean(
            log_growth, tf.clip_by_value(tf.math.log(outline.sides / state.outline_sides), -0.7, 0.7), lead
        )
        offset = _mean(offset, outline.middle - state.outline_middle, lead)
        state = state._replace(
            plainness=_mean(state.plainness, _outline.plainness(outline), 0.1 * good),
            outline_area=_mean(state.outline_area, outline.area * tf.reduce_prod(state.size, -1) + 1e-3, 0.2 * good),
        )
        state = _moved(state, state.look_at + offset * state.size, found, good)
        state = _entrance.carried_on(_learned(state, seen, offset, log_growth, good, led), entrance, frame)
        size = tf.minimum(tf.maximum(state.size * tf.exp(log_growth), _SMALLEST_SIDE), frame_size(frame))
        state = state._replace(
            size=size,
            unseen=_edges.still_unseen(around(state.centre, size), state.unseen, frame_size(frame)),
            # An object that has just passed behind another is most likely still in its box.
            presence=tf.maximum(presence, tf.where(crowded, _FADING * seen.lit * state.presence, 0.0)),
        )
        return state._replace(look_at=self._scouted(frame, videos, state, rivals, weights)), cues

    def _look(
        self,
        frame: tf.Tensor,
        videos: tf.Tensor,
        state: State,
        rivals: _search.Rivals,
        middle: tf.Tensor,
        still: tf.Tensor,
    ) -> tuple[_Seen, _search.Match, tf.Tensor]:
        pixels, shown = _view.take(frame, videos, middle, state.size), _view.shown(frame, middle, state.size)
        projections = [state.fine_projection, state.middle_projection, state.deep_projection]
        seen = _seen(pixels, shown, still, self._levels(pixels), projections, state.colours)
        match = _search.best_match(state, rivals, middle, seen.spectra, seen.foreground, seen.bands)
        by_outline = _outline.trust(state, _outline.outline(seen.foreground, seen.shown, match.offset)) * (
            1 - rivals.crowding
        )
        strength = tf.maximum(match.strength, _OUTLINE_STRENGTH * by_outline)
        return seen, match, tf.stack([seen.lit * strength, match.nearness, tf.ones_like(seen.lit)], axis=-1)

    def _scouted(
        self, frame: tf.Tensor, videos: tf.Tensor, state: State, rivals: _search.Rivals, weights: tf.Tensor
    ) -> tf.Tensor:
        """Takes more views for each lost object. A match there is where to look next, and that look confirms it."""
        turn = state.given * state.lost_frames

        def scout(look_at: tf.Tensor, own: State, videos: tf.Tensor, rivals: _search.Rivals) -> tf.Tensor:
            middles = tf.reshape(_scouting.places(own, frame, videos), (-1, 2))
            videos, again, rivals = tf.nest.map_structure(
                lambda x: tf.gather(x, tf.range(tf.shape(middles)[0]) // _scouting.LOOKS), (videos, own, rivals)
            )
            is_far = tf.tile(np.array(_PROMISING) > 0, tf.shape(look_at)[:1])  # Those must have its colours too.
            again = again._replace(caution=tf.where(is_far, 1.0, again.caution))
            _, match, cues = self._look(frame, videos, again, rivals, middles, tf.zeros((1, 1, 1)))
            logits = tf.reshape(tf.linalg.matvec(cues, weights), (-1, _scouting.LOOKS)) - _PROMISING
            matched = tf.reshape(middles + match.offset * again.size, (-1, _scouting.LOOKS, 2))
            best = tf.gather(matched, tf.argmax(logits, axis=1), batch_dims=1)
            return tf.where(tf.reduce_max(logits, axis=1, keepdims=True) > 0, best, look_at)

        is_due = (turn > 1) & ((turn < _EAGER_FRAMES) | (turn % _LATE_PACE == 0))
        return for_some(is_due, scout, state.look_at, state, videos, rivals)

    def _levels(self, pixels: tf.Tensor) -> list[tf.Tensor]:
        fine, middle, _, deep = self.resnet.levels((pixels - _IMAGENET_MEAN) / _IMAGENET_DEVIATION)
        return [fine, middle, deep]

    def objective(self, batch: Tensors, noise: Tensors, step: tf.Tensor) -> Tensors:
        """The cross-entropy of the confidence with whether the box was on its object."""
        truths, weights = tf.cast(batch["boxes"], tf.float32), tf.convert_to_tensor(self.confidence_weights.value)

        def start(frame: tf.Tensor) -> Tensors:
            return self.start(frame, truths[:, 0]) | {"cues": tf.zeros_like(truths[:, 0, :, :3])}

        def advance(frame: tf.Tensor, packed: tf.Tensor) -> Tensors:
            outputs, cues = self._step(frame, packed, tf.stop_gradient(weights))
            return outputs | {"cues": by_object(cues, packed)}

        tracked = tf.nest.map_structure(tf.stop_gradient, whole_clip(start, advance, batch["frames"]))
        right = tf.cast(box_iou(tracked["boxes"], truths) > _RIGHT_FROM_IOU, tf.float32)
        costs = cross_entropy(tf.linalg.matvec(tracked["cues"], weights), right)
        given = tracked["presence"][:, 0]
        total = tf.reduce_sum(given * tf.reduce_mean(costs[:, 1:], axis=1), axis=-1)
        return {"loss": total / tf.maximum(tf.reduce_sum(given, axis=-1), 1)}


def _seen(
    pixels: tf.Tensor,
    shown: tf.Tensor,
    still: tf.Tensor,
    levels: list[tf.Tensor],
    projections: list[tf.Tensor],
    colours: tf.Tensor,
) -> _Seen:
    fine, middle, deep = map(_features.projected, levels, projections)
    bins = _colours.binned(pixels)
    foreground = _colours.foreground(bins, colours) * (1 - _STILL_COLOURS * still)
    kept = shown * (1 - _STILL_FEATURES * still)

    def emphasis(stride: int, background: float) -> tf.Tensor:
        return background + (1 - background) * tf.nn.max_pool2d(foreground[..., None], 3, stride, "SAME")

    planes = tf.concat([tf.transpose(middle, (0, 3, 1, 2)), _features.doubled(deep)], axis=1)
    spectra = _filter.spectra(planes * emphasis(2, _BACKGROUND_WEIGHT)[:, None, :, :, 0] * kept[:, None, ::2, ::2])
    lit = tf.cast(tf.math.reduce_variance(pixels[:, ::2, ::2], (1, 2)) > _BLANK_VARIANCE, tf.float32)
    return _Seen(
        spectra,
        fine * emphasis(1, _FINE_BACKGROUND_WEIGHT),
        bins,
        foreground,
        _bands.everywhere(pixels, foreground),
        shown,
        still,
        tf.reduce_max(lit, axis=-1),
    )


def _acquainted(
    state: State, match: _search.Match, spread: tf.Tensor, crowding: tf.Tensor, found: tf.Tensor, good: tf.Tensor
) -> State:
    """Updates what is usual for the object, and whether anything near could be taken for it."""
    settling = _SETTLING_RATE * good * tf.cast(state.entering | (state.good_views < 3), tf.float32)
    alike = tf.where(found, (match.runner_up / state.usual_response - _ALIKE_FROM) / 0.2, 0.0)
    return state._replace(
        usual_response=_mean(state.usual_response, match.response, _USUAL_RATE * tf.cast(found, tf.float32)),
        usual_distance=_mean(state.usual_distance, match.distance, _USUAL_RATE * good),
        spread=_mean(state.spread, spread, settling),
        bands=_mean(state.bands, match.bands, tf.maximum(_COLOUR_RATE * good, settling)),
        caution=tf.clip_by_value(tf.maximum(alike, 10 * crowding), 0.99 * state.caution, 1.0),
    )


def _log_growth(state: State, seen: _Seen, offset: tf.Tensor, spread: tf.Tensor, clarity: tf.Tensor) -> tf.Tensor:
    """The size follows the template where that fits, and the colours' spread where they are clear.

    The shape slowly returns to the first box's.
    """
    measured, likeness = _size.measured(seen.fine, offset, state.first_template, state.templates)
    by_template = tf.clip_by_value((likeness - 0.35) / 0.3, 0.0, 1.0)[:, None] * measured
    change = tf.clip_by_value(spread - state.spread, -0.2, 0.2)
    by_colours = _SPREAD_RATE * clarity[:, None] * (change - _size.stretch(change) / 2)
    return by_template + by_colours - _SHAPE_RATE * _size.stretch(tf.math.log(state.size / state.first_size))


def _centred(state: State, seen: _Seen, offset: tf.Tensor, good: tf.Tensor) -> tf.Tensor:
    """Draws the match to the middle of the object's colours: slowly, but fast away from an edge that cut it off."""
    pull = _colours.centroid(seen.foreground, offset) - offset
    inwards = tf.where(pull * state.cut_off < 0, tf.abs(state.cut_off), 0.0)
    return offset + good[:, None] * tf.maximum(_CUT_OFF_CENTRING_RATE * inwards, _CENTRING_RATE) * pull


def _moved(state: State, matched: tf.Tensor, found: tf.Tensor, good: tf.Tensor) -> State:
    """A found object goes to the `matched` centre, or most of the way if the view is poor. A lost one coasts."""
    predicted, was_lost = state.centre + state.velocity, state.lost_frames > 0
    error = tf.where(found[:, None], matched - predicted, 0.0) * tf.where((good > 0) | was_lost, 1.0, 0.8)[:, None]
    steady, first_rate = tf.where(was_lost, 0.0, good), 1 / (state.good_views + 1)
    velocity, course = (
        _mean(running, state.velocity + error, steady * tf.maximum(rate, first_rate))
        for running, rate in ((state.velocity, _VELOCITY_RATE), (state.course, _COURSE_RATE))
    )
    course *= tf.where(found, 1.0, 0.99)[:, None]
    velocity = tf.where(found[:, None], velocity, course)
    surprise = state.surprise + _SURPRISE_RATE * (tf.minimum(tf.abs(error) / state.size, 0.4) - state.surprise)
    return state._replace(
        centre=predicted + error,
        velocity=velocity,
        course=course,
        last_seen=_mean(state.last_seen, predicted + error, good),
        surprise=tf.where(found[:, None], surprise, tf.minimum(state.surprise + 0.005, 0.2)),
        look_at=predicted + error + velocity,
        lost_frames=tf.where(found, 0.0, state.lost_frames + 1),
    )


def _learned(
    state: State, seen: _Seen, offset: tf.Tensor, log_growth: tf.Tensor, good: tf.Tensor, renewed: tf.Tensor
) -> State:
    """Takes in the latest view where it is `good`, in place of all others where they are `renewed`.

    The filter takes one more step on all that are remembered.
    """
    count, good_views = len(_state.VIEW_LIFETIMES), state.good_views + good
    views = tf.concat([state.views, seen.spectra[:, None]], axis=1)
    offsets = tf.concat([state.view_offsets, offset[:, None]], axis=1)
    others = (1 - _FIRST_VIEW_WEIGHT - _LATEST_VIEW_WEIGHT) / count
    weights = tf.pad(_LATEST_VIEW_WEIGHT * good[:, None], [(0, 0), (count + 1, 0)])
    weights += np.array([_FIRST_VIEW_WEIGHT, *[others] * count, 0], np.float32)
    due = (good[:, None] > 0) & (good_views[:, None] % np.array(_state.VIEW_LIFETIMES, np.float32) == 0)
    entering = (good > 0) & state.entering
    kept = tf.where(tf.concat([entering[:, None], due], axis=1) | renewed[:, None], count + 1, tf.range(count + 1))
    return state._replace(
        good_views=good_views,
        filter=_filter.fitted(state.filter * (1 - _FILTER_DECAY), views, offsets, weights, steps=1),
        views=tf.gather(views, kept, batch_dims=1),
        view_offsets=tf.gather(offsets, kept, batch_dims=1),
        templates=_mean(state.templates, _size.templates(seen.fine, offset, log_growth), _TEMPLATE_RATE * good),
        colours=_mean(
            state.colours,
            _colours.histograms(seen.bins, seen.shown, seen.still, offset),
            tf.where(renewed, _LED_COLOUR_RATE, (_COLOUR_RATE + 0.15 * state.unsettled) * good),
        ),
    )


def _mean(running: tf.Tensor, latest: tf.Tensor, rate: tf.Tensor) -> tf.Tensor:
    """Moves each row of a running mean by its `rate` [N]."""
    return running + tf.reshape(rate, (-1, *[1] * (running.shape.rank - 1))) * (latest - running)


def _outputs(state: State, like: tf.Tensor) -> Tensors:
    boxes = _edges.trimmed(around(state.centre, state.size), state.unseen) * state.given[:, None]
    rows = {"boxes": boxes, "presence": state.presence, "state": _state.packed(state)}
    return {key: by_object(value, like) for key, value in rows.items()}
