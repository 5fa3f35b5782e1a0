"""The point process against enumeration, and forecasts of a user's tracks."""

import itertools
import json

import numpy as np
import pytest
from helpers import assert_refused, run, write_tracks
from small_models import SMALL, make, normal

import objectwise
from objectwise.apps import all_apps
from objectwise.data.errors import UserError
from objectwise.models.forecasting import dsf
from objectwise.runner.tasks.forecasting import displacement

APP = all_apps()["dsf"]


def kernel(seed, count=5):
    vectors = normal(count, count + 1, seed=seed) * 0.6
    return vectors @ vectors.T


def determinant(matrix, items):
    return np.linalg.det(matrix[np.ix_(items, items)])


@pytest.mark.parametrize("seed", range(3))
def test_the_expected_count_is_the_mean_size_of_all_subsets(seed):
    subsets = [x for size in range(6) for x in itertools.combinations(range(5), size)]
    chances = [determinant(kernel(seed), list(x)) if x else 1 for x in subsets]
    expected = np.average(list(map(len, subsets)), weights=chances)
    assert float(dsf.expected_count(kernel(seed)[None])[0]) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_the_greedy_search_takes_what_raises_the_determinant_most(seed):
    matrix, taken, rises = kernel(seed), [], []
    while len(taken) < 5:
        best = max(set(range(5)) - set(taken), key=lambda item: determinant(matrix, [*taken, item]))
        rises.append(not taken or determinant(matrix, [*taken, best]) >= determinant(matrix, taken))
        taken.append(best)
    order, distinct = dsf.most_diverse(matrix[None])
    assert (order[0].numpy().tolist(), distinct[0].numpy().tolist()) == (taken, rises)


def test_a_centred_model_moves_its_futures_with_the_past():
    model, past = make("DiverseForecaster", centred=True, unit=3.0), SMALL["DiverseForecaster"][1]["past"]
    here, there = (model({"past": past + shift})["futures"] for shift in (0, 40))
    np.testing.assert_allclose(there, here + 40, atol=1e-3)


def test_errors_are_of_the_nearest_future_and_the_baseline_goes_straight_on():
    past = np.float32([[[0, 0], [3, 4]]])
    straight = displacement.constant_velocity(past, (1, 1, 2), 0, 0)
    np.testing.assert_allclose(straight, [[[[6, 8], [9, 12]]]])
    futures = np.concatenate([np.add(straight, [[0, 1], [0, 3]]), np.add(straight, [[0, 9], [0, 2]])], axis=1)
    assert displacement.errors(futures, straight[0], [[0]]) == {"ade": 2, "fde": 2}


@pytest.mark.slow
def test_it_learns_a_file_of_tracks_and_draws_their_futures(tmp_path):
    rows = [
        f"{t + 1},{key},{20 + speed * t},{30 * key},10,20,1,-1,-1,-1"
        for key, speed in enumerate((2, 3, 4), 1)
        for t in range(40)
    ]
    (tmp_path / "tracks.txt").write_text("\n".join([*rows, "5,9,1,1,10,20,1,-1,-1,-1"]))
    tracks, model = tmp_path / "tracks.txt", f"--model={tmp_path / 'run'}"
    assert run(APP, "train", f"--data={tracks}", f"--run_dir={tmp_path / 'run'}", "--steps=400").code == 0
    assert run(APP, "evaluate", model, f"--data={tracks}").json["ade"] < 4
    scene = f"--config.scene={write_tracks(tmp_path / 'video', count=1, length=30) / 'street0'}"
    result = run(
        APP, "predict", model, f"--input={tracks}", f"--output={tmp_path / 'out'}", scene, "--config.from_frame=25"
    )
    assert result.code == 0
    found = [json.loads(line) for line in (tmp_path / "out/futures.jsonl").read_text().splitlines()]
    assert [(x["identity"], x["frame"], np.shape(x["futures"])) for x in found] == [
        (k, 25, (10, 12, 2)) for k in (1, 2, 3)
    ]
    assert np.linalg.norm(np.subtract(found[1]["futures"], (24 + 3 * 36, 69))[:, -1], axis=-1).min() < 8
    in_python = objectwise.load(tmp_path / "run")
    result = in_python([(24 + 3 * t, 69) for t in range(25)])
    np.testing.assert_allclose(result.futures, found[1]["futures"], atol=0.02)
    assert result.plot().width > 100
    with pytest.raises(UserError, match="has 2 positions"):
        in_python([(0, 0), (1, 1)])
    assert (
        "1 tracks are left out"
        in run(APP, "predict", model, f"--input={tracks}", f"--output={tmp_path / 'out'}").stderr
    )
    shipped = run(
        APP, "predict", "--model=dsf_crossroads_paper_small", f"--input={tracks}", f"--output={tmp_path / 'no'}"
    )
    assert_refused(shipped, "dsf train --data")
