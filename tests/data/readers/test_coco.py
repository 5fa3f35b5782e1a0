"""COCO's JSON gives the labels that it draws."""

import json

import numpy as np
import pytest
from pycocotools import mask

from objectwise.data.errors import UserError
from objectwise.data.readers import _coco

SQUARE = [[1, 1, 4, 1, 4, 4, 1, 4]]


def write(file, *annotations, name="a.png"):
    file.parent.mkdir(parents=True, exist_ok=True)
    images = [{"id": 7, "file_name": name, "height": 6, "width": 8}]
    file.write_text(json.dumps({"images": images, "annotations": [{"image_id": 7, **x} for x in annotations]}))


def test_polygons_and_both_kinds_of_runs_with_crowds_and_overlaps_ignored(tmp_path):
    corner = np.zeros((6, 8), np.uint8, order="F")
    corner[3:, 3:6] = 1
    compressed = {"size": [6, 8], "counts": mask.encode(corner)["counts"].decode()}
    crowd = {"segmentation": {"size": [6, 8], "counts": [42, 6]}, "iscrowd": 1}
    write(tmp_path / "annotations/instances_val.json", {"segmentation": SQUARE}, crowd, {"segmentation": compressed})
    expected = 2 * corner
    expected[1:4, 1:4], expected[3, 3], expected[:, 7] = 1, 255, 255
    find = _coco.labels_near(tmp_path / "val")
    np.testing.assert_array_equal(find(tmp_path / "val/a.png")["label"], expected)
    assert find(tmp_path / "val/unlisted.png") == {}


def test_other_json_files_are_passed_over(tmp_path):
    (tmp_path / "notes.json").write_text("not even JSON")
    write(tmp_path / "boxes.json", {"bbox": [1, 1, 2, 2]})
    write(tmp_path / "_annotations.coco.json", {"segmentation": SQUARE}, name="images\\a.png")
    assert _coco.labels_near(tmp_path / "images")(tmp_path / "images/a.png")["label"].sum() == 9


@pytest.mark.parametrize(
    "segmentation", [{"size": [6, 8], "counts": [5]}, {"size": [2, 2], "counts": [4]}, [[0, 0, 1e9, 0, 5, 5]], [3]]
)
def test_a_broken_mask_is_named(tmp_path, segmentation):
    write(tmp_path / "labels.json", {"segmentation": segmentation})
    with pytest.raises(UserError, match=r"labels.json: a.png has a mask that cannot be read"):
        _coco.labels_near(tmp_path)(tmp_path / "a.png")
