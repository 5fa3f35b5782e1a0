"""Cuts a model's outputs down to what a client can afford, in the pixels of the image that it sent."""

import tensorflow as tf

from objectwise.models.core.base import Tensors, graph_function

_KEPT = ("state", "identities", "classes")
_LABELS = "labels_png_bytes"  # TF Serving writes a string as base64 only if its name ends in `_bytes`.
_PICTURES = ("segmentation", "masks", "reconstruction")


def at_sizes(outputs: Tensors, shape: tuple[int, ...], sizes: tf.Tensor, background_slot: int | None) -> Tensors:
    """For a model that saw images of `shape`, which were resized from heights and widths `sizes` [B,2]."""
    kept = {key: outputs[key] for key in _KEPT if key in outputs}
    if "masks" in outputs:
        slot, slots = tf.constant(-1 if background_slot is None else background_slot), outputs["masks"].shape[1]
        specs = (tf.TensorSpec((), tf.string), tf.TensorSpec((None, 4)), tf.TensorSpec((None,)))
        labels, boxes, scores = tf.map_fn(
            lambda one: _labelled(*one, slot), (outputs["masks"], sizes), fn_output_signature=specs
        )
        boxes, scores = tf.ensure_shape(boxes, (None, slots, 4)), tf.ensure_shape(scores, (None, slots))
        return kept | _objects(boxes, scores, outputs["slots"]) | {_LABELS: labels}
    if "boxes" in outputs:
        scales = tf.cast(sizes[:, None, ::-1], tf.float32) / shape[1::-1]
        return kept | _objects(outputs["boxes"] * tf.tile(scales, (1, 1, 2)), outputs["presence"], outputs["what"])
    return {key: value for key, value in outputs.items() if key not in _PICTURES}


def at_own_size(outputs: Tensors, background_slot: int | None) -> Tensors:
    """For a model that takes any size. With a `segmentation`, it must give `boxes`, `scores` and `slots`."""
    if "segmentation" not in outputs:
        return outputs
    slots = tf.range(tf.shape(outputs["scores"])[1])
    is_object = tf.cast(slots != (-1 if background_slot is None else background_slot), tf.float32)
    numbers = outputs["segmentation"][..., None]
    labels = tf.cond(
        tf.reduce_max(numbers) < tf.uint8.max,
        lambda: tf.io.encode_png(tf.cast(numbers, tf.uint8)),
        lambda: tf.io.encode_png(tf.cast(numbers, tf.uint16)),
    )
    found = _objects(outputs["boxes"] * is_object[:, None], outputs["scores"] * is_object, outputs["slots"])
    return {key: outputs[key] for key in _KEPT if key in outputs} | found | {_LABELS: labels}


def of_instances(found: Tensors) -> Tensors:
    """For one picture of a model that finds any number of objects. The labels have 16 bits."""
    fault = "The picture has more than 65,535 objects, which a PNG cannot number. Send it to from_bytes."
    with tf.control_dependencies([tf.Assert(found["count"] <= tf.uint16.max, [fault])]):
        labels = tf.io.encode_png(tf.cast(found["segmentation"][..., None], tf.uint16))
    return {key: value for key, value in found.items() if key != "segmentation"} | {_LABELS: labels}


def _objects(boxes: tf.Tensor, scores: tf.Tensor, vectors: tf.Tensor) -> Tensors:
    is_object = (boxes[..., 2] > 0) | (scores > 0)
    count = tf.reduce_sum(tf.cast(is_object, tf.int32), axis=1)
    return {"boxes": boxes, "scores": scores, "count": count, "vectors": tf.where(is_object[..., None], vectors, 0)}


@graph_function(
    input_signature=[tf.TensorSpec((None, None, None)), tf.TensorSpec([2], tf.int32), tf.TensorSpec((), tf.int32)]
)
def _labelled(masks: tf.Tensor, size: tf.Tensor, background: tf.Tensor) -> tuple[tf.Tensor, ...]:
    """Returns one image's PNG, boxes and scores. A `background` below 0 is the slot with most of the border."""
    slots, labels = tf.range(tf.shape(masks)[0]), _strongest(masks, size)
    border = tf.concat([labels[0], labels[-1], labels[:, 0], labels[:, -1]], axis=0)
    on_border = tf.reduce_sum(tf.cast(slots[:, None] == tf.cast(border, tf.int32), tf.int32), axis=1)
    background = tf.where(background < 0, tf.argmax(on_border, output_type=tf.int32), background)
    boxes = tf.map_fn(lambda slot: _box(labels == tf.cast(slot, tf.uint8)), slots, parallel_iterations=1)
    is_object = tf.cast((slots != background) & (boxes[:, 2] > 0), tf.float32)
    won = tf.cast(tf.argmax(masks, output_type=tf.int32) == slots[:, None, None], tf.float32)
    scores = tf.math.divide_no_nan(tf.reduce_sum(masks * won, axis=(1, 2)), tf.reduce_sum(won, axis=(1, 2)))
    return tf.io.encode_png(labels[..., None]), tf.cast(boxes, tf.float32) * is_object[:, None], scores * is_object


def _strongest(masks: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    """The graph's counterpart of `resizing.strongest_mask`, which also takes one mask at a time to save memory."""

    def compare(slot: tf.Tensor, labels: tf.Tensor, highest: tf.Tensor) -> tuple[tf.Tensor, ...]:
        resized = tf.image.resize(masks[slot, ..., None], size, antialias=True)[..., 0]
        return slot + 1, tf.where(resized > highest, tf.cast(slot, tf.uint8), labels), tf.maximum(resized, highest)

    start = (tf.constant(0), tf.zeros(size, tf.uint8), tf.fill(size, -1.0))
    return tf.while_loop(lambda slot, *_: slot < tf.shape(masks)[0], compare, start, parallel_iterations=1)[1]


def _box(mask: tf.Tensor) -> tf.Tensor:
    spans = []
    for axis in (0, 1):
        filled = tf.cast(tf.reduce_any(mask, axis), tf.int32)
        first, after = (tf.argmax(line, output_type=tf.int32) for line in (filled, filled[::-1]))
        spans.append((first, (tf.size(filled) - after - first) * tf.reduce_max(filled)))
    (x, width), (y, height) = spans
    return tf.stack([x, y, width, height])
