"""Serves the prompts."""

from collections.abc import Callable

import tensorflow as tf

from objectwise.models.core import serving
from objectwise.models.core.base import Endpoint, Tensors, graph_function
from objectwise.models.segmentation.photos.encoded import Encoded
from objectwise.models.segmentation.photos.prompts import answers, examples


def endpoints(encode: Callable[..., Encoded], patches: int, width: int, likeness: float) -> dict[str, Endpoint]:
    """`encode` takes a picture and a number of patches, and gives vectors of some `width`."""
    specs = [tf.TensorSpec((None, None, 3), tf.uint8), tf.TensorSpec((), tf.int32)]
    encode = graph_function(encode, input_signature=specs)  # One graph for all.

    def state_of(image: tf.Tensor) -> Tensors:
        return {"state": encode(image, patches).pack()}

    def at_points(state: tf.Tensor, points: tf.Tensor, on_object: tf.Tensor) -> Tensors:
        return answers.at_points(Encoded.unpack(state, width), points, on_object)

    def in_boxes(state: tf.Tensor, boxes: tf.Tensor) -> Tensors:
        return answers.in_boxes(Encoded.unpack(state, width), boxes)

    def like(image: tf.Tensor, boxes: tf.Tensor, kinds: tf.Tensor) -> Tensors:
        size, (names, numbers) = tf.shape(image)[:2], tf.unique(kinds)
        shares = answers.shares_of(boxes, size)
        sizes = (shares[:, 2:] - shares[:, :2]) * tf.cast(size, tf.float32)
        picture = encode(image, examples.patches_for(size, sizes, patches))
        found = answers.like(picture, examples.examples_in(picture, shares, numbers), boxes, likeness)
        return found | {"kinds": tf.gather(names, found["kinds"])}

    image, box = {"image": tf.zeros((1, 28, 42, 3), tf.uint8)}, {"boxes": tf.constant([[[0.0, 0, 14, 14]]])}
    state = {"state": state_of(image["image"][0])["state"][None]}
    click = {"points": tf.ones((1, 1, 2)), "on_object": tf.ones((1, 1), tf.bool)}
    served: dict[str, tuple[Callable[..., Tensors], Tensors]] = {
        "encode": (state_of, image),
        "at_points": (at_points, state | click),
        "in_boxes": (in_boxes, state | box),
        "like": (like, image | box | {"kinds": tf.zeros((1, 1), tf.int32)}),
    }
    return {name: _for_each(*parts) for name, parts in served.items()}


def _for_each(function: Callable[..., Tensors], example: Tensors) -> Endpoint:
    """Applies a function to each row of a batch, and pads the lists that it gives with 0."""
    free = {key: (None, None, *[None] * (key == "image"), *x.shape[2:][-1:]) for key, x in example.items()}
    one = graph_function(function).get_concrete_function(
        **{key: tf.TensorSpec(free[key][1:], x.dtype) for key, x in example.items()}
    )
    outputs = {key: x for key, x in one.structured_outputs.items() if key != "vectors"}

    def serve(**batch: tf.Tensor) -> Tensors:
        def row_at(index: tf.Tensor) -> Tensors:
            answer = one(**{key: x[index] for key, x in batch.items()})
            return {key: answer[key] for key in outputs}

        return serving.padded_rows(row_at, tf.shape(next(iter(batch.values())))[0], outputs)

    return Endpoint(serve, example, free)
