"""The backbone's looks at each object: the first, a check of its box, a search, and one for what is half hidden."""

from typing import NamedTuple

import keras
import tensorflow as tf

from objectwise.metrics.boxes import box_iou
from objectwise.models.core.boxes import around, centres
from objectwise.models.tracking.objects import evenly_over_a_square, for_some, frame_size
from objectwise.models.tracking.pursuit import _motion, _patches, _view
from objectwise.models.tracking.pursuit._memory import Memory, Scene, move, moved, side
from objectwise.models.tracking.pursuit._patches import Sighting, View, ramp
from objectwise.models.tracking.pursuit._state import State

_FIRST_STIFFNESS, _LATER_STIFFNESS = 1.0, 2.0
_FIRST_WEIGHT = 0.9  # In placing a box. Weights that learn from their own boxes slowly take in the backdrop.
_CALIBRATION = 0.7  # The share of the first frame's error that later boxes are corrected by.
# Shares of the usual evidence: below which an object is out of sight, and from which it is clear, or back.
_UNSEEN_BELOW, _CLEAR_FROM, _BACK_FROM = 0.38, 0.62, 0.7
_SAME_COLOURS_FROM = 0.5  # Their overlap.
_MOST_GROWTH = 0.9  # The logarithm of that of either side, while an object is out of sight.
_RESTART_BELOW = 0.55  # The IoU of the filter's box with the corrected one.
_MOST_PULL = 0.8
_PULLING = (0.9, 0.4)  # The IoUs between which a sighting comes to draw the box to itself.
_MOST_CLUTTER = 0.55
_LEEWAY, _LEEWAY_IF_UNSURE = 0.4, 1.2  # How far from its box an object is readily found, in sizes.
_BRIEFLY = 24  # Frames.
_NEAR, _FAR = 9.0, 20.0  # The sides of wide views, in the object's.
_WORTH_A_LOOK = 0.2  # A score.


class Looks(NamedTuple):
    backbone: keras.Layer
    frame: tf.Tensor

    def first(self, videos: tf.Tensor, boxes: tf.Tensor, state: State) -> Memory:
        further = moved(boxes, tf.constant([[0.17, 0.17, 0.3, 0.3]]))
        views = [_patches.close_view(*self, videos, x) for x in (boxes, further)]
        # The wide view shows what else there is, and so what the object must not be taken for.
        views.append(_patches.wide_view(*self, videos, centres(boxes), _FAR * side(boxes)))
        weights = _patches.taught(0 * views[0].patches[:, 0], views, boxes, _FIRST_STIFFNESS)
        sighting = _patches.sighted(views[0], _patches.scores(views[0], weights), boxes)
        counts = ("age", "waited", "missed", "agreement", "crowd", "searches", "restarts")
        return Memory(
            **dict.fromkeys(counts, 0 * state.given),
            usual_evidence=0.8 * sighting.evidence,  # No later view fits as well as one that was learned.
            calibration=_CALIBRATION * move(sighting.box, boxes) * (1 - state.unsettled[:, None]),
            correction=0 * boxes,
            last_box=boxes,
            colours=sighting.colours,
            first_weights=weights,
            weights=weights,
        )

    def checked(self, memory: Memory, scene: Scene) -> Memory:
        """Looks about the box. If the object is there, the box is drawn to it, and otherwise it is missed."""
        box, is_unsure = moved(scene.box, memory.correction), scene.is_lost | (memory.missed > 0)
        view, sighting = self._sight(memory, scene, box, tf.where(is_unsure, _LEEWAY_IF_UNSURE, _LEEWAY))
        agreement, is_clear = box_iou(sighting.box, box), sighting.evidence > _CLEAR_FROM
        is_followed = ~is_unsure & (agreement > 0.15) & (sighting.evidence > _UNSEEN_BELOW)
        is_still_there = (memory.missed < _BRIEFLY) & (agreement > 0.4) & is_clear
        # Among look-alikes, one that is away from a filter in good health is another.
        is_elsewhere = _is_itself(memory, sighting) & (is_unsure | (memory.crowd < 0.5))
        is_seen = is_followed | is_still_there | is_elsewhere
        seen = tf.cast(is_seen, tf.float32)

        # There, the filter also knows better where one ends.
        clutter = ramp(sighting.clutter, 0.15, _MOST_CLUTTER)
        crowd = tf.maximum(tf.maximum(seen * clutter, scene.has_company), (1 - 0.2 * seen) * memory.crowd)
        clarity = ramp(sighting.evidence, _UNSEEN_BELOW, _CLEAR_FROM) * ramp(sighting.clutter, _MOST_CLUTTER, 0.1)
        pull = clarity * _MOST_PULL * ramp(agreement, *_PULLING)
        pull = seen * tf.where(is_followed | (is_still_there & ~scene.is_lost), pull, 1.0)
        growth = pull * (1 - crowd / 2)
        box = moved(box, tf.stack([pull, pull, growth, growth], axis=-1) * move(box, sighting.box))

        learns = tf.cast(is_seen & is_clear & (box_iou(box, sighting.box) > 0.5), tf.float32)
        learned = _patches.taught(memory.weights, [view], box, _LATER_STIFFNESS)
        return memory._replace(
            waited=0 * memory.waited,
            missed=(1 - seen) * tf.maximum(memory.missed, 1.0),
            agreement=agreement,
            crowd=crowd,
            searches=(1 - seen) * memory.searches,
            restarts=seen * tf.cast(scene.is_lost | (box_iou(box, scene.box) < _RESTART_BELOW), tf.float32),
            usual_evidence=memory.usual_evidence * (1 + 0.1 * learns * (sighting.evidence - 1)),
            correction=move(scene.box, box),
            last_box=tf.where(is_seen[:, None], box, memory.last_box),
            colours=memory.colours + 0.15 * learns[:, None] * (sighting.colours - memory.colours),
            weights=memory.weights + learns[:, None] * (learned - memory.weights),
        )

    def searched(self, memory: Memory, scene: Scene) -> Memory:
        """Takes a wide view, and then a close one of the likeliest place in it."""
        turn, last = memory.searches[:, None], memory.last_box
        # In turn: about its last place, much further about it, and somewhere on a round of the frame.
        middles = tf.where(turn % 3 == 2, evenly_over_a_square(turn // 3) * frame_size(self.frame), centres(last))
        view = _patches.wide_view(*self, scene.videos, middles, side(last) * tf.where(turn % 3 == 1, _FAR, _NEAR))
        near = _patches.nearness(view, centres(last), side(last) * (2 + memory.missed[:, None] / 5))
        prior = (0.6 + 0.4 * near) * _free(view, scene.rivals)
        centre, promise = _patches.likeliest_place(view, _scores(view, memory, _FIRST_WEIGHT), last[:, 2:], prior)

        def confirmed(memory: Memory, scene: Scene, box: tf.Tensor) -> Memory:
            _, sighting = self._sight(memory, scene, box, 0.8 + 0 * memory.age)
            is_back = _is_itself(memory, sighting)
            return memory._replace(
                missed=tf.where(is_back, 0.0, memory.missed),
                restarts=tf.cast(is_back, tf.float32),
                correction=tf.where(is_back[:, None], move(scene.box, sighting.box), memory.correction),
            )

        memory = memory._replace(searches=memory.searches + 1)
        return for_some(promise > _WORTH_A_LOOK, confirmed, memory, scene, around(centre, last[:, 2:]))

    def emerged(self, memory: Memory, scene: Scene, first: _motion.Backdrop) -> Memory:
        """Leads an object out from behind something that fills most of its first box, and that the filter stays on."""
        _, changed = _motion.compared(first, self.frame, scene.videos, first.centre)
        moves = _motion.stands_out(changed, _view.shown(self.frame, first.centre, first.size), least_own=0.15)
        return for_some(moves, self._led_by_motion, memory, scene, first, changed)

    def _led_by_motion(self, memory: Memory, scene: Scene, first: _motion.Backdrop, changed: tf.Tensor) -> Memory:
        view = _patches.close_view(*self, scene.videos, scene.box)
        cells = first.centre[..., None] + first.size[..., None] * _view.cell_centres(changed.shape[-1])
        gaps = (view.places[..., None] - cells[..., None, :]) / view.pitch[..., None, None]
        pooling = tf.nn.softmax(-tf.square(2 * gaps))
        moving = tf.cast(pooling[:, 1] @ tf.matmul(changed, pooling[:, 0], transpose_b=True) > 0.25, tf.float32)
        weights = _patches.untaught(memory.weights, view, 1 - moving, stiffness=0.3)
        scored, size = _patches.scores(view, weights), scene.box[:, 2:]
        box = around(_patches.likeliest_place(view, scored, size, _free(view, scene.rivals))[0], size)
        has_left = (_patches.sighted(view, scored, box).evidence > _WORTH_A_LOOK) & (box_iou(box, scene.box) < 0.6)
        weights = _patches.taught(weights, [view], box, _FIRST_STIFFNESS, moving)
        sighting = _patches.sighted(view, _patches.scores(view, weights), box)
        led = memory._replace(
            waited=0 * memory.waited,
            restarts=1 + 0 * memory.restarts,
            calibration=move(sighting.box, box),
            correction=move(scene.box, box),
            last_box=box,
            colours=sighting.colours,
            first_weights=weights,
            weights=weights,
        )
        return for_some(has_left, lambda _, new: new, memory, led)

    def _sight(self, memory: Memory, scene: Scene, box: tf.Tensor, leeway: tf.Tensor) -> tuple[View, Sighting]:
        """Finds the object about `box`, most readily within `leeway` [N] of its sizes."""
        view = _patches.close_view(*self, scene.videos, box)
        scored, size = _scores(view, memory, _FIRST_WEIGHT), box[:, 2:]
        prior = _patches.nearness(view, centres(box), leeway[:, None] * size) * _free(view, scene.rivals)
        box = around(_patches.likeliest_place(view, scored, size, prior)[0], size)
        sighting = _patches.sighted(view, scored * (1 - _theirs(view, box, scene.rivals)), box)
        as_lately = _patches.sighted(view, _scores(view, memory, 0.5), sighting.box).evidence
        evidence = tf.maximum(sighting.evidence, as_lately) / tf.clip_by_value(memory.usual_evidence, 0.3, 0.75)
        taken = tf.reduce_max(box_iou(sighting.box[:, None], scene.rivals), axis=1)
        return view, sighting._replace(
            box=moved(sighting.box, memory.calibration),
            evidence=evidence * tf.where(scene.is_lost | (memory.missed > 0), ramp(taken, 0.5, 0.2), 1.0),
            clutter=tf.maximum(sighting.clutter, taken),
        )


def _is_itself(memory: Memory, sighting: Sighting) -> tf.Tensor:
    """Whether it is clear, and has the object's colours, and a size that this could have now. A crowd asks for more."""
    overlap = tf.reduce_sum(tf.sqrt(sighting.colours * memory.colours), axis=-1)  # Bhattacharyya's.
    growth = tf.reduce_max(tf.abs(move(memory.last_box, sighting.box)[:, 2:]), axis=-1)
    return (
        (sighting.evidence > _BACK_FROM + 0.15 * memory.crowd)
        & (overlap > _SAME_COLOURS_FROM + 0.3 * memory.crowd)
        & (growth < _MOST_GROWTH * (1 - 0.6 * memory.crowd) + tf.minimum(memory.missed / 100, 0.2))
    )


def _scores(view: View, memory: Memory, first_weight: float) -> tf.Tensor:
    return _patches.scores(view, memory.weights + first_weight * (memory.first_weights - memory.weights))


def _free(view: View, rivals: tf.Tensor) -> tf.Tensor:
    """Is 0 in the middle of another track's box, and 1 away from all."""
    return 1 - tf.reduce_max(_depths(view, rivals, 0.35), axis=1)


def _theirs(view: View, boxes: tf.Tensor, rivals: tf.Tensor) -> tf.Tensor:
    """Is 1 for the patches in another track's box that lie deeper in it than in the object's."""
    own = _depths(view, boxes[:, None], 0.5)[:, 0]
    return tf.cast(tf.reduce_max(_depths(view, rivals, 0.5), axis=1) > tf.maximum(own, 0.4), tf.float32)


def _depths(view: View, boxes: tf.Tensor, deviation: float) -> tf.Tensor:
    """Returns a Gaussian on each of `boxes` [N,K,4], as [N,K,n,n]."""
    gaps = (view.places[:, None] - centres(boxes)[..., None]) / (deviation * boxes[..., 2:, None] + 1e-3)
    return _view.outer(_view.bump(gaps))
