"""TFDS's real download, from a server on loopback."""

import functools
import http.server
import threading
from concurrent import futures

import numpy as np
import pytest
import tensorflow_datasets as tfds
from helpers import write_idx

from objectwise.data.errors import UserError
from objectwise.data.readers import public


@pytest.fixture
def served(tmp_path, monkeypatch):
    """Yields the folder from which TFDS now takes MNIST."""
    from tensorflow_datasets.core.utils import gcs_utils
    from tensorflow_datasets.image_classification import mnist

    (folder := tmp_path / "served").mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setattr(mnist.MNIST, "URL", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setattr(gcs_utils, "_is_gcs_disabled", True)
        for name in ("_TRAIN_EXAMPLES", "_TEST_EXAMPLES"):
            monkeypatch.setattr(mnist, name, 6)
        # TFDS read its environment when it was imported, and these digits must never reach a user's folder.
        monkeypatch.setattr(tfds, "load", functools.partial(tfds.load, data_dir=tmp_path / "tfds"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        jobs, submit = [], futures.ThreadPoolExecutor.submit

        def noted(*arguments, **keywords):
            jobs.append(job := submit(*arguments, **keywords))
            return job

        monkeypatch.setattr(futures.ThreadPoolExecutor, "submit", noted)
        yield folder
        futures.wait(jobs)  # When one file fails, TFDS goes on with the others, whose retries would log in later tests.
        server.shutdown()


def test_mnist_is_downloaded_and_stdout_stays_clean(served, capsys):
    digits = np.random.default_rng(0).integers(256, size=(6, 28, 28))
    for prefix in ("train", "t10k"):
        write_idx(served / f"{prefix}-images-idx3-ubyte.gz", digits)
        write_idx(served / f"{prefix}-labels-idx1-ubyte.gz", np.arange(6))
    images, labels = public.download("mnist", "test", "MNIST", "")
    np.testing.assert_array_equal(images[np.argsort(labels), ..., 0], digits)
    assert not capsys.readouterr().out


def test_only_a_failed_download_blames_the_connection(served, monkeypatch):
    with pytest.raises(UserError, match=r"check the connection.*404.*The cure"):
        public.download("mnist", "test", "MNIST", "The cure.")
    monkeypatch.setattr(tfds, "load", lambda *_, **__: __import__("a_missing_package"))
    with pytest.raises(UserError, match=r"could not be prepared.*a_missing_package"):
        public.download("mnist", "test", "MNIST", "")
