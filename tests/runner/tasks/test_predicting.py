"""What `predict` does with several inputs, with stills beside video, and with a first mask's values."""

import csv
import fractions
import json

import numpy as np
import pytest
from helpers import assert_refused, run, save_image
from PIL import Image

import objectwise
from objectwise.apps import affinity
from objectwise.data import video_writing
from objectwise.data.readers.video import Video
from objectwise.runner.tasks.segmentation.photos import _mask_following, inference
from objectwise.runner.tasks.segmentation.photos._clip_scores import score_clips
from objectwise.runner.tasks.segmentation.results import SegmentationResult
from objectwise.runner.tasks.segmentation.scores import Scores

SQUARE = np.pad(np.full((8, 8, 3), 255, np.uint8), ((4, 4), (4, 12), (0, 0)))


def split(image, mask=None):
    segmentation = (image[..., 0] > 127).astype(np.uint8) if mask is None else mask
    return SegmentationResult.from_slots(image, segmentation, np.zeros((4, 1)), background=np.arange(4) == 0)


@pytest.fixture
def predict(monkeypatch, tmp_path):
    """Runs the command with a rule in the network's place: objects are bright, or stay where the first mask is."""
    monkeypatch.setattr(inference, "segment", lambda _, image: split(image))
    monkeypatch.setattr(_mask_following, "follow", lambda _, frames, mask: (split(frame, mask) for frame in frames))
    monkeypatch.chdir(tmp_path)
    return lambda *flags: run(affinity.APP, "predict", "--model=affinity_fast", "--output=out", *flags)


def write_clip(path):
    with video_writing.writer(path, fractions.Fraction(5)) as append:
        for _ in range(2):
            append(SQUARE)


def lines(folder):
    return list(map(json.loads, (folder / "out/objects.jsonl").read_text().splitlines()))


def coco_images(folder):
    return json.loads((folder / "out/coco.json").read_text())["images"]


def test_every_input_is_done_under_a_name_of_its_own(predict, tmp_path):
    names = ["a.jpg", "a.png", "day1/b.png", "day2/b.png"]
    for name in names:
        save_image(tmp_path / name, SQUARE)
    result = predict("--input=a.jpg", "--input", "a.png", "day1", "--input=day2/b.png", "--input=day1/b.png")
    assert result.code == 0, result.stderr
    assert [line["image"] for line in lines(tmp_path)] == names
    assert len({(tmp_path / "out" / line["mask"]).stat().st_ino for line in lines(tmp_path)}) == 4


def test_a_second_data_flag_is_refused_rather_than_dropped(tmp_path):
    result = run(affinity.APP, "evaluate", "--model=affinity_fast", f"--data={tmp_path}", f"--data={tmp_path.parent}")
    assert_refused(result, "--data", "one path")


def test_a_video_and_its_cover_are_both_done_and_the_report_names_what_is_not(predict, tmp_path):
    save_image(tmp_path / "in/clip.jpg", SQUARE)
    write_clip(tmp_path / "in/clip.mp4")
    (tmp_path / "in/slides.pdf").write_text("%PDF")
    assert predict("--input=in").code == 0
    rows = csv.DictReader((tmp_path / "out/objects.csv").read_text().splitlines())
    expected = [("clip.jpg", "", ""), ("", "clip.mp4", "0"), ("", "clip.mp4", "1")]
    assert [(row["image"], row["video"], row["frame"]) for row in rows] == expected
    assert all((tmp_path / "in" / image["file_name"]).is_file() for image in coco_images(tmp_path))
    assert "slides.pdf" in (tmp_path / "out/report.html").read_text()


def test_a_file_that_is_named_by_a_number_has_that_id_whatever_comes_before_it(predict, tmp_path):
    for name in ("1.png", "2 (copy).png", "2.png", "3.png"):
        save_image(tmp_path / "in" / name, SQUARE)
    assert predict("--input=in").code == 0
    ids = {image["file_name"]: image["id"] for image in coco_images(tmp_path)}
    assert ids == {"1.png": 1, "2.png": 2, "3.png": 3, "2 (copy).png": 4}
    assert [x["image_id"] for x in json.loads((tmp_path / "out/coco.json").read_text())["annotations"]] == [1, 4, 2, 3]


@pytest.mark.parametrize("values", [np.array([1001, 2001], np.uint16), np.array([128, 255], np.uint8)])
def test_the_values_of_a_first_mask_are_the_identities(predict, tmp_path, values):
    for frame in range(2):
        save_image(tmp_path / f"frames/{frame}.png", SQUARE)
    mask = np.zeros(SQUARE.shape[:2], values.dtype)
    mask[:4, :4], mask[8:, 8:] = values
    Image.fromarray(mask).save(tmp_path / "first.png")
    result = predict("--input=frames", "--mask=first.png")
    assert result.code == 0, result.stderr
    last = lines(tmp_path)[-1]
    assert [found["slot"] for found in last["objects"]] == [0, *values]
    np.testing.assert_array_equal(Image.open(tmp_path / "out" / last["mask"]), mask)
    assert [image["file_name"] for image in coco_images(tmp_path)] == ["0.png", "1.png"]


def test_a_video_is_measured_in_its_own_units_by_the_command_and_from_python(predict, tmp_path):
    (tmp_path / "frames").mkdir()
    for frame, value in enumerate((4000, 3900)):
        Image.fromarray(np.uint16(value) * (SQUARE[..., 0] > 0)).save(tmp_path / f"frames/{frame}.png")
    assert predict("--input=frames", "--video", "--pixel_size=0.5").code == 0
    written = csv.DictReader((tmp_path / "out/objects.csv").read_text().splitlines())
    tracked = (result.table()[0] for result in objectwise.load("affinity_fast", pixel_size=0.5).track("frames"))
    for rows in (written, tracked):
        assert [(float(x["intensity_mean_1"]), float(x["area_um2"])) for x in rows] == [(4000, 16), (3900, 16)]


def test_as_in_davis_neither_the_first_nor_the_last_frame_is_scored(monkeypatch):
    class Model:
        num_slots = 4

    monkeypatch.setattr(f"{score_clips.__module__}.follow", lambda _, frames, mask: map(split, frames))
    label = split(SQUARE).segmentation
    clip = [{"image": image, "label": label} for image in (0 * SQUARE, SQUARE, 0 * SQUARE)]
    assert score_clips(Model(), [Video("clip", "clip", lambda: iter(clip))])["j"] == 1


@pytest.mark.parametrize(("published", "expected"), [(False, 0), (True, 0.5)])
def test_an_image_without_objects_scores_1_only_in_the_published_protocol(published, expected):
    scores = Scores(empty_images_count=published)
    for label in ([[1, 1, 2, 2]], [[0, 0, 0, 0]]):
        scores.add(np.array(label, np.uint8), np.zeros((1, 4), np.uint8))
    assert scores.result()["fg_ari"] == expected


@pytest.mark.parametrize(("protocol", "under_the_crowd"), [("whole", -1), ("published", 0)])
def test_only_the_published_protocol_takes_a_crowd_for_background(tmp_path, protocol, under_the_crowd):
    save_image(tmp_path / "a.png", SQUARE)
    shapes = ([0, 0, 8, 0, 8, 8, 0, 8], [12, 8, 24, 8, 24, 16, 12, 16])
    annotations = [{"id": x, "image_id": 1, "iscrowd": x, "segmentation": [shapes[x]]} for x in (0, 1)]
    listed = [{"id": 1, "file_name": "a.png", "width": 24, "height": 16}]
    (tmp_path / "instances.json").write_text(json.dumps({"images": listed, "annotations": annotations}))
    config = affinity.APP.preset("fast").replaced(protocol=protocol)
    (item,) = affinity.APP.task_for(config).open(tmp_path, False, config)()
    assert item.load()["label"][[4, 12], [4, 18]].tolist() == [1, under_the_crowd]


def test_folders_of_frames_that_are_given_one_by_one_keep_their_names(predict, tmp_path):
    for name in ("a/0.png", "a/1.png", "b/cam/0.png"):
        save_image(tmp_path / name, SQUARE)
    assert predict("--input=a", "--input=b", "--video").code == 0
    assert [line["video"] for line in lines(tmp_path)] == ["a", "a", "b/cam"]
    assert [image["file_name"] for image in coco_images(tmp_path)] == ["a/0.png", "a/1.png", "b/cam/0.png"]
