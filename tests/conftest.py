import gc
import os
import tempfile
from pathlib import Path

import hypothesis
import pytest

gc.set_threshold(100_000, 10, 10)  # Tracing makes objects by the million, and few of them are garbage.
os.environ.setdefault("OMP_NUM_THREADS", "1")  # Its idle threads spin, on the other worker's core.
os.environ.setdefault("TF_CPU_ALLOCATOR_USE_BFC", "true")  # As the commands set it.
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=0")  # Tests compile far longer than they run.
os.environ["CUDA_VISIBLE_DEVICES"] = "-1"
os.environ.pop("TF_CONFIG", None)
_TFDS_FOLDER = tempfile.TemporaryDirectory()
os.environ["TFDS_DATA_DIR"] = _TFDS_FOLDER.name  # TFDS reads it once, as it is imported.

if os.environ.setdefault("KERAS_BACKEND", "tensorflow") == "tensorflow":
    import tensorflow as tf

    # Two devices for the mirrored strategy. They can only be made before TensorFlow's first operation.
    cpu = tf.config.list_physical_devices("CPU")[0]
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)

hypothesis.settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")
pytest.register_assert_rewrite("helpers")


def pytest_addoption(parser):
    parser.addoption("--optimise-graphs", action="store_true", help="let TensorFlow optimise in every test; slower")


def pytest_collection_modifyitems(items):
    """The longest tests go first, so that no worker is left with one at the end."""
    items.sort(key=lambda item: item.path.name not in ("test_toolchains.py", "test_tutorial.py"))


def pytest_collection_finish():
    gc.freeze()  # Modules are never garbage.


@pytest.fixture(scope="session", autouse=True)
def quick_graphs(pytestconfig):
    if os.environ["KERAS_BACKEND"] != "tensorflow":
        yield
        return
    from graph_modes import graphs

    with graphs(optimised=pytestconfig.getoption("--optimise-graphs")):
        yield


@pytest.fixture(scope="module")
def optimised_graphs():
    """For a file whose results must equal those of another process, or that runs its graphs for long."""
    from graph_modes import graphs

    with graphs(optimised=True):
        yield


@pytest.fixture(scope="session", autouse=True)
def random_backbone(tmp_path_factory):
    """Stands in for DINOv2, so that no test needs a network unless it asks for `real_backbone`."""
    from random_dinov2 import write_dinov2

    from objectwise.data import hub

    folder = tmp_path_factory.mktemp("weights")
    write_dinov2(folder / "facebook/dinov2-small", width=384)  # The width that the shipped models need.
    os.environ["OBJECTWISE_WEIGHTS"] = str(folder)
    os.environ["OBJECTWISE_ACCEPT_BACKBONE"] = hub.digest(hub.read_weights("facebook/dinov2-small"))


@pytest.fixture
def real_backbone(monkeypatch):
    from objectwise.data import hub
    from objectwise.data.errors import UserError

    monkeypatch.delenv("OBJECTWISE_WEIGHTS")
    try:
        hub.locate("facebook/dinov2-small", hub.WEIGHTS_FILE)
    except UserError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def real_data():
    if "OBJECTWISE_TEST_DATA" not in os.environ:
        pytest.skip("OBJECTWISE_TEST_DATA does not name a folder of real data")
    return Path(os.environ["OBJECTWISE_TEST_DATA"])


@pytest.fixture(scope="session")
def fake_mnist(tmp_path_factory):
    from helpers import write_digits

    return write_digits(tmp_path_factory.mktemp("mnist"))


@pytest.fixture
def without_validation(monkeypatch):
    """It changes no weight, and tracing it takes a third of a short run."""
    monkeypatch.setattr("objectwise.runner.training.loop.Loop._validate", lambda *_, **__: None)
