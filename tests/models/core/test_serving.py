"""The signatures that take files give what `predict` gives."""

import io

import imagecodecs
import numpy as np
import pytest
import tensorflow as tf
from helpers import scenes
from PIL import ExifTags, Image, ImageOps

import objectwise
from objectwise.data.readers import images
from objectwise.models.core import _decoding, serving
from objectwise.models.core.base import Endpoint

NOISE = np.random.default_rng(0).integers(256, size=(24, 40, 3), dtype=np.uint8)


def encoded(pixels, kind="PNG", **options):
    Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels).save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def opened(file):
    return np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(file))))


def call(endpoint, **inputs):
    outputs = tf.function(endpoint.function, autograph=False)(**{key: tf.constant(x) for key, x in inputs.items()})
    return {key: value.numpy() for key, value in outputs.items()}


@pytest.mark.parametrize(("kind", "order"), [("PNG", ">"), ("JPEG", ">"), ("JPEG", "<")])
def test_files_are_turned_as_their_exif_says(kind, order):
    for orientation in range(10):
        exif = Image.Exif()
        exif.endian, exif[ExifTags.Base.Make], exif[ExifTags.Base.Orientation] = order, "camera", orientation
        file = encoded(NOISE, kind, exif=exif, subsampling=0)
        np.testing.assert_allclose(_decoding.decode(file, "image_bytes", 0), opened(file), atol=2)


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_a_png_of_16_bits_is_scaled_as_predict_scales_it(channels, tmp_path):
    rng = np.random.default_rng(channels)
    pictures = [rng.integers(top, size=(40, 60, channels), dtype=np.uint16) for top in (1, 200, 900, 3264, 9000, 65536)]
    hot, spot, scattered = (pictures[3].copy() for _ in range(3))
    hot[5, 5, 0], spot[5:7, 5:7, 0], scattered[::4, ::4, 0] = 65535, 65535, 65535
    for pixels in (*pictures, hot, spot, scattered, hot[:1], hot[5:6, 5:6]):
        (tmp_path / "a.png").write_bytes(file := imagecodecs.png_encode(pixels.copy()))
        expected = np.broadcast_to(images.read_image(tmp_path / "a.png"), (*pixels.shape[:2], 3))
        np.testing.assert_array_equal(_decoding.decode(file, "image_bytes", 0), expected)


def test_a_camera_of_12_bits_is_bright_even_with_a_hot_pixel():
    pixels = np.full((40, 60, 1), 3264, np.uint16)
    pixels[0, 0] = 65535
    assert _decoding.decode(encoded(pixels), "image_bytes", 0)[1, 1].numpy().tolist() == [203] * 3


def test_files_that_must_share_a_size_are_named_with_their_sizes():
    files = tf.constant([encoded(NOISE), encoded(NOISE[::-1]), encoded(NOISE[:7])])
    decode = tf.function(lambda files: serving.files_of_one_size(files, "image_bytes"), autograph=False)
    np.testing.assert_array_equal(decode(files[:2]), [NOISE, NOISE[::-1]])
    with pytest.raises(
        tf.errors.InvalidArgumentError, match=r"image_bytes\[2\]: is 40x7, but image_bytes\[0\] is 40x24"
    ):
        decode(files)


def test_the_file_that_cannot_be_decoded_is_named():
    png, jpeg = encoded(NOISE), encoded(NOISE, "JPEG")
    endpoints = serving.image_endpoints(lambda image: {"same": image}, (24, 40, 3))
    serve = tf.function(endpoints["from_bytes"].function, autograph=False)
    assert "objects_from_bytes" not in endpoints
    for broken in (b"", b"text", png[:20], png[:400], png[:300] + bytes(50) + png[350:], jpeg[:10], jpeg[:900]):
        with pytest.raises(tf.errors.InvalidArgumentError, match=r"image_bytes\[2\]: cannot be decoded"):
            serve(tf.constant([png, jpeg, broken]))


@pytest.mark.parametrize("name", ["rc_shapes", pytest.param("air_multi_mnist", marks=pytest.mark.slow)])
def test_the_lean_signature_gives_what_python_does_in_each_files_own_pixels(name):
    model = objectwise.load(name, **({"restarts": 1} if name == "rc_shapes" else {}))
    side = model.keras_model.image_shape[0]
    pictures = [np.pad(x["image"], ((0, side - 28), (0, side - 28), (0, 0))) for x in scenes("shapes", 2)]
    pictures = [x.repeat(rows, 0).repeat(3, 1) for x, rows in zip(pictures, (2, 5), strict=True)]
    served = call(model.keras_model.endpoints()["vectors_from_bytes"], image_bytes=list(map(encoded, pictures)))
    for index, result in enumerate(model(pictures)):
        there = served["boxes"][index, :, 2] > 0
        assert served["count"][index] == result.count > 0
        np.testing.assert_allclose(served["boxes"][index, there], result.boxes, atol=1)
        np.testing.assert_allclose(served["scores"][index, there], [x.score for x in result.objects], atol=1e-3)
        np.testing.assert_allclose(served["vectors"][index, there], [x.vector for x in result.objects], atol=1e-3)
        assert not served["vectors"][index, ~there].any()
        if name == "rc_shapes":
            assert np.mean(opened(served["labels_png_bytes"][index]) == result.segmentation) > 0.995


@pytest.mark.slow
def test_a_stream_takes_encoded_frames():
    model = objectwise.load("nem_flying_shapes", restarts=1)
    frames = scenes(model.config.dataset, 1)[0]["frames"][:2].repeat(2, 1).repeat(3, 2)
    endpoints, expected = model.keras_model.endpoints(), list(model.track(frames))[1]
    first = call(endpoints["start_from_bytes"], frame_bytes=[encoded(frames[0])])
    second = call(endpoints["step_from_bytes"], frame_bytes=[encoded(frames[1])], state=first["state"])
    assert np.mean(opened(second["labels_png_bytes"][0]) == expected.segmentation) > 0.995
    slots = [x.identity for x in expected.objects]
    np.testing.assert_allclose(second["vectors"][0, slots], [x.vector for x in expected.objects], atol=1e-3)


def test_a_model_of_any_size_takes_files_of_several_sizes_with_their_own_rows():
    def step(frame, state):
        return {"state": state + tf.cast(tf.shape(frame)[1], tf.float32)}

    example = {"frame": tf.zeros((1, 4, 4, 3), tf.uint8), "state": tf.zeros((1, 1))}
    endpoint = Endpoint(step, example, {"frame": (None, None, None, 3), "state": (None, None)})
    files = [encoded(NOISE), encoded(NOISE[:7], "JPEG")]
    found = call(serving.any_size_files(endpoint, "frame"), frame_bytes=files, state=[[100.0, 200], [300, 400]])
    assert found["state"].tolist() == [[124, 224], [307, 407]]
