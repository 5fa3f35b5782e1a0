"""COCO's JSON, as each tool exports it, gives the labels that it draws."""

import json

import numpy as np
import pytest
from helpers import save_image
from pycocotools import mask

from objectwise.data.errors import UserError
from objectwise.data.readers import sources, video
from objectwise.data.reading import Reading


def polygon(left, top, right, bottom, **more):
    return {"segmentation": [[left, top, right, top, right, bottom, left, bottom]], **more}


def painted(*boxes):
    label = np.zeros((6, 8), np.int32, order="F")
    for value, left, top, right, bottom in boxes:
        label[top:bottom, left:right] = value
    return label


def runs(pixels, **more):
    counts = mask.encode(pixels.astype(np.uint8))["counts"].decode()
    return {"segmentation": {"size": list(pixels.shape), "counts": counts}, **more}


SQUARE, LABEL = polygon(1, 1, 4, 4), painted((1, 1, 1, 4, 4)).tolist()


def write(file, *annotations, name="a.png", encoding="utf-8", others=(), **image):
    file.parent.mkdir(parents=True, exist_ok=True)
    images = [{"id": 7, "file_name": name, "height": 6, "width": 8, **image}, *others]
    content = {"images": images, "annotations": [{"image_id": 7, **x} for x in annotations]}
    file.write_text(json.dumps(content, ensure_ascii=False), encoding)


def add_images(folder, *names):
    for name in names:
        save_image(folder / name, painted().astype(np.uint8))


def labels_at(path, **settings):
    examples = (item.load() for item in sources.open_source(path, reading=Reading(**settings))())
    return [example["label"].tolist() if "label" in example else None for example in examples]


def drawn(folder, *annotations, **settings):
    add_images(folder, "a.png")
    write(folder / "labels.json", *annotations)
    return labels_at(folder, **settings)[0]


@pytest.mark.parametrize(
    ("image", "file", "listed", "drawing"),
    [
        ("val2017/a.png", "annotations/instances_val2017.json", "a.png", "annotations/panoptic_val2017/a.png"),
        ("train/a.png", "train/_annotations.coco.json", "a.png", None),  # Roboflow.
        ("images/Train/Data/a.png", "annotations/instances_Train.json", "Data/a.png", None),  # CVAT.
        ("images/a.png", "annotations/instances_default.json", "a.png", None),
        ("JPEGImages/a.png", "annotations.json", "JPEGImages\\a.png", "Visualization/a.png"),  # LabelMe.
        ("images/a.png", "result.json", "/label-studio/data/upload/1/a.png", None),
        ("cafe\u0301.png", "labels.json", "caf\u00e9.png", None),
        ("caf\u00e9.png", "labels.json", "cafe\u0301.png", None),
    ],
)
def test_each_export_is_found_from_its_top_its_folder_and_its_image(image, file, listed, drawing, tmp_path):
    add_images(tmp_path, *filter(None, (image, drawing)))
    write(tmp_path / file, SQUARE, name=listed)
    for given in (tmp_path, (tmp_path / image).parent, tmp_path / image):
        assert labels_at(given) == [LABEL]


@pytest.mark.parametrize(
    ("folder", "file"), [("images/{}", "annotations/instances_{}.json"), ("{}", "{}/_annotations.coco.json")]
)
def test_each_split_takes_its_own_file(folder, file, tmp_path):
    add_images(tmp_path, *(f"{folder.format(split)}/a.png" for split in ("train", "valid")))
    write(tmp_path / file.format("train"), SQUARE)
    write(tmp_path / file.format("valid"), polygon(0, 0, 2, 2))
    assert labels_at(tmp_path) == [LABEL, painted((1, 0, 0, 2, 2)).tolist()]
    write(tmp_path / file.format("valid"), {"bbox": [0, 0, 2, 2]})
    with pytest.raises(UserError, match=r"valid.*json: has boxes"):
        labels_at(tmp_path)


def test_an_image_that_is_not_listed_or_was_skipped_has_no_label_and_an_empty_one_has(tmp_path):
    add_images(tmp_path, "day1/a.png", "day1/empty.png", "day1/skipped.png", "day2/a.png")
    others = [
        {"id": 8, "file_name": "day1/empty.png", "height": 6, "width": 8},
        {"id": 9, "file_name": "day1/skipped.png", "height": None, "width": None},
    ]
    write(tmp_path / "labels.json", SQUARE, name="day1/a.png", others=others)
    assert labels_at(tmp_path) == [LABEL, painted().tolist(), None, None]
    assert labels_at(tmp_path / "day2") == [None]


@pytest.mark.parametrize(
    ("annotation", "options"),
    [
        ({}, {"encoding": "utf-16"}),
        ({}, {"encoding": "utf-8-sig"}),
        ({"image_id": "7"}, {}),
        ({"image_id": 7.0}, {"id": "7", "height": "6", "width": 8.0}),
        ({"iscrowd": "0"}, {}),
        ({"iscrowd": None}, {}),
        (runs(painted((1, 1, 1, 4, 4))), {}),
        ({"segmentation": {"size": [6, 8], "counts": [7, 3, 3, 3, 3, 3, 26]}}, {}),
        (runs(painted((1, 1, 1, 4, 4)), iscrowd=1, attributes={"occluded": False}), {}),  # CVAT's brush.
    ],
)
def test_every_spelling_gives_the_same_label(annotation, options, tmp_path):
    add_images(tmp_path, "a.png")
    write(tmp_path / "labels.json", SQUARE | annotation, **options)
    (tmp_path / "notes.json").write_text("not even JSON")
    assert labels_at(tmp_path) == [LABEL]


def test_compressed_runs_of_any_length(tmp_path):
    rng = np.random.default_rng(0)
    pixels = np.repeat(np.arange(200) % 2, rng.geometric(0.01, 200))[:10_000].reshape(100, 100).T.astype(np.uint8)
    save_image(tmp_path / "a.png", pixels)
    write(tmp_path / "labels.json", runs(np.asfortranarray(pixels)), height=100, width=100)
    assert labels_at(tmp_path) == [pixels.tolist()]


@pytest.mark.parametrize(
    ("other", "ours", "published"),
    [
        (polygon(3, 3, 6, 6), [(2, 3, 3, 6, 6), (1, 1, 1, 4, 4), (-1, 3, 3, 4, 4)], None),
        (polygon(0, 0, 6, 6), [(2, 0, 0, 6, 6), (1, 1, 1, 4, 4)], [(2, 0, 0, 6, 6), (-1, 1, 1, 4, 4)]),
        (polygon(3, 0, 8, 6, iscrowd=1), [(-1, 3, 0, 8, 6), (1, 1, 1, 4, 4)], [(1, 1, 1, 4, 4)]),
        ({"bbox": [3, 3, 3, 3], "segmentation": []}, [(-1, 3, 3, 6, 6), (1, 1, 1, 4, 4)], None),
    ],
    ids=["overlapping", "nested", "crowd", "box"],
)
def test_what_shares_pixels_with_an_object(other, ours, published, tmp_path, caplog):
    assert drawn(tmp_path, SQUARE, other) == painted(*ours).tolist()
    assert drawn(tmp_path, SQUARE, other, published_coco=True) == painted(*published or ours).tolist()
    assert ("1 of 2 objects have no mask" in caplog.text) == ("bbox" in other)


@pytest.mark.parametrize(
    "segmentation",
    [
        {"size": [6, 8], "counts": [5]},
        {"size": [6, 8], "counts": ""},
        {"size": [6, 8], "counts": runs(painted((1, 1, 1, 4, 4)))["segmentation"]["counts"][:-1]},
        {"size": [2, 2], "counts": [4]},
        [[0, 0, 1e9, 0, 5, 5]],
        [3],
    ],
)
def test_a_broken_mask_is_named(segmentation, tmp_path):
    with pytest.raises(UserError, match=r"labels.json: a.png has a mask that cannot be read"):
        drawn(tmp_path, {"segmentation": segmentation})


@pytest.mark.parametrize(
    ("annotation", "options", "cause"),
    [
        ({"bbox": [1, 1, 2, 2]}, {}, "has boxes"),
        (SQUARE | {"iscrowd": 1}, {}, "every mask as a crowd"),
        (SQUARE | {"image_id": 8}, {}, "no annotation's image_id"),
        (SQUARE, {"name": "b.png"}, "none of its images is here"),
        (SQUARE, {"width": 20}, r"the mask is 20×6, but a\.png is 8×6"),
        (SQUARE, {"others": [{"id": 8, "file_name": "a.png", "height": 6, "width": 8}]}, "listed 2 times"),
    ],
)
def test_a_file_that_cannot_be_used_is_refused(annotation, options, cause, tmp_path):
    add_images(tmp_path, "a.png")
    write(tmp_path / "labels.json", annotation, **options)
    with pytest.raises(UserError, match=cause):
        labels_at(tmp_path)


def test_a_file_that_is_cut_short_or_is_of_frames_is_refused(tmp_path):
    assert drawn(tmp_path, SQUARE) == LABEL
    with pytest.raises(UserError, match="from frame to frame"):
        video.open_videos(tmp_path)
    (tmp_path / "labels.json").write_text((tmp_path / "labels.json").read_text()[:-20])
    with pytest.raises(UserError, match="not valid COCO JSON"):
        labels_at(tmp_path)
