"""Cut-outs, and the formats that take polygons."""

import numpy as np
import pytest
from matplotlib.path import Path
from PIL import Image
from pycocotools.coco import COCO
from skimage import draw

from objectwise.data.example import Item
from objectwise.runner.tasks.segmentation import writers
from objectwise.runner.tasks.segmentation.results import SegmentationResult
from objectwise.runner.tasks.settings import MaskConfig

LABELS = np.zeros((70, 120), np.int32)
LABELS[draw.disk((35, 35), 30)], LABELS[draw.disk((30, 35), 12)] = 1, 0  # A ring,
LABELS[:20, 80:], LABELS[45:, 95:], LABELS[30, 35] = 2, 2, 3  # two parts at the edge, and one pixel.


def exported(folder, kind, channels=3):
    image = np.random.default_rng(0).integers(1, 256, (*LABELS.shape, channels), np.uint8)
    found = {"a/b": LABELS, "empty": 0 * LABELS}
    results = {stem: SegmentationResult.from_labels(image, x, np.ones(x.max())) for stem, x in found.items()}
    items = [Item(f"{stem}.jpg", stem, dict) for stem in results]
    stills = writers.Stills(lambda: iter(items), lambda read: ((item, results[item.stem]) for item, _ in read))
    assert not writers.write([], folder, "Exports", MaskConfig(export=kind), stills)
    return image


@pytest.mark.parametrize("channels", [1, 3])
def test_a_cut_out_holds_its_objects_pixels_and_no_others(channels, tmp_path):
    image = exported(tmp_path, "cutouts", channels)
    assert sorted(path.name for path in (tmp_path / "cutouts").rglob("*.png")) == ["1.png", "2.png", "3.png"]
    expected = np.dstack([image, np.full(LABELS.shape, 255)]) * (LABELS == 1)[..., None]
    np.testing.assert_array_equal(Image.open(tmp_path / "cutouts/a/b/1.png"), expected[6:65, 6:65])


def test_pycocotools_fills_each_polygon_with_its_object(tmp_path):
    exported(tmp_path, "polygons")
    coco = COCO(tmp_path / "polygons.coco.json")
    assert (len(coco.imgs), len(coco.anns)) == (2, 3)
    for entry in coco.anns.values():
        (polygon,), filled, true = entry["segmentation"], coco.annToMask(entry) > 0, entry["identity"] == LABELS
        assert 6 <= len(polygon) < 120
        assert (filled & true).sum() / (filled | true).sum() > 0.92


def test_yolo_gets_a_picture_and_a_line_for_each_object(tmp_path):
    image = exported(tmp_path, "yolo", channels=1)
    np.testing.assert_array_equal(Image.open(tmp_path / "yolo/images/a/b.png"), image.repeat(3, axis=2))
    assert (tmp_path / "yolo/labels/empty.txt").read_text() == ""
    assert "train: images" in (tmp_path / "yolo/data.yaml").read_text()
    middles = (np.indices(LABELS.shape).reshape(2, -1).T[:, ::-1] + 0.5) / LABELS.shape[::-1]
    lines = (tmp_path / "yolo/labels/a/b.txt").read_text().splitlines()
    for identity, (kind, *shares) in zip((1, 2, 3), map(str.split, lines), strict=True):
        inside, true = (
            Path(np.reshape(shares, (-1, 2)).astype(float)).contains_points(middles),
            identity == LABELS.ravel(),
        )
        assert kind == "0"
        assert (inside & true).sum() / (inside | true).sum() > 0.92
