import json

import numpy as np
import pytest
import tifffile
from helpers import save_image
from PIL import Image
from sklearn.datasets import load_sample_image

from objectwise.data import labels
from objectwise.data.errors import UserError
from objectwise.data.readers import images, sources, video

LABEL = np.array([[0, 1, 1, 0], [0, 2, 3, 0], [0, 0, 0, 0]], np.uint8).repeat(4, 0).repeat(4, 1)
IMAGE = LABEL * 80
COLOURS = np.array([[0, 0, 0], [0, 0, 128], [0, 200, 0], [255, 255, 255]], np.uint8)


def labels_at(path):
    return [item.load()["label"] for item in sources.open_source(path)()]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("a.png", COLOURS[LABEL]),
        ("a.png", np.where(LABEL[..., None], COLOURS[LABEL], 64).astype(np.uint8)),
        ("a.png", np.dstack([np.where(LABEL[..., None], COLOURS[LABEL], 99), 255 * (LABEL > 0)]).astype(np.uint8)),
        ("a.png", LABEL.astype(np.uint16) * 1000),
        ("a.TIF", LABEL),
        ("a.tiff", LABEL.astype(np.int32) * 70_000),
        ("a.tif", LABEL.astype(np.float32)),
        ("a_mask.bmp", LABEL),
    ],
)
def test_labels_of_any_type_equal_the_plain_png(name, values, tmp_path):
    save_image(tmp_path / "images/a.jpg", IMAGE)
    save_image(tmp_path / "masks" / name, values)
    np.testing.assert_array_equal(labels_at(tmp_path), [LABEL])


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([[0, 255]], [[0, 1]]),
        ([[0, 65535]], [[0, 1]]),
        ([[0, 7, 255]], [[0, 7, -1]]),
        ([[0, 254, 255, 256]], [[0, 254, 2, 1]]),
        ([[255, 255]], [[-1, -1]]),
        ([[[0, 0, 0], [255, 255, 255]]], [[0, 1]]),
        ([[[0, 0, 0, 0], [0, 0, 0, 255]]], [[0, 1]]),
        ([[[0, 0, 0], [128, 0, 0], [224, 224, 192]]], [[0, 1, -1]]),
    ],
)
def test_255_is_the_object_of_a_mask_and_ignored_beside_other_values_of_8_bits(values, expected):
    values = np.array(values, np.min_scalar_type(np.max(values)))
    assert images.label_from_array(values, "a").tolist() == expected


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (np.uint16([[0, 1001, 2001]]), [[0, 1001, 2001]]),
        (np.uint8([[0, 128, 255]]), [[0, 128, 255]]),
        (np.uint8([[0, 255]]), [[0, 1]]),
        (COLOURS[None], [[0, 2, 3, 1]]),
    ],
)
def test_a_prompts_values_are_its_identities(values, expected, tmp_path):
    save_image(tmp_path / "a.png", values)
    assert images.read_identities(tmp_path / "a.png").tolist() == expected


@pytest.mark.parametrize(
    ("image", "label", "also"),
    [
        ("JPEGImages/480p/a/0.jpg", "Annotations/480p/a/0.png", "Annotations_unsupervised/480p/a/0.png"),
        ("VOC2012/JPEGImages/1.jpg", "VOC2012/SegmentationObject/1.png", "VOC2012/SegmentationClass/1.png"),
        ("train/Images/1.png", "train/Masks/1.png", "train/labels/2.png"),
        ("images/1.png", "labels/1.png", "gt/1.png"),
        ("cells/1.tif", "cells/1_masks.tif", "cells/masks/2.png"),
    ],
)
def test_each_layout_finds_its_labels_and_takes_none_for_an_image(image, label, also, tmp_path):
    for name, values in ((image, IMAGE), (label, LABEL), (also, 0 * LABEL)):
        save_image(tmp_path / name, values)
    for given in (tmp_path, (tmp_path / image).parent, tmp_path / image):
        np.testing.assert_array_equal(labels_at(given), [LABEL])
    (found,) = video.open_videos(tmp_path)
    np.testing.assert_array_equal(next(found.frames())["label"], LABEL)


def test_a_class_called_labels_is_images(tmp_path):
    for name in ("bottles/1.png", "labels/1.png"):
        save_image(tmp_path / name, IMAGE)
    assert len(list(sources.open_source(tmp_path)())) == 2


@pytest.mark.parametrize(
    ("image", "label", "also"),
    [
        ("a_img.tif", "a_masks.tif", "a_flows.tif"),
        ("a.tif", "a_cp_masks.png", "a_cp_output.png"),
        ("a_img.png", "a_img_cp_masks.png", "a_img_outlines.png"),
        ("caf\u00e9.png", "masks/cafe\u0301.png", "masks/b.png"),
    ],
)
def test_labels_that_are_named_for_their_images(image, label, also, tmp_path):
    for name, values in ((image, IMAGE), (label, LABEL.astype(np.uint16)), (also, IMAGE)):
        save_image(tmp_path / name, values)
    np.testing.assert_array_equal(labels_at(tmp_path), [LABEL])


@pytest.mark.parametrize(("image", "folder"), [("x/images/x.png", "x/masks"), ("images/x.png", "masks/x")])
def test_a_file_for_each_object(image, folder, tmp_path):
    save_image(tmp_path / image, IMAGE)
    for number in (1, 2, 3):
        save_image(tmp_path / folder / f"{number}f0.png", np.uint8(255) * (number == LABEL))
    for given in (tmp_path, (tmp_path / image).parent, tmp_path / image):
        np.testing.assert_array_equal(labels_at(given), [LABEL])
    save_image(tmp_path / folder / "all.png", LABEL)
    with pytest.raises(UserError, match=r"all\.png: has several values"):
        labels_at(tmp_path)


@pytest.mark.parametrize("suffix", ["jpg", "png"])
def test_a_photograph_that_is_named_like_a_label_is_an_image(suffix, tmp_path, caplog):
    photograph = np.random.default_rng(0).integers(256, size=(12, 16, 3), dtype=np.uint8)
    for name in ("bottle.jpg", f"bottle_label.{suffix}", "cup.jpg"):
        save_image(tmp_path / name, photograph)
    for name in ("cup_label.png", "more/masks/1.png"):
        save_image(tmp_path / name, LABEL)
    source = sources.open_source(tmp_path, labels=False)
    assert [item.name for item in source()] == ["bottle.jpg", f"bottle_label.{suffix}", "cup.jpg"]
    assert source.skipped == ["cup_label.png", "more/masks/"]
    assert "cup_label.png, more/masks/" in caplog.text


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("masks/other.png", "No image has the name"),
        ("masks/a.npy", "this format"),
        ("labels/a.txt", "this format"),
        ("images/a_seg.npy", "this format"),
        ("images/a.json", "this format"),
        ("SegmentationClass/a.png", "joins the objects"),
    ],
)
def test_unusable_labels_are_refused_and_beside_good_ones_named(name, cause, tmp_path, caplog):
    save_image(tmp_path / "images/a.png", IMAGE)
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text('{"shapes": [{"shape_type": "polygon"}]}')
    with pytest.raises(UserError, match=cause):
        sources.open_source(tmp_path)
    assert len(list(sources.open_source(tmp_path, labels=False)())) == 1
    save_image(tmp_path / "images/b.png", IMAGE)
    save_image(tmp_path / "masks/b.png", LABEL)
    assert ["label" in item.load() for item in sources.open_source(tmp_path)()] == [False, True]
    assert cause in caplog.text


def crowd(count):
    """Squares of 4×4 that touch, numbered from 1, below a strip of background."""
    return np.pad(np.arange(1, count + 1).reshape(-1, 20), [(1, 0), (0, 0)]).repeat(4, 0).repeat(4, 1)


@pytest.mark.parametrize(
    ("name", "dtype", "count"), [("a.png", np.uint16, 300), ("a.tif", np.uint16, 300), ("a.tif", np.uint32, 70_000)]
)
def test_a_label_may_have_any_number_of_objects(name, dtype, count, tmp_path, caplog):
    save_image(tmp_path / "images/a.png", (crowd(count) % 200).astype(np.uint8))
    save_image(tmp_path / "masks" / name, crowd(count).astype(dtype))
    (label,) = labels_at(tmp_path)
    assert label.dtype == np.int32
    assert not caplog.text
    np.testing.assert_array_equal(label, crowd(count))


def test_a_crowd_in_arrays_in_coco_and_in_a_file_for_each_object(tmp_path):
    label, image = crowd(300), np.zeros((64, 80), np.uint8)
    np.savez(tmp_path / "a.npz", images=[image], masks=[1000 * label])
    annotations = []
    for number in range(1, 301):
        save_image(tmp_path / f"files/masks/a/{number:03}.png", np.uint8(255) * (label == number))
        y, x = np.argwhere(label == number)[0].tolist()
        annotations.append({"image_id": 1, "segmentation": [[x, y, x + 4, y, x + 4, y + 4, x, y + 4]]})
    for folder in ("files/images", "coco"):
        save_image(tmp_path / folder / "a.png", image)
    listed = [{"id": 1, "file_name": "a.png", "width": 80, "height": 64}]
    (tmp_path / "coco/instances.json").write_text(json.dumps({"images": listed, "annotations": annotations}))
    for name in ("a.npz", "files", "coco"):
        np.testing.assert_array_equal(labels_at(tmp_path / name), [label])


def test_a_photograph_or_a_smoothed_crowd_is_refused():
    photograph = load_sample_image("flower.jpg")
    discs = np.kron(np.random.default_rng(0).permutation(300).reshape(15, 20), np.hypot(*np.ogrid[-8:8, -8:8]) < 6)
    smoothed = np.asarray(Image.fromarray(discs.astype(np.float32)).resize((400, 300), Image.Resampling.BILINEAR))
    assert images.label_from_array(discs, "a").max() == 299
    for values in (photograph, photograph.sum(axis=-1), smoothed.round()):
        with pytest.raises(UserError, match=r"scattered pixels.*hard edges"):
            images.label_from_array(values, "a")


def test_8_bits_keep_every_number_that_fits_and_else_the_largest_objects():
    assert labels.narrowed(np.int32([[0, 7, 254, -1]])).tolist() == [[0, 7, 254, 255]]
    label = np.concatenate([[0, -1], np.arange(1, 301), np.arange(47, 301)])
    assert labels.narrowed(label).tolist() == [0, 255, *[255] * 46, *range(1, 255), *range(1, 255)]


def test_an_object_keeps_its_number_when_another_leaves_the_video(tmp_path):
    labels = np.stack([LABEL, LABEL * (LABEL > 1)])
    for index, label in enumerate(labels):
        save_image(tmp_path / f"images/a/{index}.png", IMAGE)
        save_image(tmp_path / f"masks/a/{index}.png", COLOURS[label])
    tifffile.imwrite(tmp_path / "images/b.tif", np.stack([IMAGE] * 2))
    tifffile.imwrite(tmp_path / "masks/b.tif", labels.astype(np.uint16) * 1000)
    found = [[frame["label"] for frame in one.frames()] for one in video.open_videos(tmp_path)]
    np.testing.assert_array_equal(found, [labels] * 2)


@pytest.mark.parametrize(("name", "options"), [("a.jpg", {}), ("a.tif", {"compression": "jpeg"})])
def test_jpeg_cannot_hold_labels(name, options, tmp_path):
    save_image(tmp_path / "images/a.png", IMAGE)
    (tmp_path / "masks").mkdir()
    Image.fromarray(LABEL).save(tmp_path / "masks" / name, **options)
    with pytest.raises(UserError, match=f"masks/{name}: JPEG.*cannot hold labels"):
        labels_at(tmp_path)


def test_smoothed_labels_get_a_warning(caplog):
    disc = np.hypot(*np.ogrid[-20:20, -20:20])
    images.label_from_array(np.arange(64).reshape(8, 8).repeat(2, 0).repeat(2, 1), "a")
    assert not caplog.text
    images.label_from_array(((12 - disc).clip(0, 2) * 127.5).round(), "a")
    assert "smoothed" in caplog.text
