"""What several test files need: running commands, and writing small inputs."""

import contextlib
import gzip
import io
import itertools
import json
import logging
import os
import socket
import struct
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from PIL import Image

from objectwise.data.generators import generated
from objectwise.runner import cli
from objectwise.runner.training import checkpoints

ROOT = Path(__file__).parents[1]
EXHAUSTIVE = [pytest.mark.slow, pytest.mark.exhaustive]
_SMALL = {"batch_size": 6, "train_examples": 24, "validation_examples": 4, "test_examples": 8, "warmup_steps": 0}
_SMALL |= {"steps": 6, "restarts": 2, "iterations": 2, "hidden_size": 16}
_SMALL |= {"particles": 4, "served_particles": 4, "test_particles": 64, "width": 8}
_SMALL |= {"train_iterations": 1, "train_frames": 2, "test_frames": 2, "state_size": 8}
_SMALL |= {"first_frames": 0, "clips": 24, "crop_size": 32, "glimpse_size": 16, "likelihood_examples": 2}
_SMALL |= {"longest_frames": 0, "candidates": 1, "kl_warmup": 0}
_SMALL |= {"given_frames": 2, "future_frames": 1, "trained_future": 1}
_SMALL |= {"pretrained": ""}  # Tests need no network.
_SMALL |= {"widths": "16,8", "depth": 1, "object_delay": 0, "num_parts": 4, "running_usage": True}


class Result(NamedTuple):
    code: int
    stdout: str
    stderr: str

    @property
    def json(self):
        assert self.code == 0, self.stderr
        return json.loads(self.stdout)


def small(app, preset=None, **settings):
    """Returns flags that shrink any preset to a few steps on a few examples."""
    fields = vars(app.preset(preset or app.default_preset(own_data=False)))
    chosen = {name: value for name, value in _SMALL.items() if name in fields}
    if fields.get("crops"):  # It keeps the width of the model that it starts from.
        chosen |= {"width": fields["width"], "crops": 24}
    if "scenes" in fields:  # A preset's own data set is small, and tests of scenes ask for them.
        chosen |= {"scenes": 0, "start": "", "vote_width": 8}
    chosen |= ({"dataset": "tetrominoes", "patches": 16} if "patches" in fields else {}) | settings
    return [*([f"--preset={preset}"] if preset else []), *(f"--config.{k}={v}" for k, v in chosen.items())]


def run(app, *arguments):
    """Runs a command in this process. Any exception but an exit fails the test, as a traceback would."""
    stdout, stderr = io.StringIO(), io.StringIO()
    logs = logging.StreamHandler(stderr)
    logging.getLogger("absl").addHandler(logs)
    try:
        with contextlib.redirect_stdout(stdout), contextlib.redirect_stderr(stderr):
            cli.main(app, [str(argument) for argument in arguments])
    except SystemExit as stop:
        return Result(stop.code or 0, stdout.getvalue(), stderr.getvalue())
    finally:
        logging.getLogger("absl").removeHandler(logs)


def train(app, run_dir, *flags, preset=None, **settings):
    return run(app, "train", f"--run_dir={run_dir}", "--strategy=single", *small(app, preset, **settings), *flags)


def assert_refused(result, *words):
    assert result.code == 2, result.stderr
    for word in words:
        assert str(word) in result.stderr


def weights(run_dir):
    return checkpoints.latest(run_dir / "checkpoints").under("model/")


def assert_same_weights(run_dir, other_dir, tolerance=0.0):
    ours, theirs = weights(run_dir), weights(other_dir)
    assert ours.keys() == theirs.keys()
    for name in ours:
        np.testing.assert_allclose(ours[name], theirs[name], rtol=0, atol=tolerance, err_msg=name)


@contextlib.contextmanager
def process(app, *arguments, env=None):
    """Runs a command as a process of its own, which does not outlive the block."""
    command = [sys.executable, "-m", f"objectwise.apps.{app.name}", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=os.environ | (env or {}), **pipes) as child:
        try:
            yield child
        finally:
            child.kill()


def finish(child):
    stdout, stderr = child.communicate(timeout=300)
    return Result(child.returncode, stdout, stderr)


@contextlib.contextmanager
def workers(app, run_dirs, *flags):
    """Starts one training process for each folder, joined over loopback."""
    with contextlib.ExitStack() as stack:
        ports = [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in run_dirs]
    cluster = {"worker": [f"127.0.0.1:{port}" for port in ports]}
    with contextlib.ExitStack() as stack:
        children = []
        for index, run_dir in enumerate(run_dirs):
            env = {"TF_CONFIG": json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})}
            children.append(stack.enter_context(process(app, "train", f"--run_dir={run_dir}", *flags, env=env)))
        yield children


def wait_for_checkpoint(run_dir, step, child):
    while not any(int(path.stem[5:]) >= step for path in (run_dir / "checkpoints").glob("step-*.npz")):
        assert child.poll() is None, child.stderr.read()
        time.sleep(0.005)


def scenes(name, count, split="test"):
    return list(itertools.islice(generated.generate(name, split), count))


def save_image(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels).save(path, **options)
    return path


def write_labelled_folder(folder, count=6, scale=(1, 1)):
    for index, scene in enumerate(scenes("tetrominoes", count)):
        for kind, key in (("images", "image"), ("masks", "label")):
            save_image(folder / kind / f"{index}.png", scene[key].repeat(scale[0], 0).repeat(scale[1], 1))
    return folder


def write_labelled_clips(folder, count=6):
    for index, clip in enumerate(scenes("moving_sprites", count)):
        for kind, key in (("images", "frames"), ("masks", "label")):
            for number, pixels in enumerate(clip[key][:2]):
                save_image(folder / kind / f"{index}/{number}.png", pixels[::4, ::2])
    return folder


def write_classes(folder):
    for index, scene in enumerate(scenes("tetrominoes", 6)):
        save_image(folder / ("cat", "dog", "cat+dog")[index % 3] / f"{index}.png", scene["image"][:20])
    return folder


def write_tracks(folder, count=6, length=2):
    """Writes sequences in MOTChallenge's layout. A textured 12×16 block moves 2 pixels right in each frame."""
    block = np.random.default_rng(0).integers(100, 256, (4, 3, 3), np.uint8).repeat(4, 0).repeat(4, 1)
    for sequence in (folder / f"street{index}" for index in range(count)):
        for frame in range(length):
            pixels = np.full((48, 96, 3), 20, np.uint8)
            pixels[10:26, 8 + 2 * frame : 20 + 2 * frame] = block
            save_image(sequence / f"img1/{frame + 1:06}.png", pixels)
        (sequence / "gt").mkdir()
        (sequence / "gt/gt.txt").write_text("".join(f"{t + 1},7,{9 + 2 * t},11,12,16,1,1,1\n" for t in range(length)))
    return folder


def write_points(folder):
    """Writes six scenes, each of a square and a triangle."""
    rng, rows = np.random.default_rng(0), ["scene,x,y,group"]
    for scene in range(6):
        for group, corners in (("square", [0, 1, 1j, 1 + 1j]), ("triangle", [0, 2 + 1j, 2 - 1j])):
            moved = np.multiply(corners, complex(*rng.normal(size=2))) + complex(*rng.normal(size=2))
            rows += [f"{scene},{point.real},{point.imag},{group}" for point in moved]
    return write_lines(folder, rows)


def write_lines(folder, lines):
    folder.mkdir()
    (folder / "lines.txt").write_text("\n".join(map(str, lines)))
    return folder


def write_idx(path, array):
    content = struct.pack(f">4B{array.ndim}I", 0, 0, 8, array.ndim, *array.shape) + array.astype(np.uint8).tobytes()
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)


def write_digits(folder, seed=0):
    """Writes random blots in MNIST's format."""
    rng = np.random.default_rng(seed)
    for prefix, count in (("train", 600), ("t10k", 50)):
        blots = np.pad(rng.integers(256, size=(count, 16, 10)), ((0, 0), (6, 6), (9, 9)))
        write_idx(folder / f"{prefix}-images-idx3-ubyte.gz", blots)
        write_idx(folder / f"{prefix}-labels-idx1-ubyte", rng.integers(10, size=count))
    return folder
