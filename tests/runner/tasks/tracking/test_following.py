import numpy as np
import pytest
import tensorflow as tf
from helpers import write_tracks

from objectwise import models
from objectwise.data.errors import UserError
from objectwise.data.readers.annotations import SetAside, Sighting
from objectwise.runner import datasets
from objectwise.runner.reporting.tracks_output import Tracked
from objectwise.runner.tasks.tracking import following
from objectwise.runner.tasks.tracking.settings import TrackingConfig
from objectwise.runner.tasks.tracking.task import Tracking
from objectwise.runner.tasks.tracking.video_scores import VideoScores


class Drifter(models.TrackingModel):
    """Moves each box a pixel right in each frame, and is confident unless the frame is black."""

    state_sizes = (4,)
    objective = None

    def start(self, frame, boxes):
        lit = tf.cast(tf.reduce_max(frame) > 0, tf.float32)
        return {"boxes": boxes, "presence": lit + 0 * boxes[..., 0], "state": boxes}

    def step(self, frame, state):
        return self.start(frame, state + tf.constant([1.0, 0, 0, 0]))


MODEL, LIT = Drifter(), np.ones((20, 30, 1), np.uint8)


def lefts(frames, sightings, **settings):
    found = following.tracks(MODEL, frames, sightings, TrackingConfig(**settings))
    return [dict(zip(now.identities, now.boxes[:, 0].tolist(), strict=True)) for now in found]


def test_key_frames_correct_a_track_and_take_up_one_that_ended():
    given = [Sighting(frame, 7, (left, 2, 4, 4), 0) for frame, left in ((0, 1), (2, 10), (5, 20))]
    frames = [LIT, LIT, LIT, 0 * LIT, LIT, LIT, LIT]
    assert lefts(frames, given, lost_frames=1) == [{7: 1}, {7: 2}, {7: 3}, {7: 4}, {}, {}, {}]
    assert lefts(frames, given, lost_frames=1, key_frames=True) == [
        {7: 1},
        {7: 2},
        {7: 10},
        {7: 11},
        {},
        {7: 20},
        {7: 21},
    ]


def test_a_track_ends_as_it_leaves_but_not_as_it_enters():
    found = lefts([LIT] * 7, [Sighting(0, 1, (25, 2, 4, 4), 0), Sighting(0, 2, (-9, 2, 10, 4), 0)])
    assert [list(now) for now in found] == [[1, 2]] * 5 + [[2]] * 2


def test_video_scores_equal_a_count_by_hand():
    left, right = (0, 0, 10, 10), (50, 0, 10, 10)
    truth = [Sighting(frame, key, box, 0) for frame in range(4) for key, box in ((1, left), (2, right))]
    rows = [({1: left, 2: right}, [1, 1]), ({1: (0, 0, 10, 7.2), 2: right}, [1, 0.2]), ({1: right}, [0.9]), ({}, [])]
    scores = VideoScores()
    scores.add((Tracked(LIT, list(x), np.reshape(list(x.values()), (-1, 4)), np.array(p)) for x, p in rows), truth)
    assert {key: value for key, value in scores.result().items() if key != "hota"} == pytest.approx(
        {
            "iou": 1.72 / 6,
            "success_auc": (15 + 20) / (21 * 6),
            "mota": 1 - (3 + 1) / 8,  # Three misses and a switch.
            "idf1": 2 * 4 / (8 + 5),
            "identity_switches": 1,
            "confident_on_target": 0.5,
            "confident_when_lost": 1.0,
            "examples": 1,
        }
    )


def test_a_box_on_a_distractor_is_not_false_but_one_on_another_unscored_object_is():
    boxes = np.array([(0, 0, 10, 10), (20, 0, 10, 10), (40, 0, 10, 10)], float)
    truth = [Sighting(frame, 1, tuple(boxes[0]), 0) for frame in range(2)]
    set_aside = [SetAside(frame, tuple(boxes[row]), row == 1) for frame in range(2) for row in (1, 2)]
    scores = VideoScores()
    scores.add([Tracked(LIT, [1, 2, 3], boxes, np.ones(3))] * 2, truth, set_aside)
    assert scores.result()["mota"] == 1 - 2 / 2
    assert scores.result()["idf1"] == pytest.approx(2 * 2 / (2 + 4))


def test_a_box_in_shares_of_the_frame_is_refused():
    with pytest.raises(UserError, match="smaller than a pixel"):
        lefts([LIT], [Sighting(0, 1, (0.1, 0.2, 0.3, 0.4), 0)])


def test_evaluate_never_restarts_from_the_truth_unless_windows_are_asked_for(tmp_path):
    def scores(**settings):
        config = TrackingConfig(**settings)
        return Tracking().evaluate(MODEL, Tracking().open(tmp_path, False, config), config)

    write_tracks(tmp_path, count=1, length=10)  # Its box is 12 wide, and moves two pixels in each frame.
    lags = np.arange(1, 10)
    ious = (12 - lags) / (12 + lags)
    assert scores(key_frames=True)["iou"] == pytest.approx(ious.mean())
    assert scores(test_from=0.5)["iou"] == pytest.approx(ious[:4].mean())
    windows = scores(windows=True, test_frames=2)
    assert (windows["iou"], windows["blackout_iou"], windows["examples"]) == pytest.approx((ious[0], ious[0], 5))


def test_a_cap_on_the_examples_is_told_and_the_videos_are_still_known_as_trained_on(tmp_path, caplog):
    config = TrackingConfig(train_frames=2, crop_size=32, clips=4, train_examples=3)
    source = datasets.training_source(Tracking(), config, config.stages()[0], write_tracks(tmp_path, count=2), None)
    assert Tracking().adapt(config, source).trained_on == "street0:2,street1:2"
    assert [len(list(source())) for _ in range(2)] == [3, 3]
    assert caplog.text.count("only the first 3 examples") == 1
