"""What every tracker offers: `start` and `step` for streams, and whole clips and serving through those."""

import abc
from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from objectwise.models.core import serving
from objectwise.models.core.base import Endpoint, Model, Tensors, graph_function
from objectwise.models.core.streams import whole_clip


class TrackingModel(Model):
    """Follows objects from their first boxes, through video of any size.

    It takes `{"frames": [B,T,H,W,3], "boxes": [B,K,4]}`, with the first frame's boxes as x, y, width and height in
    pixels. A box of no size is no object. Training takes every frame's `boxes` [B,T,K,4], which are 0 where an object
    is absent. A subclass owes `start`, `step` and `state_sizes`.
    """

    input_key = "frames"
    state_sizes: tuple[int, ...]  # Of the parts that lie side by side in an object's `state`.
    searches = False  # Whether it looks for a lost object in the whole frame, so that no track need end.
    lookahead = 0  # If not 0, the outputs also have `future_boxes`, for so many frames on.

    @property
    def most_objects(self) -> int | None:
        """How many objects it can follow at once, if there is a limit."""
        return None

    @abc.abstractmethod
    def start(self, frame: tf.Tensor, boxes: tf.Tensor) -> Tensors:
        """Returns `boxes`, `presence` and a `state` [B,K,S] for a first frame [B,H,W,3]. States join along K."""

    @abc.abstractmethod
    def step(self, frame: tf.Tensor, state: tf.Tensor) -> Tensors:
        """Returns the same for the next frame. A black one gives the model's prediction."""

    def call(self, inputs: Tensors) -> Tensors:
        if not (
            isinstance(inputs, Mapping) and inputs.keys() >= {"frames", "boxes"} and inputs["frames"].shape[4:] == [3]
        ):
            raise ValueError('A tracker takes {"frames": [B,T,H,W,3], "boxes": [B,K,4]}.')
        boxes = inputs["boxes"][:, 0] if inputs["boxes"].shape.rank == 4 else inputs["boxes"]
        return whole_clip(lambda frame: self.start(frame, boxes), self.step, inputs["frames"])

    def streams(self) -> tuple[Any, Any]:
        """Returns `start` and `step` as graphs that are traced once, for any frame size and any number of objects."""
        frame = tf.TensorSpec((None, None, None, 3), tf.uint8)
        start, step = (
            graph_function(function, input_signature=[frame, tf.TensorSpec((None, None, size))])
            for function, size in ((self.start, 4), (self.step, sum(self.state_sizes)))
        )
        return start, step

    def endpoints(self) -> dict[str, Endpoint]:
        (start, step), blank = self.streams(), tf.zeros((1, 48, 64, 3), tf.uint8)
        first = tf.constant([[[8.0, 8, 12, 24], [36, 12, 16, 16]]])
        free = {"frame": (None, None, None, 3), "boxes": (None, None, 4), "state": (None, None, sum(self.state_sizes))}
        served = {
            "serving_default": Endpoint(
                lambda frames, boxes: whole_clip(lambda frame: start(frame, boxes), step, frames),
                {"frames": tf.stack([blank, blank], axis=1), "boxes": first},
                {"frames": (None, *free["frame"]), "boxes": free["boxes"]},
            ),
            "start": Endpoint(start, {"frame": blank, "boxes": first}, {key: free[key] for key in ("frame", "boxes")}),
            "step": Endpoint(
                step,
                {"frame": blank, "state": start(blank, first)["state"]},
                {key: free[key] for key in ("frame", "state")},
            ),
        }
        return served | {f"{x}_from_bytes": serving.any_size_files(served[x], "frame") for x in ("start", "step")}
