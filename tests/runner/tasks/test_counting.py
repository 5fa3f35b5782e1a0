import dataclasses
import itertools
import json

import numpy as np
import pytest
from helpers import run, save_image, train, write_tracks

from objectwise.apps import air, sqair
from objectwise.data import catalog
from objectwise.data.readers import annotations, cctv
from objectwise.metrics import counting
from objectwise.runner.tasks.counting.clips import ClipCounting
from objectwise.runner.tasks.counting.scores import Scores


@pytest.mark.parametrize(("counts", "word"), [([0], "to 0"), ([3], "maximum"), ([0, 1, 3], None)])
def test_a_collapsed_count_is_noticed_without_labels(counts, word):
    scores = Scores()
    for count in counts * 20:
        scores.add_objects(np.full((4, 4, 1), 255), {"presence": np.arange(3) < count}, None)
    assert [word in warning for warning in scores.warnings(3)] == [True] * bool(word)


def test_cctv_keeps_what_moves_and_training_reads_no_boxes(tmp_path):
    ground = np.random.default_rng(0).integers(150, 256, (8, 20, 3), np.uint8)
    frames = [np.where(np.arange(20)[:, None] == column, 0, ground).astype(np.uint8) for column in range(9)]
    assert [np.flatnonzero(x.any(axis=(0, 2))).tolist() for x in cctv.foregrounds(frames)] == [[x] for x in range(9)]

    street = write_tracks(tmp_path, count=1, length=30) / "street0"
    config = dataclasses.replace(
        sqair.APP.preset("pedestrians"), frame_width=96, image_height=32, image_width=32, clips=9
    )
    scored = [item.load() for item in ClipCounting().open(street, False, config)()]
    assert sorted(int((clip["boxes"][0, :, 2] > 0).sum()) for clip in scored) == [0, 1]
    (street / "gt/gt.txt").write_text("1,1,broken")
    assert {item.load()["frames"].shape for item in ClipCounting().open(street, True, config)()} == {(5, 32, 32, 1)}


@pytest.mark.slow
def test_each_stage_of_a_curriculum_is_validated_at_its_own_length(fake_mnist, tmp_path):
    settings = {"first_frames": 1, "stage_steps": 1, "validate_every": 1, "steps": 2, "num_objects": 1}
    assert train(sqair.APP, tmp_path, f"--mnist_dir={fake_mnist}", **settings).json["steps"] == 2


@pytest.mark.slow
def test_shipped_models_count_track_and_continue_a_users_digits(real_data, tmp_path):
    clips = catalog.SETS["moving_mnist"].examples("test", 0, real_data / "mnist")
    clip = next(x for x in clips if (x["digits"] >= 0).all() and (x["boxes"][:4, :, :2] < 32).all())
    for index, frame in enumerate(clip["frames"][:4]):
        save_image(tmp_path / f"in/{index}.png", frame.repeat(2, 0).repeat(3, 1))
    paths = (f"--input={tmp_path / 'in'}", f"--output={tmp_path / 'out'}")
    assert run(air.APP, "predict", "--model=air_multi_mnist", *paths).code == 0
    line = json.loads((tmp_path / "out/objects.jsonl").read_text().splitlines()[0])
    truth = clip["boxes"] * np.float32([3, 2, 3, 2])
    assert [iou > 0.6 for *_, iou in counting.matches(truth[0], np.array([x["box"] for x in line["objects"]]))] == [
        True
    ] * 2
    assert run(sqair.APP, "predict", "--model=sqair_moving_mnist", *paths).code == 0
    assert [one[:2] for one in annotations.read(tmp_path / "out/tracks.txt")] == list(
        itertools.product(range(4), (1, 2))
    )
    assert run(sqair.APP, "sample", "--model=sqair_moving_mnist", *paths, "--frames=2", "--samples=3").code == 0
    boxes = np.load(tmp_path / "out/samples.npz")["boxes"]
    assert boxes.shape == (3, 5, 3, 4)
    assert not np.ptp(boxes[:, 2], axis=0).any()
    assert np.ptp(boxes[:, 4], axis=0).any()
