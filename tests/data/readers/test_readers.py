import gzip
import os
import struct
import zlib

import numpy as np
import pytest
import tensorflow as tf
from helpers import assert_refused, run, save_image, scenes, write_idx
from PIL import Image

from objectwise.apps import rc
from objectwise.data import resizing
from objectwise.data.errors import UserError
from objectwise.data.readers import images
from objectwise.data.readers.sources import open_source

CLEAN = scenes("tetrominoes", 1)[0]["image"][:, :30]
GREY = CLEAN.max(-1)


def load_all(path, **options):
    return [item.load() for item in open_source(path, **options)()]


def rotated(path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(CLEAN)).save(path, exif=exif)


def with_hidden_colours(path):
    alpha = 255 * CLEAN.any(-1, keepdims=True).astype(np.uint8)
    Image.fromarray(np.dstack([np.where(alpha, CLEAN, 200), alpha])).save(path)


def with_transparent_palette(path):
    colours, indices = np.unique(CLEAN.reshape(-1, 3), axis=0, return_inverse=True)
    picture, colours[0] = Image.fromarray(indices.reshape(GREY.shape).astype(np.uint8)), 255
    picture.putpalette(colours.tobytes())
    picture.save(path, transparency=0)


COLOUR_FILES = {
    "a.bmp": Image.fromarray(CLEAN).save,
    "a.TIFF": Image.fromarray(CLEAN).save,
    "a.webp": lambda path: Image.fromarray(CLEAN).save(path, lossless=True),
    "png.jpg": lambda path: Image.fromarray(CLEAN).save(path, "PNG"),
    "no suffix": lambda path: Image.fromarray(CLEAN).save(path, "PNG"),
    "palette.png": Image.fromarray(CLEAN).quantize(256).save,
    "cmyk.tif": Image.fromarray(CLEAN).convert("CMYK").save,
    "deep.png": lambda path: path.write_bytes(tf.io.encode_png(CLEAN.astype(np.uint16) * 257).numpy()),
    "rotated.png": rotated,
    "rotated.tif": rotated,
    "alpha.png": with_hidden_colours,
    "transparent.png": with_transparent_palette,
}


@pytest.mark.parametrize("name", COLOUR_FILES)
def test_colour_files_equal_the_clean_png(name, tmp_path):
    COLOUR_FILES[name](tmp_path / name)
    np.testing.assert_array_equal(load_all(tmp_path)[0]["image"], CLEAN)


@pytest.mark.parametrize(
    ("name", "pixels"),
    [
        ("grey.png", GREY),
        ("rgb.png", np.dstack([GREY] * 3)),
        ("alpha.png", np.dstack([GREY, np.full_like(GREY, 255)])),
        ("deep.png", GREY.astype(np.uint16) * 257),
        ("big_endian.tif", (GREY.astype(np.uint16) * 257).astype(">u2")),
        ("float.tif", GREY.astype(np.float32) / 255),
    ],
)
@pytest.mark.parametrize("shape", [(35, 30, 1), (20, 20, 3)])
def test_grey_files_equal_the_clean_png(name, pixels, shape, tmp_path):
    read = images.read_image(save_image(tmp_path / name, pixels))
    np.testing.assert_array_equal(resizing.fit(read, shape), resizing.fit(GREY[..., None], shape))


@pytest.mark.parametrize("mode", ["RGB", "CMYK"])
def test_jpeg_is_close_to_the_clean_png(mode, tmp_path):
    Image.fromarray(CLEAN).convert(mode).save(tmp_path / "a.JPG", quality=100, subsampling=0)
    np.testing.assert_allclose(images.read_image(tmp_path / "a.JPG").astype(int), CLEAN, atol=4)


def test_folders_skip_system_files_masks_and_loops(tmp_path):
    wanted = ["a b/é <i>[1]*.png", "z.png", os.fsdecode(b"\xff.png")]
    for name in [*wanted, ".hidden/a.png", "._z.png", "__MACOSX/z.png", "masks/q.png", "a b/masks/q.png"]:
        save_image(tmp_path / name, CLEAN)
    for name in ("Thumbs.db", ".DS_Store", "notes.txt"):
        (tmp_path / name).write_text("x")
    (tmp_path / "a b/loop").symlink_to(tmp_path)
    assert [item.name for item in open_source(tmp_path, labels=False)()] == wanted


def test_stems_never_meet(tmp_path):
    for name in ("a.png", "a.jpg", "A.bmp", "a.png.jpg", "b.jpg", "b.png/c.png", "only.png"):
        save_image(tmp_path / name, CLEAN)
    stems = {item.name: item.stem for item in open_source(tmp_path)()}
    assert len({stem.casefold() for stem in stems.values()}) == 7
    assert (stems["only.png"], stems["a.jpg"], stems["b.jpg"]) == ("only", "a.jpg", "b.jpg")


@pytest.mark.parametrize("given", ["", "images", "images/deep", "images/deep/a.jpg"])
def test_labels_are_found_beside_the_images(given, tmp_path):
    save_image(tmp_path / "images/deep/a.jpg", CLEAN)
    save_image(tmp_path / "masks/deep/a.png", GREY // 100)
    (example,) = load_all(tmp_path / given)
    np.testing.assert_array_equal(example["label"], GREY // 100)
    assert "label" not in load_all(tmp_path / given, labels=False)[0]


@pytest.mark.parametrize(
    ("mask", "cause"),
    [(GREY[1:], "30×34"), (np.arange(35 * 30, dtype=np.uint16).reshape(35, 30), "scattered pixels")],
)
def test_bad_masks_are_named(mask, cause, tmp_path):
    save_image(tmp_path / "images/a.png", CLEAN)
    save_image(tmp_path / "masks/a.png", mask)
    with pytest.raises(UserError, match=f"masks/a.png.*{cause}"):
        load_all(tmp_path)


@pytest.mark.parametrize("suffix", ["png", "jpg", "bmp", "tif", "webp"])
@pytest.mark.parametrize("kept", [0, 0.02, 0.6])
def test_truncated_images_are_named(suffix, kept, tmp_path):
    path = save_image(tmp_path / f"cut.{suffix}", CLEAN)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(UserError, match=f"cut.{suffix}"):
        load_all(tmp_path)


@pytest.mark.parametrize("side", [10_001, 100_000])
def test_huge_images_are_refused_from_their_header(side, tmp_path):
    png = save_image(tmp_path / "huge.png", CLEAN).read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + png[24:29]
    (tmp_path / "huge.png").write_bytes(png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:])
    with pytest.raises(UserError, match="100 megapixels"):
        load_all(tmp_path)


@pytest.mark.parametrize("convert", [np.array, np.asfortranarray, lambda x: x / 255, lambda x: x.astype(int)])
def test_npz(convert, tmp_path):
    batch = np.stack([CLEAN, CLEAN[::-1]])
    np.savez_compressed(tmp_path / "a.npz", images=convert(batch), masks=batch[..., 0] // 100, labels=[3, 4])
    found = [(example["image"], example["label"]) for example in load_all(tmp_path / "a.npz")]
    np.testing.assert_equal(found, [(x, x[..., 0] // 100) for x in batch])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ({"pictures": GREY[None]}, "no array called images"),
        ({"images": np.array([{}, {}])}, "unpickled"),
        ({"images": np.full((1, 4, 4), np.nan)}, "NaN"),
        ({"images": GREY}, "shape"),
        ({"images": np.zeros((0, 4, 4))}, "shape"),
        ({"images": GREY[None], "masks": GREY[None, 1:]}, "shape"),
    ],
)
def test_bad_npz_files_are_named(content, cause, tmp_path):
    np.savez(tmp_path / "a.npz", **content)
    with pytest.raises(UserError, match=f"a.npz.*{cause}"):
        load_all(tmp_path / "a.npz")


def test_idx_folders_train_on_train_and_score_on_t10k(fake_mnist, tmp_path):
    assert [len(load_all(fake_mnist, training=training)) for training in (True, False)] == [600, 50]
    write_idx(path := tmp_path / "train-images-idx3-ubyte", GREY[None].repeat(2, 0))
    np.testing.assert_array_equal(load_all(tmp_path)[1]["image"][..., 0], GREY)
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(UserError, match="truncated after 1 of 2"):
        load_all(tmp_path)


def write_records(path, arrays, compression="GZIP", count=1):
    def feature(array):
        if array.dtype == np.uint8:
            return tf.train.Feature(bytes_list={"value": [bytes([byte]) for byte in array.tobytes()]})
        return tf.train.Feature(float_list={"value": array.ravel()})

    example = tf.train.Example(features={"feature": {name: feature(array) for name, array in arrays.items()}})
    with tf.io.TFRecordWriter(str(path), compression) as writer:
        for _ in range(count):
            writer.write(example.SerializeToString())
    return path


@pytest.mark.parametrize(
    ("shape", "entities", "entities_last", "backgrounds"),
    [
        ((35, 35, 3), 4, False, 1),
        ((64, 64, 1), 4, True, 1),
        ((64, 64, 3), 5, True, 1),
        ((64, 64, 3), 6, True, 1),
        ((240, 320, 3), 11, False, 1),
        ((64, 64, 3), 4, False, 4),
        ((64, 64, 3), 7, False, 4),
        ((64, 64, 3), 10, False, 4),
    ],
)
def test_every_multi_object_layout(shape, entities, entities_last, backgrounds, tmp_path):
    rng = np.random.default_rng(0)
    image, owner = rng.integers(256, size=shape, dtype=np.uint8), rng.integers(entities, size=shape[:2])
    masks = 255 * np.eye(entities, dtype=np.uint8)[owner]
    record = {
        "image": image,
        "mask": masks if entities_last else np.moveaxis(masks, -1, 0),
        "x": np.arange(entities) / 2,
    }
    (example,) = load_all(write_records(tmp_path / "a.tfrecords", record, "GZIP" if entities % 2 else ""))
    kept = np.s_[29:221, 64:256] if shape == (240, 320, 3) else np.s_[:, :]  # CLEVR's crop.
    np.testing.assert_array_equal(example["image"], image[kept])
    np.testing.assert_array_equal(example["label"], (owner[kept] - backgrounds + 1).clip(0))
    np.testing.assert_array_equal(example["masks"].argmax(0), owner[kept])
    np.testing.assert_array_equal(example["x"], record["x"])


def test_max_objects_keeps_the_scenes_with_at_most_so_many(tmp_path):
    for objects in (1, 2, 3):
        blank = {"image": np.zeros((35, 35, 3), np.uint8), "mask": np.zeros((4, 35, 35), np.uint8)}
        write_records(tmp_path / f"{objects}.tfrecords", blank | {"visibility": np.float32(np.arange(4) <= objects)})
    evaluate = ("evaluate", "--model=rc_bars", "--config.restarts=1", "--config.max_objects=2")
    assert run(rc.APP, *evaluate, f"--data={tmp_path}").json["examples"] == 2
    assert_refused(run(rc.APP, *evaluate, f"--data={tmp_path / '3.tfrecords'}"), "more than 2 objects")


def test_bad_records_are_named(tmp_path):
    with pytest.raises(UserError, match=r"other\.tfrecords.*schema.*'picture'"):
        load_all(write_records(tmp_path / "other.tfrecords", {"picture": GREY}))
    record = {"image": np.zeros((35, 35, 3), np.uint8), "mask": np.zeros((4, 35, 35), np.uint8)}
    whole = write_records(tmp_path / "cut.tfrecords", record, count=3).read_bytes()
    for content in (whole[: len(whole) // 2], whole[:-4], gzip.decompress(whole)[:-10], b"text"):
        (tmp_path / "cut.tfrecords").write_bytes(content)
        with pytest.raises(UserError, match=r"cut\.tfrecords.*truncated"):
            load_all(tmp_path / "cut.tfrecords")


def test_the_original_records(real_data):
    assert [x["label"].max() for x in load_all(real_data / "tetrominoes")] == [3] * 10
