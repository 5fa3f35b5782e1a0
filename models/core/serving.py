"""Serving signatures for models that take still images, and signatures that take encoded files."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from objectwise.models.core import _decoding, _lean
from objectwise.models.core.base import Endpoint, Tensors, graph_function

_LISTS = ("boxes", "scores", "vectors", "slots", "kinds")
_LUMA = (0.299, 0.587, 0.114)  # ITU-R 601, as in Pillow.


def image_endpoints(infer: Callable[[tf.Tensor], Tensors], shape: tuple[int, ...]) -> dict[str, Endpoint]:
    """Returns `serving_default` for pixels of this shape, and `from_bytes` for PNG or JPEG files of any size.

    A model that returns `masks` or `boxes` also gets the `lean_endpoints`.
    """
    background_slot = getattr(infer, "background_slot", None)
    traced = graph_function(infer, input_signature=[tf.TensorSpec((None, *shape), tf.uint8)])  # One graph for all.
    pixels = Endpoint(lambda image: traced(image), {"image": tf.zeros((1, *shape), tf.uint8)})
    lean = resizing_files(pixels, "image", background_slot)
    whole = lean._replace(function=lambda image_bytes: traced(_fitted(image_bytes, "image_bytes", shape)[0]))
    finds_objects = traced.get_concrete_function().structured_outputs.keys() & {"masks", "boxes"}
    return {"serving_default": pixels, "from_bytes": whole} | (lean_endpoints(lean) if finds_objects else {})


def lean_endpoints(lean: Endpoint) -> dict[str, Endpoint]:
    """Serves stills without the objects' vectors, which can be most of an answer, and with them."""
    with_vectors = graph_function(lean.function)  # One graph for both.

    def without_vectors(image_bytes: tf.Tensor) -> Tensors:
        return {key: value for key, value in with_vectors(image_bytes=image_bytes).items() if key != "vectors"}

    return {
        "objects_from_bytes": lean._replace(function=without_vectors),
        "vectors_from_bytes": lean._replace(function=with_vectors),
    }


def instance_endpoints(find: Callable[[tf.Tensor], Tensors]) -> dict[str, Endpoint]:
    """Returns the signatures of a model that finds any number of objects in one picture of any size."""
    traced = graph_function(find, input_signature=[tf.TensorSpec((None, None, None), tf.uint8)])  # One graph for all.

    def of_pixels(image: tf.Tensor) -> Tensors:
        channels = tf.shape(image)[3]
        with tf.control_dependencies([tf.Assert((channels == 1) | (channels == 3), ["image: needs 1 or 3 channels."])]):
            found = padded_batch(traced, lambda index: image[index], tf.shape(image)[0])
        return {key: value for key, value in found.items() if key != "vectors"}

    def of_files(image_bytes: tf.Tensor) -> Tensors:
        return padded_batch(
            graph_function(lambda picture: _lean.of_instances(traced(picture))),
            lambda index: _decoding.decode(image_bytes[index], "image_bytes", index),
            tf.size(image_bytes),
        )

    pixels = Endpoint(of_pixels, {"image": tf.zeros((1, 64, 64, 3), tf.uint8)}, {"image": (None,) * 4})
    whole = _taking_files(lambda image_bytes: of_pixels(files_of_one_size(image_bytes, "image_bytes")), pixels, "image")
    return {"serving_default": pixels, "from_bytes": whole} | lean_endpoints(_taking_files(of_files, pixels, "image"))


def padded_batch(find: Any, picture_at: Callable[[tf.Tensor], tf.Tensor], count: tf.Tensor) -> Tensors:
    """Applies a traced function to each picture in turn, and pads its lists of objects with 0 to the longest."""
    one = find.get_concrete_function(tf.TensorSpec((None, None, None), tf.uint8))
    return padded_rows(lambda index: one(picture_at(index)), count, one.structured_outputs)


def padded_rows(row_at: Callable[[tf.Tensor], Tensors], count: tf.Tensor, like: Tensors) -> Tensors:
    """Stacks rows that are `like` some outputs. Lists of objects whose length is free are padded with 0."""
    lists = {key: x for key, x in like.items() if key in _LISTS and x.shape[0] is None}
    specs = {key: tf.TensorSpec(x.shape, x.dtype) for key, x in like.items()}
    specs |= {key: tf.RaggedTensorSpec(x.shape, x.dtype, ragged_rank=0) for key, x in lists.items()}
    found = tf.map_fn(row_at, tf.range(count), fn_output_signature=specs, parallel_iterations=1)
    return {key: value.to_tensor() if key in lists else value for key, value in found.items()}


def files_of_one_size(files: tf.Tensor, key: str) -> tf.Tensor:
    """Returns the files as RGB [B,H,W,3], at the size that they must share."""
    first = _decoding.decode(files[0], key, tf.constant(0))

    def checked(index: tf.Tensor) -> tf.Tensor:
        rgb = tf.cond(index == 0, lambda: first, lambda: _decoding.decode(files[index], key, index))
        sizes = f"{key}[{{}}]: is {{}}x{{}}, but {key}[0] is {{}}x{{}}."
        fault = tf.strings.format(
            f"{sizes} Send files of one size, or any mix to objects_from_bytes.",
            (index, tf.shape(rgb)[1], tf.shape(rgb)[0], tf.shape(first)[1], tf.shape(first)[0]),
        )
        with tf.control_dependencies([tf.Assert(tf.reduce_all(tf.shape(rgb) == tf.shape(first)), [fault])]):
            return tf.identity(rgb)

    return _for_each(checked, files, tf.TensorSpec((None, None, 3), tf.uint8))


def resizing_files(endpoint: Endpoint, key: str, background_slot: int | None = None) -> Endpoint:
    """Returns the lean form of an endpoint whose input `key` has a fixed size. It takes files as `KEY_bytes`."""
    shape = tuple(endpoint.example[key].shape[1:])

    def serve(**inputs: tf.Tensor) -> Tensors:
        pixels, sizes = _fitted(inputs.pop(f"{key}_bytes"), f"{key}_bytes", shape)
        return _lean.at_sizes(endpoint.function(**inputs, **{key: pixels}), shape, sizes, background_slot)

    return _taking_files(serve, endpoint, key)


def any_size_files(endpoint: Endpoint, key: str, background_slot: int | None = None) -> Endpoint:
    """Returns the lean form of an endpoint whose input `key` is RGB of any size. Each file is run by itself."""
    free = {name: (None, *x.shape[1:]) for name, x in endpoint.example.items()} | dict(endpoint.free_shapes)
    specs = {name: tf.TensorSpec(free[name][1:], x.dtype) for name, x in endpoint.example.items()}

    @graph_function(input_signature=[specs])
    def run_one(row: Tensors) -> Tensors:
        outputs = endpoint.function(**{name: value[None] for name, value in row.items()})
        return {name: value[0] for name, value in _lean.at_own_size(outputs, background_slot).items()}

    def serve(**inputs: tf.Tensor) -> Tensors:
        files = inputs.pop(f"{key}_bytes")

        def run_file(index: tf.Tensor) -> Tensors:
            row = {name: value[index] for name, value in inputs.items()}
            return run_one(row | {key: _decoding.decode(files[index], f"{key}_bytes", index)})

        results = run_one.get_concrete_function().structured_outputs
        return padded_rows(run_file, tf.size(files), results)

    return _taking_files(serve, endpoint, key)


def _taking_files(function: Callable[..., Tensors], endpoint: Endpoint, key: str) -> Endpoint:
    example = {name: value for name, value in endpoint.example.items() if name != key}
    free = {name: shape for name, shape in endpoint.free_shapes.items() if name != key}
    return Endpoint(function, example | {f"{key}_bytes": tf.io.encode_png(endpoint.example[key])}, free)


def _for_each(function: Callable[[tf.Tensor], Any], files: tf.Tensor, specs: Any) -> Any:
    """One file at a time, so that only one is held at its full size."""
    return tf.map_fn(function, tf.range(tf.size(files)), fn_output_signature=specs, parallel_iterations=1)


def _fitted(files: tf.Tensor, key: str, shape: tuple[int, ...]) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the files as pixels [B,*shape], and their own heights and widths [B,2]."""

    def fit_file(index: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        rgb = _decoding.decode(files[index], key, index)
        return _fit(rgb, shape), tf.shape(rgb)[:2]

    return _for_each(fit_file, files, (tf.TensorSpec(shape, tf.uint8), tf.TensorSpec([2], tf.int32)))


def _fit(rgb: tf.Tensor, shape: tuple[int, ...]) -> tf.Tensor:
    """The graph's counterpart of `resizing.fit`."""
    resized = tf.image.resize(rgb, shape[:2], "area")
    image = resized if shape[2] == 3 else tf.reduce_sum(resized * _LUMA, axis=-1, keepdims=True)
    return tf.ensure_shape(tf.saturate_cast(tf.round(image), tf.uint8), shape)
