"""Results and their files hold any number of objects."""

import json

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as coco_mask

from objectwise.data.example import Item
from objectwise.runner.tasks.segmentation import writers
from objectwise.runner.tasks.segmentation.results import SegmentationResult


def result_of(labels, **fields):
    image = np.zeros((*labels.shape, 1), np.uint8)
    return SegmentationResult.from_labels(image, labels.astype(np.int32), np.full(labels.max(), 0.5), **fields)


def predict(folder, **results):
    items = [Item(f"{name}.png", name, dict) for name in results]
    stills = writers.Stills(lambda: iter(items), lambda read: ((item, results[item.stem]) for item, _ in read))
    assert not writers.write([], folder, "Crowds", stills)
    return list(map(json.loads, (folder / "objects.jsonl").read_text().splitlines()))


@pytest.mark.parametrize("seed", range(20))
def test_masks_and_run_lengths_are_those_of_the_whole_picture(seed):
    rng = np.random.default_rng(seed)
    labels = rng.integers(seed % 2, rng.integers(2, 12), rng.integers(1, 7, 2))
    result = result_of(labels)
    assert [found.identity for found in result.objects] == sorted(set(labels.ravel()) - {0})
    for found, entry in zip(result.objects, result.to_coco()["annotations"], strict=True):
        np.testing.assert_array_equal(found.mask, labels == found.identity)
        expected = coco_mask.encode(np.asfortranarray(labels == found.identity, np.uint8))
        assert entry["segmentation"] == {"size": expected["size"], "counts": expected["counts"].decode()}
        assert (entry["bbox"], entry["area"]) == (coco_mask.toBbox(expected).tolist(), coco_mask.area(expected))


@pytest.mark.parametrize(("count", "kind"), [(0, "P"), (254, "P"), (255, "I;16"), (65_536, "I")])
def test_a_mask_file_has_the_bits_that_its_objects_need(tmp_path, count, kind):
    labels = np.zeros((257, 256), np.int32)
    labels.ravel()[:count] = np.arange(1, count + 1)
    result = result_of(labels)
    (saved,) = result.save(tmp_path / "saved").glob("*.mask.*")
    files = [saved]
    if count < 1000:
        files.append(tmp_path / "out" / predict(tmp_path / "out", a=result)[0]["mask"])
    for file in files:
        assert (Image.open(file).mode, file.suffix) == (kind, ".tif" if kind == "I" else ".png")
        np.testing.assert_array_equal(Image.open(file), labels)


def test_the_files_say_which_model_found_the_objects(tmp_path):
    (line,) = predict(tmp_path, a=result_of(np.eye(3, dtype=int), model="tally_general"))
    assert line["model"] == "tally_general"
    assert "a.png: 1 object, by tally_general" in (tmp_path / "report.html").read_text()
