"""Tracking with no first box: what `predict` writes, what `evaluate` scores, and what a fixed camera teaches."""

import csv
import functools

import numpy as np
import pytest
from helpers import assert_refused, run, save_image
from skimage import data, draw

import objectwise
from objectwise.apps import affinity, default, tally
from objectwise.apps.default.fixed_camera import lookout, survey
from objectwise.data.errors import UserError
from objectwise.data.readers import detections
from objectwise.metrics.boxes import pairwise_iou
from objectwise.runner.reporting.found_object import FoundObject
from objectwise.runner.tasks.discovery import camera, linking

GROUND = data.astronaut()[::2, ::2] // 2 + 60


def rows_of(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()))


@pytest.fixture(scope="module")
def street(tmp_path_factory):
    """One walks right, and is missed for four frames. One stands on the line. A false box flickers."""
    folder, lines, truth = tmp_path_factory.mktemp("street"), [], []
    for frame in range(30):
        save_image(folder / f"img1/{frame:03}.png", GROUND)
        walker, stander = f"{11 + 6 * frame},41,20,40", f"{90.5 + frame % 2},151,20,40"
        truth += [f"{frame + 1},1,{walker},1,-1,-1,-1", f"{frame + 1},2,{stander},1,-1,-1,-1"]
        lines += [f"{frame + 1},-1,{walker},0.9"] * (not 20 <= frame < 24) + [f"{frame + 1},-1,{stander},0.9"]
        lines += [f"{frame + 1},-1,200,200,9,9,0.9"] * (frame == 5)
    (folder / "gt.txt").write_text("\n".join(truth))
    (folder / "det.txt").write_text("\n".join(lines))
    return folder


def test_another_detectors_boxes_become_tracks_a_table_and_crossings(street, tmp_path):
    flags = (f"--input={street / 'img1'}", f"--detections={street / 'det.txt'}", "--line=100,0,100,256")
    assert run(tally.APP, "predict", "--model=tally_general", *flags, f"--output={tmp_path}").code == 0
    tracks = np.loadtxt(tmp_path / "tracks.txt", delimiter=",")
    walker = tracks[tracks[:, 1] == 1]
    np.testing.assert_allclose(walker[:, 2], 11 + 6 * np.arange(30), atol=0.01)
    assert np.flatnonzero(walker[:, 6] < 0.5).tolist() == [20, 21, 22, 23]
    first, _ = rows_of(tmp_path / "tracks.csv")
    assert [float(first[key]) for key in ("first_frame", "last_frame", "path_length")] == [1, 30, 6 * 29]
    assert [row["count"] for row in rows_of(tmp_path / "track_counts.csv")] == ["2"] * 30
    assert rows_of(tmp_path / "crossings.csv") == [{"frame": "15", "identity": "1", "direction": "right"}]


def test_evaluate_scores_tracks_without_first_boxes(street):
    flags = ("--model=affinity_photos", f"--data={street}", f"--detections={street / 'det.txt'}")
    scores = run(affinity.APP, "evaluate", *flags).json
    assert (scores["mota"], scores["idf1"]) == (1, 1)
    assert 0.95 < scores["hota"] <= 1


@pytest.mark.parametrize("line", ["1,2,3", "1,2,1,2", "a,b,c,d", "0,0,nan,1"])
def test_a_wrong_line_is_refused(street, tmp_path, line):
    flags = ("--model=tally_general", f"--input={street / 'img1'}", f"--output={tmp_path}", f"--line={line}")
    assert_refused(run(tally.APP, "predict", *flags), "X,Y,X,Y")


@pytest.mark.parametrize(
    "text",
    [
        "1,-1,11,21,30.5,40,0.9,-1,-1,-1\n",
        "\ufeffframe;id;bb_left;bb_top;bb_width;bb_height;conf\r\n1;-1;11;21;30,5;40;0,9\r\n\r\n",
        "0 -1 11 21 30.5 40 0.9",
        "frame,id,x,y,w,h,score\n1,,11,21,30.5,40,0.9",
    ],
)
def test_detections_are_read_however_they_were_saved(tmp_path, text):
    (tmp_path / "det.txt").write_text(text, encoding="utf-8")
    np.testing.assert_equal(detections.read(tmp_path / "det.txt"), {0: np.array([[10, 20, 30.5, 40, 0.9]])})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("frame,id,x1,y1,x2,y2,score\n1,-1,1,2,30,40,1", "its columns are"),
        ("1,-1,1,2,30,40,1\n2,-1,1,2,x,40,1", "line 2"),
        ("1,-1,1,2,0,40,1", "no area"),
        ("1,-1,0.1,0.2,0.3,0.4,1", "shares of the frame"),
        ("nothing here", "no boxes"),
    ],
)
def test_wrong_detections_are_refused(tmp_path, text, cause):
    (tmp_path / "det.txt").write_text(text)
    with pytest.raises(UserError, match=cause):
        detections.read(tmp_path / "det.txt")


def test_the_camera_tells_a_pan_from_a_cut_and_from_an_object_on_a_plain_ground():
    wide, plain = data.astronaut(), np.full((2, 256, 256, 3), 90, np.uint8)
    plain[0, 50:90, 50:90] = plain[1, 50:90, 60:100] = 250
    frames = [wide[:256, :256], wide[:256, :256], wide[6:262, 40:296], data.coffee()[:256, :256], *plain]
    _, still, pan, cut, _, of_object = (move for _, move in camera.with_moves(frames))
    assert still == of_object == camera.Move(None)
    np.testing.assert_allclose(pan.matrix, [[1, 0, -40], [0, 1, -6]], atol=0.3)
    assert (cut.is_cut, pan.is_cut) == (True, False)


def test_only_what_moves_against_the_backdrop_is_a_track_and_a_cut_ends_it():
    def seen(frame):
        boxes = [(200 - 5 * frame, 10, 20, 20), (200, 100, 20, 20)]  # The camera follows the second.
        move = camera.Move(np.array([[1, 0, -5], [0, 1, 0]]), is_cut=frame == 15)
        return linking.Seen(GROUND, [FoundObject(0, box, 400, 1.0, np.zeros(0)) for box in boxes], move)

    frames = list(linking.linked(map(seen, range(30)), linking.Rules(must_move=True)))
    assert [[found.identity for found in frame.objects] for frame in frames] == [[1, 2]] * 15 + [[3, 4]] * 15
    assert [[found.identity for found in frame.tracks] for frame in frames] == [[2]] * 15 + [[4]] * 15


def test_a_stream_gives_each_result_before_it_reads_on_and_says_if_nothing_moves():
    read, frame = [], np.full((80, 120, 3), 110, np.uint8)
    frame[20:50, 30:60] = (255, 0, 0)
    results = objectwise.load("affinity_photos", patches=96).track(read.append(x) or frame for x in range(3))
    with pytest.warns(UserWarning, match="Nothing moves"):
        assert [(len(read), result.tracks) for result in results] == [(1, []), (2, []), (3, [])]


def test_the_default_follows_every_cell_of_a_crowd_and_its_divisions(tmp_path):
    rng = np.random.default_rng(0)
    for frame in range(14):
        pixels = rng.normal(20, 3, (200, 240))
        for index, (row, column) in enumerate(np.mgrid[35:200:60, 35:240:55].reshape(2, -1).T):
            for shift, radius in ((-10, 7), (10, 7)) if index == 0 and frame >= 7 else ((0, 11),):
                pixels[draw.disk((row + frame / 2, column + shift), radius)] += 160
        save_image(tmp_path / f"cells/{frame}.png", pixels.astype(np.uint8))
    flags = ("--model=affinity_photos", f"--input={tmp_path / 'cells'}", "--video", f"--output={tmp_path / 'out'}")
    assert run(default.EITHER, "predict", *flags).code == 0
    rows = rows_of(tmp_path / "out/tracks.csv")
    (parent,) = (row for row in rows if row["last_frame"] == "7")
    assert [(row["parent"], row["first_frame"]) for row in rows[12:]] == [(parent["identity"], "8")] * 2
    assert len(rows) == 14


@functools.cache
def walkers(frame):
    """Three on a patterned ground. From frame 40 on, two of them walk side by side."""
    boxes = np.array([(10 + 3 * frame, 40, 16, 40), (230 - 2.3 * frame if frame < 40 else 24 + 3 * frame, 42, 16, 40)])
    boxes, picture = np.vstack([boxes, (220 - 3 * frame, 160, 16, 40)]), GROUND.copy()
    for (x, y, width, height), colour in zip(boxes, [(200, 20, 20), (190, 30, 40), (10, 10, 200)], strict=True):
        picture[draw.ellipse(y + height / 2, x + width / 2, height / 2, width / 2)] = colour
    return picture, boxes


@pytest.mark.slow
def test_a_fixed_camera_teaches_a_lookout_that_parts_look_alikes_and_can_be_saved(tmp_path, monkeypatch):
    monkeypatch.setattr(lookout, "_FIRST_STEPS", 200)
    monkeypatch.setattr(lookout, "_LATER_STEPS", 400)
    known = survey.surveyed(walkers(frame)[0] for frame in range(60))
    assert known.is_fixed
    taught = lookout.Lookout.taught_by(known.frames, lambda picture: (np.ptp(picture, axis=-1) > 140).astype(int))
    (tmp_path / "camera.npz").write_bytes(taught.to_bytes())
    for watcher in (taught, lookout.Lookout.read(tmp_path / "camera.npz")):
        result, boxes = watcher(walkers(55)[0])
        strong = boxes[[found.identity - 1 for found in result.objects if found.score > lookout.STRONG]]
        assert len(strong) == 3
        assert pairwise_iou(walkers(55)[1], strong).max(axis=1).min() > 0.6


def test_a_moving_camera_is_not_fixed_and_a_wrong_camera_file_is_refused(tmp_path):
    assert not survey.surveyed(data.astronaut()[:256, x : x + 256] for x in range(40)).is_fixed
    (tmp_path / "camera.npz").write_text("no archive")
    with pytest.raises(UserError, match=r"not a camera\.npz"):
        lookout.Lookout.read(tmp_path / "camera.npz")
