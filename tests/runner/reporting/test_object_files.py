"""What `predict` writes can be read by other tools."""

import csv
import json
import re
import urllib.parse
import zipfile

import numpy as np
import pytest
from helpers import run, save_image, scenes
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import objectwise
from objectwise.apps import rc
from objectwise.runner.tasks.segmentation.collapse import CollapseCheck
from objectwise.runner.tasks.segmentation.results import SegmentationResult

NAMES = ("000139.png", "=1+1 #é.png", "blank.png")


@pytest.fixture(scope="module")
def predicted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("objects")
    pictures = [scene["image"].repeat(6, 0).repeat(4, 1) for scene in scenes("shapes", 2)]
    for name, pixels in zip(NAMES, [*pictures, 0 * pictures[0]], strict=True):
        save_image(folder / "in" / name, pixels)
    flags = ("--model=rc_shapes", "--config.restarts=1", f"--input={folder / 'in'}", f"--output={folder / 'out'}")
    result = run(rc.APP, "predict", *flags)
    assert result.code == 0, result.stderr
    return folder / "out", result.stderr


def test_coco_json_and_the_csv_hold_the_masks_objects_without_the_background(predicted):
    out, _ = predicted
    coco, lines = COCO(out / "coco.json"), list(map(json.loads, (out / "objects.jsonl").read_text().splitlines()))
    assert [(x["id"], x["file_name"]) for x in coco.dataset["images"]] == list(zip((139, 2, 3), NAMES, strict=True))
    for image, line in zip(coco.dataset["images"], lines, strict=True):
        found, mask = coco.imgToAnns[image["id"]], np.asarray(Image.open(out / line["mask"]))
        assert len(found) == line["count"] == len(line["objects"]) - 1
        assert [entry["slot"] for entry in line["objects"] if entry["background"]] == [0]
        np.testing.assert_array_equal(sum(coco.annToMask(x) * x["identity"] for x in found), mask)
        assert Image.open(out / line["overlay"]).size == mask.shape[::-1]
    scoring = COCOeval(coco, coco.loadRes(json.loads((out / "coco.json").read_text())["annotations"]), "segm")
    for stage in (scoring.evaluate, scoring.accumulate, scoring.summarize):
        stage()
    assert scoring.stats[0] == pytest.approx(1)
    rows = list(csv.DictReader((out / "objects.csv").read_text().splitlines()))
    assert [[int(row[x]) for x in ("x", "y", "width", "height")] for row in rows] == [
        entry["bbox"] for entry in coco.dataset["annotations"]
    ]
    assert rows[-1]["image"] == f"'{NAMES[1]}"


def test_the_report_links_to_the_overlays_and_repeats_the_terminals_warning(predicted):
    out, stderr = predicted
    report = (out / "report.html").read_text()
    links = [urllib.parse.unquote(link) for link in re.findall(r'href="(overlays/[^"#]+)"', report)]
    assert [(out / link).is_file() for link in links] == [True] * 3
    assert all("blank.png: No object was found" in text for text in (report, stderr))


def test_predict_evaluate_and_python_drop_the_same_objects(tmp_path):
    (scene,) = scenes("shapes", 1)
    save_image(tmp_path / "in/images/a.png", scene["image"])
    everything = objectwise.load("rc_shapes", restarts=1)(scene["image"])
    limit = max(found.area for found in everything.objects)
    kept = objectwise.load("rc_shapes", restarts=1, min_area=limit)(scene["image"])
    assert 0 < kept.count < everything.count
    flags = ("--model=rc_shapes", "--config.restarts=1", f"--config.min_area={limit}")
    out = tmp_path / "out"
    assert run(rc.APP, "predict", *flags, f"--input={tmp_path / 'in'}", f"--output={out}", "--export=imagej").code == 0
    np.testing.assert_array_equal(Image.open(out / "masks/a.png"), kept.segmentation)
    assert len(zipfile.ZipFile(out / "imagej/a.zip").namelist()) == kept.count
    save_image(tmp_path / "in/masks/a.png", kept.segmentation)
    assert json.loads(run(rc.APP, "evaluate", *flags, f"--data={tmp_path / 'in'}").stdout)["ari"] == 1


def test_a_plot_leaves_the_background_alone_wherever_its_slot_is():
    segmentation = np.full((40, 40), 2, np.uint8)
    segmentation[10:30, 10:30] = 0
    result = SegmentationResult.from_slots(np.full((40, 40, 1), 9, np.uint8), segmentation, np.zeros((3, 1)))
    assert [found.identity for found in result.objects] == [0]
    np.testing.assert_array_equal((np.asarray(result.plot()) != 9).any(axis=-1), segmentation == 0)


@pytest.mark.parametrize(
    ("width", "slots", "words"),
    [(2, (1, 1, 1), "one slot and the objects are far too small"), (9, (2, 2, 2), "one slot."), (9, (1, 2, 3), "")],
)
def test_training_names_object_size_when_objects_are_tiny_or_share_a_slot(width, slots, words):
    class Model:
        object_size = 17.0

    labels, check = np.zeros((48, 48), int), CollapseCheck(Model())
    for index, slot in enumerate(slots):
        labels[15 * index : 15 * index + width, :width] = slot
    for _ in range(4):
        check.add(np.eye(4)[labels].transpose(2, 0, 1), np.eye(4), np.uint8(255) * (labels[..., None] > 0))
    assert [words in warning and "object_size" in warning for warning in check.warnings()] == [True] * bool(words)
