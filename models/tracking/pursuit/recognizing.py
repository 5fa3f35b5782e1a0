"""When the backbone looks at each object, and what becomes of Pursuit's filter after that."""

import functools
from typing import Any

import keras
import tensorflow as tf

from objectwise.layers.arguments import stores_arguments
from objectwise.metrics.boxes import box_iou
from objectwise.models.core.backbone import DEFAULT_BACKBONE, shared_dinov2
from objectwise.models.core.base import Tensors
from objectwise.models.core.pretrained import Backbone, NotesBackbone
from objectwise.models.tracking.objects import as_rows, by_object, for_some, given_boxes, videos_of
from objectwise.models.tracking.pursuit import _memory, _motion, _patches, _state
from objectwise.models.tracking.pursuit._looks import Looks
from objectwise.models.tracking.pursuit._memory import Memory, Scene, moved
from objectwise.models.tracking.pursuit._state import State
from objectwise.models.tracking.pursuit.model import Pursuit

_DOUBTFUL_PACE, _CALM_PACE, _SLOWEST_PACE = 2, 14, 24  # Frames from one look to the next.
_CALMING = (0.45, 0.85)  # The agreements between which the pace goes from the first to the second.
_YOUNG, _STAYED_WITHIN = 12, 0.2  # Frames, and sizes: a box that has not moved by then may be on what hid its object.
_MISSED_CONFIDENCE = 0.4
_EVEN_DOUBT, _DOUBT_SCALE = 0.2, 0.04  # The doubt at which the confidence is a half, and the width of its fall.


@keras.saving.register_keras_serializable("objectwise")
@stores_arguments
class RecognizingPursuit(NotesBackbone, Pursuit):
    """Our own tracker: `Pursuit`, checked every few frames by DINOv2, which knows an object in another pose or size.

    The backbone corrects the box, says when the filter has slid off its object, and finds that again anywhere in the
    frame. It is fetched at its first use. Exports hold it. Runs and `.keras` files do not, and refuse another.
    `objectwise.exported.load("pursuit_recognizing")` is ready to use.

    Args:
        backbone: a DINOv2's name on the Hugging Face Hub, or a folder with its files.
        **kwargs: those of `Pursuit`, which also gives the other outputs.

    Returns:
        Also `confidence` [B,T,K]: the `presence`, but lower while the box may be on a look-alike.
    """

    def __init__(self, backbone: str = DEFAULT_BACKBONE, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.backbone = str(backbone)  # A path could not be stored.
        self.recognizer = Backbone(self.backbone, shared_dinov2)

    @property
    def state_sizes(self) -> tuple[int, ...]:  # type: ignore[override]
        return (sum(_state.SIZES), *_memory.sizes(_patches.DEPTHS * self.recognizer.layer.width))

    def start(self, frame: tf.Tensor, boxes: tf.Tensor) -> Tensors:
        (rows, given), videos = (as_rows(x) for x in given_boxes(boxes)), videos_of(boxes)
        state = self._first_state(frame, videos, rows, given)
        memory = Looks(self.recognizer.layer, frame).first(videos, rows, state)
        return self._outputs(state, memory, boxes) | {"boxes": by_object(rows * given, boxes)}

    def _step(self, frame: tf.Tensor, packed: tf.Tensor, weights: tf.Tensor) -> tuple[Tensors, tf.Tensor]:
        own, *others = tf.split(packed, self.state_sizes, axis=-1)
        state, cues = self._advance(frame, own, weights)
        memory = Memory(*(as_rows(x[..., 0] if x.shape[-1] == 1 else x) for x in others))
        missed = memory.missed + tf.sign(memory.missed)
        memory = memory._replace(age=memory.age + 1, waited=memory.waited + 1, missed=missed)
        looks, scene, given = Looks(self.recognizer.layer, frame), _memory.scene(state, memory, packed), state.given > 0

        first_view = _motion.Backdrop(state.backdrop, state.backdrop_centre, state.first_size)
        has_stayed = tf.norm((state.centre - first_view.centre) / state.size, axis=-1) < _STAYED_WITHIN
        may_emerge = given & has_stayed & (memory.age <= _YOUNG) & (memory.age % 2 == 0) & ~state.entering
        memory = for_some(may_emerge, looks.emerged, memory, scene, first_view)

        calm = (_CALM_PACE - _DOUBTFUL_PACE) * _patches.ramp(memory.agreement, *_CALMING)
        pace = _DOUBTFUL_PACE + tf.where(scene.is_lost | (missed > 0), missed / 4, calm)
        is_due = given & (memory.waited >= tf.minimum(pace, _SLOWEST_PACE))
        memory = for_some(is_due, looks.checked, memory, scene)
        memory = for_some(is_due & (memory.missed > 0), looks.searched, memory, scene)
        restart = functools.partial(self._restarted, frame)
        state, memory = for_some(memory.restarts > 0, restart, (state, memory), scene)
        state = state._replace(presence=state.presence * tf.where(memory.missed > 0, _MISSED_CONFIDENCE, 1.0))
        return self._outputs(state, memory, packed), cues

    def _restarted(self, frame: tf.Tensor, known: tuple[State, Memory], scene: Scene) -> tuple[State, Memory]:
        state, memory = known
        box = moved(scene.box, memory.correction)
        fresh = self._first_state(frame, scene.videos, box, state.given[:, None], may_enter=False)
        velocity = tf.where(box_iou(box, scene.box)[:, None] > 0.2, state.velocity, 0.0)
        fresh = fresh._replace(velocity=velocity, course=velocity, look_at=fresh.centre + velocity, pan=state.pan)
        return fresh, memory._replace(restarts=0 * memory.restarts, correction=0 * box)

    def _outputs(self, state: State, memory: Memory, like: tf.Tensor) -> Tensors:
        parts = [tf.reshape(x, (-1, size)) for x, size in zip(memory, self.state_sizes[1:], strict=True)]
        boxes = moved(_memory.filters_box(state), memory.correction) * state.given[:, None]
        confidence = tf.minimum(state.presence, tf.sigmoid((_EVEN_DOUBT - memory.doubt) / _DOUBT_SCALE))
        rows = {"boxes": boxes, "presence": state.presence, "confidence": confidence}
        rows["state"] = _state.packed(state, *parts)
        return {key: by_object(value, like) for key, value in rows.items()}
