"""The backbone's looks at each object: the first, a check of its box, a search, and one for what is half hidden."""

from typing import NamedTuple

import keras
import tensorflow as tf

from objectwise.metrics.boxes import area, box_iou, overlap
from objectwise.models.core.boxes import around, centres
from objectwise.models.tracking.objects import evenly_over_a_square, for_some, frame_size
from objectwise.models.tracking.pursuit import _motion, _patches, _view, fitter
from objectwise.models.tracking.pursuit._memory import Memory, Scene, move, moved, side
from objectwise.models.tracking.pursuit._patches import Sighting, View, ramp
from objectwise.models.tracking.pursuit._state import State

_FIRST_STIFFNESS, _LATER_STIFFNESS = 1.0, 2.0
# A first box in a crowd is often half hidden. There, each of these goes to its second value, which trusts it less.
_FITTED_SHARE = (0.7, 1.0)  # Of a sighting's box. The rest is from the moments of the scores.
_FIRST_WEIGHT = (0.9, 0.6)  # In placing a box. Weights that learn from their own boxes slowly take in the backdrop.
_CALIBRATION = (0.8, 0.45)  # The share of the first frame's error that later boxes are corrected by.

_MOST_CALIBRATION = 0.25
# Shares of the usual evidence: below which an object is out of sight, and from which it is clear, or back.
_UNSEEN_BELOW, _CLEAR_FROM, _BACK_FROM = 0.38, 0.62, 0.7
_SAME_COLOURS_FROM = 0.5  # Their overlap.
_MOST_GROWTH = 0.9  # The logarithm of that of either side, while an object is out of sight.
_RESTART_BELOW = 0.55  # The IoU of the filter's box with the corrected one.
_MOST_PULL = 0.8
_PULLING = (1.0, 0.6)  # The IoUs between which a sighting comes to draw the box to itself.
_MOST_CLUTTER = 0.55
_MOST_COVERED = 0.7  # The share of a box that may lie in a better track's.
_LIKENESS_IN_COMPANY = 0.6  # Less is out of sight, where other tracks are near.
# A likeness below the first raises doubt. Between the next two, doubt comes to fade at that rate in each frame.
_DOUBTFUL_BELOW, _REASSURING, _FADING = 0.8, (0.85, 1.05), 0.04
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
        sighting = _sighted(views[0], _patches.scores(views[0], weights), boxes)
        counts = ("age", "waited", "missed", "agreement", "crowd", "searches", "restarts", "doubt")
        return Memory(
            **dict.fromkeys(counts, 0 * state.given),
            # No later view fits as well as one that was learned.
            **dict.fromkeys(("first_evidence", "usual_evidence"), 0.8 * sighting.evidence),
            likeness=1 + 0 * state.given,
            calibration=_calibration(sighting, boxes) * (1 - state.unsettled[:, None]),
            correction=0 * boxes,
            last_box=boxes,
            colours=sighting.colours,
            first_weights=weights,
            weights=weights,
        )

    def checked(self, memory: Memory, scene: Scene) -> Memory:
        """Looks about the box. If the object is there, the box is drawn to it, and otherwise it is missed."""
        box, is_unsure = moved(scene.box, memory.correction), scene.is_lost | (memory.missed > 0)
        view, sighting, likeness = self._sight(memory, scene, box, tf.where(is_unsure, _LEEWAY_IF_UNSURE, _LEEWAY))
        agreement, is_clear = box_iou(sighting.box, box), sighting.evidence > _CLEAR_FROM
        is_followed = ~is_unsure & (agreement > 0.15) & (sighting.evidence > _UNSEEN_BELOW)
        is_still_there = (memory.missed < _BRIEFLY) & (agreement > 0.4) & is_clear
        # Among look-alikes, one that is away from a filter in good health is another.
        is_elsewhere = _is_itself(memory, sighting) & (is_unsure | (memory.crowd < 0.5))
        is_seen = (is_followed | is_still_there | is_elsewhere) & (likeness > _LIKENESS_IN_COMPANY * scene.has_company)
        seen = tf.cast(is_seen, tf.float32)

        clutter = ramp(sighting.clutter, 0.15, _MOST_CLUTTER)
        crowd = tf.maximum(tf.maximum(seen * clutter, scene.has_company), (1 - 0.2 * seen) * memory.crowd)
        pull = ramp(sighting.evidence, _UNSEEN_BELOW, _CLEAR_FROM) * _MOST_PULL * ramp(agreement, *_PULLING)
        pull = seen * tf.where(is_followed | (is_still_there & ~scene.is_lost), pull, 1.0)
        box = moved(box, pull[:, None] * move(box, sighting.box))

        learns = tf.cast(is_seen & is_clear & (box_iou(box, sighting.box) > 0.5), tf.float32)
        learned = _patches.taught(memory.weights, [view], box, _LATER_STIFFNESS)
        return memory._replace(
            waited=0 * memory.waited,
            missed=(1 - seen) * tf.maximum(memory.missed, 1.0),
            agreement=agreement,
            crowd=crowd,
            likeness=memory.likeness + 0.4 * seen * (likeness - memory.likeness),
            doubt=tf.where(is_seen, _doubt(memory, sighting, likeness), memory.doubt),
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
        centre, promise = _patches.likeliest_place(
            view, _scores(view, memory, _by_crowd(_FIRST_WEIGHT, memory)), last[:, 2:], prior
        )

        def confirmed(memory: Memory, scene: Scene, box: tf.Tensor) -> Memory:
            _, sighting, likeness = self._sight(memory, scene, box, 0.8 + 0 * memory.age)
            is_back = _is_itself(memory, sighting) & (likeness > _LIKENESS_IN_COMPANY * memory.crowd)
            return memory._replace(
                doubt=tf.where(is_back, _doubt(memory, sighting, likeness), memory.doubt),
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
        sighting = _sighted(view, _patches.scores(view, weights), box)
        led = memory._replace(
            waited=0 * memory.waited,
            restarts=1 + 0 * memory.restarts,
            calibration=_calibration(sighting, box),
            correction=move(scene.box, box),
            last_box=box,
            colours=sighting.colours,
            first_weights=weights,
            weights=weights,
        )
        return for_some(has_left, lambda _, new: new, memory, led)

    def _sight(
        self, memory: Memory, scene: Scene, box: tf.Tensor, leeway: tf.Tensor
    ) -> tuple[View, Sighting, tf.Tensor]:
        """Finds the object about `box`, most readily within `leeway` [N] of its sizes.

        Its `evidence` is a share of what is usual lately. The likeness [N] is a share of the first frame's.
        """
        view = _patches.close_view(*self, scene.videos, box)
        scored, size = _scores(view, memory, _by_crowd(_FIRST_WEIGHT, memory)), box[:, 2:]
        prior = _patches.nearness(view, centres(box), leeway[:, None] * size) * _free(view, scene.betters)
        box = around(_patches.likeliest_place(view, scored, size, prior)[0], size)
        sighting = _sighted(view, scored, box, _by_crowd(_FITTED_SHARE, memory))
        as_lately = _patches.sighted(view, _scores(view, memory, 0.5), sighting.box).evidence
        evidence = tf.maximum(sighting.evidence, as_lately) / tf.clip_by_value(memory.usual_evidence, 0.3, 0.75)
        taken = tf.reduce_max(box_iou(sighting.box[:, None], scene.rivals), axis=1)
        # Of two tracks on one object, the worse has lost its own.
        covered = tf.reduce_max(overlap(sighting.box[:, None], scene.betters), axis=1) / area(sighting.box)
        is_own = tf.cast(covered < _MOST_COVERED, tf.float32)
        judged = sighting._replace(
            box=moved(sighting.box, _by_crowd(_CALIBRATION, memory) * memory.calibration),
            evidence=evidence * tf.where(scene.is_lost | (memory.missed > 0), ramp(taken, 0.5, 0.2), is_own),
            clutter=tf.maximum(sighting.clutter, taken),
        )
        return view, judged, sighting.evidence / tf.maximum(memory.first_evidence, 0.05)


def _sighted(view: View, scored: tf.Tensor, boxes: tf.Tensor, share: tf.Tensor = _FITTED_SHARE[0]) -> Sighting:
    rough, weights = _patches.sighted(view, scored, boxes), fitter.shipped()
    if view.patches.shape[-1] != len(weights["embedding"]):  # It knows only the default backbone.
        return rough
    box, _ = fitter.fitted(weights, view, scored, boxes, rough)
    return rough._replace(box=rough.box + share * (box - rough.box))


def _by_crowd(values: tuple[float, float], memory: Memory) -> tf.Tensor:
    return values[0] + (values[1] - values[0]) * memory.crowd[:, None]


def _calibration(sighting: Sighting, boxes: tf.Tensor) -> tf.Tensor:
    return tf.clip_by_value(move(sighting.box, boxes), -_MOST_CALIBRATION, _MOST_CALIBRATION)


def _doubt(memory: Memory, sighting: Sighting, likeness: tf.Tensor) -> tf.Tensor:
    """A look-alike beside the box may have taken it over. Only a good likeness to the first frame clears that."""
    left = memory.doubt * (1 - _FADING * ramp(likeness, *_REASSURING)) ** memory.waited
    return tf.maximum(left, sighting.clutter + 0.6 * tf.nn.relu(_DOUBTFUL_BELOW - likeness))


def _is_itself(memory: Memory, sighting: Sighting) -> tf.Tensor:
    """Whether it is clear, and has the object's colours, and a size that this could have now. A crowd asks for more."""
    shared = tf.reduce_sum(tf.sqrt(sighting.colours * memory.colours), axis=-1)  # Bhattacharyya's.
    growth = tf.reduce_max(tf.abs(move(memory.last_box, sighting.box)[:, 2:]), axis=-1)
    return (
        (sighting.evidence > _BACK_FROM + 0.15 * memory.crowd)
        & (shared > _SAME_COLOURS_FROM + 0.3 * memory.crowd)
        & (growth < _MOST_GROWTH * (1 - 0.6 * memory.crowd) + tf.minimum(memory.missed / 100, 0.2))
    )


def _scores(view: View, memory: Memory, first_weight: tf.Tensor | float) -> tf.Tensor:
    return _patches.scores(view, memory.weights + first_weight * (memory.first_weights - memory.weights))


def _free(view: View, rivals: tf.Tensor) -> tf.Tensor:
    """Is 0 in the middle of another track's box, and 1 away from all."""
    gaps = (view.places[:, None] - centres(rivals)[..., None]) / (0.35 * rivals[..., 2:, None] + 1e-3)
    return 1 - tf.reduce_max(_view.outer(_view.bump(gaps)), axis=1)
