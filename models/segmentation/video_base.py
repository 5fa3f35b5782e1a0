"""What models that split video into slots share: they take one frame at a time, and carry a state."""

import abc
from typing import Any

import tensorflow as tf

from objectwise.layers.common import Shape, check_axes
from objectwise.models.core import streams
from objectwise.models.core.base import Endpoint, Model, Tensors

_KERAS_ARGUMENTS = ("name", "trainable", "dtype", "seed")


class VideoSegmentationModel(Model):
    """Splits clips [B,T,H,W,C], uint8 or floats in [0, 1], into K slots that last from frame to frame.

    A subclass gives `start` and `step`, and the objective that `Model` asks for.

    Returns:
        What `SegmentationModel` does, with T after B.
    """

    input_key = "frames"

    def build(self, frames_shape: Shape) -> None:
        check_axes(self, frames_shape, "batch", "time", "height", "width", "channels")
        if None in frames_shape[2:]:
            raise ValueError(f"{type(self).__name__} needs a known height, width and channels, not {frames_shape}.")
        self.image_shape = tuple(frames_shape[2:])

    @abc.abstractmethod
    def start(self, frame: tf.Tensor) -> Tensors:
        """Returns the outputs for a first frame [B,H,W,C], and the float32 `state` that `step` takes."""

    @abc.abstractmethod
    def step(self, frame: tf.Tensor, state: tf.Tensor) -> Tensors:
        """Returns the outputs for the next frame, with the next `state`."""

    def call(self, frames: tf.Tensor) -> Tensors:
        return streams.whole_clip(self.start, self.step, frames)

    def endpoints(self) -> dict[str, Endpoint]:
        return streams.endpoints(self)


class SequenceOfStills(VideoSegmentationModel):
    """Runs on the weights of `still`, a `SegmentationModel` of the class `kind`, whose arguments it takes."""

    def __init__(self, kind: Any, **kwargs: Any) -> None:
        super().__init__(**{name: kwargs.pop(name) for name in _KERAS_ARGUMENTS if name in kwargs})
        self.still = kind(**kwargs, dtype=self.dtype_policy, name="still")
        self.num_slots, self.background_slot = self.still.num_slots, self.still.background_slot
        if self.still.min_slots:
            raise ValueError("min_slots must be 0: a slot that the first frame leaves empty may be needed later.")

    def build(self, frames_shape: Shape) -> None:
        super().build(frames_shape)
        self.still.build((None, *self.image_shape))

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | own_arguments(self.still)


def own_arguments(model: Model) -> dict[str, Any]:
    return {name: value for name, value in model.get_config().items() if name not in _KERAS_ARGUMENTS}
