"""A run that tries several starts, and goes on with the best."""

import json
import os
import signal

import numpy as np
import pytest
from helpers import assert_refused, assert_same_weights, finish, run, small, train, workers

from objectwise.apps import all_apps
from objectwise.runner import Config
from objectwise.runner.run_folder import RunFolder
from objectwise.runner.tasks.segmentation.collapse import CollapseCheck
from objectwise.runner.training import candidates, checkpoints
from objectwise.runner.training.stretches import Stretches

APP = all_apps()["rc"]
SETTINGS = {"candidates": 3, "trial_share": 0.5, "steps": 6}


def tried(run_dir, *flags):
    return train(APP, run_dir, "--compiler=plain", *flags, **SETTINGS)


def losses_of(run_dir):
    return RunFolder(run_dir).snapshot().record["candidate_losses"]


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    run_dir = tmp_path_factory.mktemp("candidates")
    result = tried(run_dir)
    assert result.json["steps"] == 6
    assert "3 candidates for 3 steps each" in result.stderr
    assert f"Number {np.argmin(losses_of(run_dir)) + 1} of 3 went on" in result.stderr
    return run_dir


def test_the_best_goes_on_as_if_it_had_been_alone(reference, tmp_path, monkeypatch):
    losses = losses_of(reference)
    assert len(set(losses)) == 3
    monkeypatch.setattr("objectwise.runner.training.train.seed_of", lambda *_: int(np.argmin(losses)))
    assert train(APP, tmp_path, "--compiler=plain", **SETTINGS | {"candidates": 1}).code == 0
    assert_same_weights(tmp_path, reference)


@pytest.mark.parametrize("stopped_at", [3, 5, 10])
def test_it_resumes_to_the_same_weights_wherever_it_stopped(reference, tmp_path, monkeypatch, stopped_at):
    def signalling(folder, checkpoint):
        original(folder, checkpoint)
        if checkpoint.progress.all_steps == stopped_at:
            os.kill(os.getpid(), signal.SIGINT)

    original = checkpoints.save
    with monkeypatch.context() as patch:
        patch.setattr(checkpoints, "save", signalling)
        assert tried(tmp_path, "--checkpoint_every=1").code == 130
    assert tried(tmp_path).code == 0
    assert losses_of(tmp_path) == losses_of(reference)
    assert_same_weights(tmp_path, reference)


def test_one_that_diverges_is_passed_over(reference, tmp_path, monkeypatch):
    def spoiled(self, *arguments, **named):
        taken, result = original(self, *arguments, **named)
        return taken, result._replace(finite=next(healthy, True))

    original, healthy = Stretches.take, iter([False])
    monkeypatch.setattr(Stretches, "take", spoiled)
    assert "not finite" in tried(tmp_path).stderr
    assert losses_of(tmp_path) == [None, *losses_of(reference)[1:]]


@pytest.mark.parametrize("flags", [(), ("--checkpoint_every=1",)])
def test_one_whose_last_step_spoils_its_weights_is_passed_over(reference, tmp_path, monkeypatch, flags):
    def spoiled(self, *arguments, **named):
        taken = original(self, *arguments, **named)
        if self.step == 3 and next(first, False):
            for variable in self.stepper.model.trainable_variables:
                variable.assign(np.nan * variable)
        return taken

    original, first = Stretches.take, iter([True])
    monkeypatch.setattr(Stretches, "take", spoiled)
    assert tried(tmp_path, *flags).code == 0
    assert losses_of(tmp_path) == [None, *losses_of(reference)[1:]]


def test_no_two_seeds_share_a_candidate():
    config = Config(candidates=100)
    assert len({candidates.seed_of(config, seed, number) for seed in range(50) for number in range(100)}) == 5000
    assert candidates.seed_of(Config(), 7) == 7


def test_fine_tuning_has_none_and_an_export_records_them(reference, tmp_path):
    flags = (f"--init_from={reference}", "--strategy=single", "--compiler=plain")
    assert run(APP, "train", f"--run_dir={tmp_path / 'tuned'}", *flags).code == 0
    assert json.loads((tmp_path / "tuned/run.json").read_text())["config"]["candidates"] == 1
    assert_refused(run(APP, "train", f"--run_dir={tmp_path / 'other'}", *flags, "--config.candidates=2"), "candidates")
    assert run(APP, "export", f"--run_dir={reference}", f"--output={tmp_path / 'served'}").code == 0
    assert "candidate_losses" in next((tmp_path / "served").rglob("*.json")).read_text()


@pytest.mark.slow
def test_two_workers_choose_the_same(reference, tmp_path):
    with workers(
        APP, [tmp_path / "chief", tmp_path / "other"], "--compiler=plain", *small(APP, **SETTINGS)
    ) as children:
        assert [finish(child).json["steps"] for child in children] == [6, 6]
    np.testing.assert_allclose(losses_of(tmp_path / "chief"), losses_of(reference), rtol=1e-3)


@pytest.mark.parametrize("is_blank", [True, False])
def test_a_model_that_draws_only_the_mean_colour_is_said_to_explain_nothing(is_blank):
    rng, check = np.random.default_rng(0), CollapseCheck()
    for image in rng.integers(256, size=(5, 8, 8, 3), dtype=np.uint8):
        check.add(rng.dirichlet([0.1] * 3, (8, 8)).transpose(2, 0, 1), rng.normal(size=(3, 4)))
        check.add_reconstruction(np.full((8, 8, 3), 0.5) if is_blank else image / 255, image)
    assert ["explains nothing" in warning for warning in check.warnings()] == [True] * is_blank
