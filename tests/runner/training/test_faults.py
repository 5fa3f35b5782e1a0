"""Nothing is lost: kills, damage, full disks and bad losses."""

import errno
import json
import os
import shutil
import signal

import pytest
import tensorflow as tf
from helpers import (
    assert_refused,
    assert_same_weights,
    finish,
    process,
    run,
    small,
    train,
    wait_for_checkpoint,
    workers,
)

from objectwise.apps.rc import APP
from objectwise.runner.run_folder import RunFolder
from objectwise.runner.training import checkpoints

pytestmark = pytest.mark.usefixtures("optimised_graphs")
SETTINGS = {"preset": "superposition", "steps": 400, "restarts": 1, "adam_epsilon": 1e-3}
FLAGS = [*small(APP, **SETTINGS), "--checkpoint_every=10", "--compiler=xla"]


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    run_dir = tmp_path_factory.mktemp("reference")
    assert run(APP, "train", f"--run_dir={run_dir}", *FLAGS).code == 0
    return run_dir


@pytest.fixture
def copy(reference, tmp_path):
    return shutil.copytree(reference, tmp_path / "run")


def resume(run_dir):
    return run(APP, "train", f"--run_dir={run_dir}", *FLAGS)


@pytest.mark.slow
def test_sigterm_saves_and_a_kill_resumes_to_the_same_weights(reference, tmp_path):
    for step, number, code in ((20, signal.SIGTERM, 143), (200, signal.SIGKILL, -9)):
        with process(APP, "train", f"--run_dir={tmp_path}", *FLAGS) as child:
            wait_for_checkpoint(tmp_path, step, child)
            child.send_signal(number)
            result = finish(child)
        assert result.code == code
        if number == signal.SIGTERM:
            assert f"saved at step {checkpoints.latest(tmp_path / 'checkpoints').progress.step}." in result.stderr
    assert "Resuming" in resume(tmp_path).stderr
    assert_same_weights(tmp_path, reference)


@pytest.mark.slow
def test_workers_match_one_device_after_one_is_killed_and_only_the_chief_writes(reference, tmp_path):
    folders = [tmp_path / "chief", tmp_path / "other"]
    with workers(APP, folders, *FLAGS) as (chief, other):
        wait_for_checkpoint(folders[0], 50, chief)
        other.kill()
        assert finish(chief).code != 0
    with workers(APP, folders, *FLAGS) as children:
        assert all("Resuming" in result.stderr and result.code == 0 for result in map(finish, children))
    assert not folders[1].exists()
    assert_same_weights(folders[0], reference, 1e-4)


@pytest.mark.parametrize("damage", [lambda b: b[: len(b) // 2], lambda b: b[:3000] + bytes([b[3000] ^ 1]) + b[3001:]])
def test_a_damaged_checkpoint_falls_back_with_a_warning(damage, reference, copy):
    last = copy / "checkpoints/step-00000400.npz"
    last.write_bytes(damage(last.read_bytes()))
    stderr = resume(copy).stderr
    assert f"{last} is damaged" in stderr
    assert "Resuming from step 390" in stderr
    assert_same_weights(copy, reference)


def test_a_run_whose_checkpoints_are_all_damaged_is_not_started_again(copy):
    for path in (copy / "checkpoints").iterdir():
        path.write_bytes(b"")
    assert_refused(resume(copy), "every checkpoint is damaged")


def test_a_full_disk_keeps_the_last_good_checkpoint(reference, tmp_path, monkeypatch):
    def fsync(descriptor):
        if (tmp_path / "checkpoints/step-00000010.npz").exists():
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        result = resume(tmp_path)
    assert (result.code, "No space left" in result.stderr) == (1, True)
    assert sorted(os.listdir(tmp_path / "checkpoints")) == ["step-00000000.npz", "step-00000010.npz"]
    assert resume(tmp_path).code == 0
    assert_same_weights(tmp_path, reference)


def test_a_loss_that_is_not_finite_stops_the_run(tmp_path):
    result = train(APP, tmp_path, "--checkpoint_every=1", **SETTINGS, optimizer="sgd", learning_rate=1e30)
    kept = checkpoints.latest(tmp_path / "checkpoints")
    assert (result.code, "not finite" in result.stderr) == (1, True)
    assert f"keeps the checkpoint of step {kept.progress.step}." in result.stderr
    assert all(tf.reduce_all(tf.math.is_finite(array)) for array in kept.under("model/").values())


def test_a_run_folder_in_use_is_refused(copy):
    with RunFolder(copy).locked():
        assert_refused(resume(copy), copy, "in use")


def test_an_export_appears_whole_or_not_at_all(reference, tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    command = ("export", f"--run_dir={reference}", f"--output={tmp_path}")
    (tmp_path / "7").mkdir()
    with monkeypatch.context() as patch:
        patch.setattr("objectwise.exported.warmup.write", full)
        assert run(APP, *command).code == 1
    assert os.listdir(tmp_path) == ["7"]
    assert run(APP, *command).stdout == f"{tmp_path / '8'}\n"
    for path in (tmp_path / "8/variables").glob("*data*"):
        path.write_bytes(path.read_bytes()[:100])
    assert_refused(run(APP, "evaluate", f"--model={tmp_path}"), tmp_path / "8", "damaged")


@pytest.mark.parametrize(("change", "cause"), [({"format_version": 2}, "newer"), ({"format_version": None}, "damaged")])
def test_a_newer_or_damaged_run_folder_is_refused(change, cause, copy):
    (copy / "run.json").write_text(json.dumps(json.loads((copy / "run.json").read_text()) | change))
    assert_refused(resume(copy), "run.json", cause)
    assert_refused(run(APP, "evaluate", f"--model={copy}"), "run.json", cause)
