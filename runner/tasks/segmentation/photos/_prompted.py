"""Answers a user's prompt in each picture. The last picture stays encoded, so a further prompt is quick."""

import functools
import hashlib
import weakref
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
import tensorflow as tf

from objectwise.data.errors import UserError
from objectwise.models.core.base import graph_function
from objectwise.models.segmentation.photos.encoded import Encoded
from objectwise.models.segmentation.photos.prompts import answers, examples
from objectwise.runner.prompts import Prompt
from objectwise.runner.tasks.segmentation.photos.inference import colour
from objectwise.runner.tasks.segmentation.results import SegmentationResult


class PromptedModel(Protocol):
    """A `PhotoModel` that also takes prompts."""

    patches: int
    likeness: float

    def encode(self, image: tf.Tensor, patches: tf.Tensor) -> Encoded: ...

    def get_weights(self) -> list[np.ndarray]: ...


_last = weakref.WeakKeyDictionary[PromptedModel, tuple[bytes, Encoded]]()


class Answerer:
    """Holds one prompt. Its examples lie in `their_picture`, or else in the only picture that it is asked about."""

    def __init__(self, prompt: Prompt, their_picture: np.ndarray | None) -> None:
        self._prompt, self._their_picture = prompt, their_picture
        self._examples: examples.Examples | None = None

    def __call__(self, model: PromptedModel, image: np.ndarray) -> SegmentationResult:
        prompt = self._prompt
        if prompt.like:
            return self._like(model, image)
        prompt.check(*image.shape[:2])
        picture = _encoded(model, image, model.patches)
        if prompt.boxes:
            return _result(image, _run(answers.in_boxes, picture, np.array(prompt.boxes, np.float32)))
        on_object = np.arange(len(points := prompt.points + prompt.not_points)) < len(prompt.points)
        return _result(image, _run(answers.at_points, picture, np.floor(points).astype(np.float32), on_object))

    def _like(self, model: PromptedModel, image: np.ndarray) -> SegmentationResult:
        if self._examples and self._their_picture is None:
            raise UserError("Examples are boxes in one picture, and there are several. Name theirs with like_in.")
        theirs = image if self._their_picture is None else self._their_picture
        self._prompt.check(*theirs.shape[:2])
        boxes, names = np.array(self._prompt.like, np.float32), tuple(dict.fromkeys(self._prompt.names))
        shares = answers.shares_of(tf.constant(boxes), tf.constant(theirs.shape[:2]))
        sizes = (shares[:, 2:] - shares[:, :2]) * theirs.shape[:2]

        def encoded(image: np.ndarray) -> Encoded:
            return _encoded(model, image, int(examples.patches_for(tf.constant(image.shape[:2]), sizes, model.patches)))

        if not self._examples:
            kinds = np.array([names.index(name) for name in self._prompt.names] or [0] * len(boxes), np.int32)
            self._examples = _run(examples.examples_in, encoded(theirs), shares, kinds)
        picture, own = encoded(image), boxes if np.array_equal(image, theirs) else boxes[:0]
        found = _run(answers.like, picture, self._examples, own, np.float32(model.likeness))
        result = _result(image, found, class_names=names, labels=names and [names[x] for x in found["kinds"].numpy()])
        if np.median(np.prod(sizes, axis=1)) * np.prod(picture.groups.shape) / image[..., 0].size < 1.5:
            result.warnings.append("The examples are too small for so large a picture. Cut it into parts.")
        return result


def _result(image: np.ndarray, found: dict[str, tf.Tensor], **fields: Any) -> SegmentationResult:
    arrays = (found[key].numpy() for key in ("segmentation", "scores", "vectors"))
    return SegmentationResult.from_labels(image, *arrays, **fields)


def _encoded(model: PromptedModel, image: np.ndarray, patches: int) -> Encoded:
    digest = hashlib.sha256(f"{image.shape} {patches}".encode())
    for array in (image, *model.get_weights()):  # The user may have trained the model since.
        digest.update(np.ascontiguousarray(array).data)
    if model not in _last or _last[model][0] != digest.digest():
        _last[model] = digest.digest(), _run(model.encode, colour(image), np.int32(patches))
    return _last[model][1]


def _run(function: Callable[..., Any], *arguments: Any) -> Any:
    """Traces a function once for pictures and prompts of all sizes."""

    def spec(value: tf.Tensor) -> tf.TensorSpec:
        fixed = value.shape[-1:] if value.shape.rank > 1 and value.dtype != tf.int32 else []
        return tf.TensorSpec([None] * (value.shape.rank - len(fixed)) + list(fixed), value.dtype)

    arguments = tf.nest.map_structure(tf.convert_to_tensor, arguments)
    return _traced(function, tf.nest.map_structure(spec, arguments))(*arguments)


@functools.lru_cache(maxsize=8)
def _traced(function: Callable[..., Any], specs: tuple) -> Callable[..., Any]:
    return graph_function(function, input_signature=specs)
