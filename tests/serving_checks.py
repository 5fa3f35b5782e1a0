"""What must hold for any export. Its warm-up requests supply valid inputs."""

import itertools
import json

import numpy as np
import pytest
import released_surface
import tensorflow as tf
from google.protobuf import empty_pb2, unknown_fields
from graph_modes import graphs
from helpers import ROOT, scenes
from tensorflow.core.framework import tensor_pb2
from tensorflow.core.protobuf import saved_model_pb2

from objectwise import exported
from objectwise.apps import all_apps
from objectwise.data import catalog
from objectwise.exported import saved_model
from objectwise.runner import trained

RELEASED = json.loads((ROOT / "tests/fixtures/v1/surface.json").read_text())
PYTHON_OPS = {"PyFunc", "PyFuncStateless", "EagerPyFunc"}


def _fields(message, number):
    return [
        f.data for f in unknown_fields.UnknownFieldSet(empty_pb2.Empty.FromString(message)) if f.field_number == number
    ]


def warmup_requests(folder):
    """Returns the inputs of each signature, decoded by protobuf's own parser."""
    requests = {}
    for log in tf.data.TFRecordDataset(str(folder / "assets.extra/tf_serving_warmup_requests")).as_numpy_iterator():
        (request,) = _fields(_fields(log, 6)[0], 1)
        requests[_fields(_fields(request, 1)[0], 3)[0].decode()] = {
            _fields(entry, 1)[0].decode(): tf.make_ndarray(tensor_pb2.TensorProto.FromString(_fields(entry, 2)[0]))
            for entry in _fields(request, 2)
        }
    return requests


def meta_graph(folder):
    return saved_model_pb2.SavedModel.FromString((folder / "saved_model.pb").read_bytes()).meta_graphs[0]


def default_request(folder):
    """Returns three different examples for `serving_default`, with random bright pixels where it takes pictures."""
    record = saved_model.read(folder).record
    # Their iterations do not settle on noise, and there they magnify rounding.
    if record["app"] == "iodine" or record["config"]["dataset"] == "small_shapes":
        return {"image": np.stack([scene["image"] for scene in scenes(record["config"]["dataset"], 3)])}
    app = all_apps()[record["app"]]
    config = trained.stored_config(app, record, folder)
    if (task := app.task_for(config)).input_keys[0] in ("points", "value", "words"):
        drawn = itertools.islice(catalog.SETS[config.dataset].examples("test", 0, None), 3)
        inputs = [task.model_inputs(example, config) for example in drawn]
        return {key: np.stack([x[key] for x in inputs]) for key in task.input_keys}
    rng = np.random.default_rng(0)
    request = {key: array.repeat(3, axis=0) for key, array in warmup_requests(folder)["serving_default"].items()}
    return {k: (rng.random(x.shape) < 0.15) * np.uint8(255) if x.dtype == np.uint8 else x for k, x in request.items()}


def keras_outputs(folder, request):
    model = exported.load(folder)
    return tf.function(model.endpoints()["serving_default"].function)(**tf.nest.map_structure(tf.constant, request))


def assert_close(found, expected, key):
    if np.issubdtype(np.asarray(found).dtype, np.integer):  # An argmax may fall either way where two masks tie.
        assert np.mean(np.asarray(found) == np.asarray(expected)) > 0.99, key
    else:
        np.testing.assert_allclose(found, expected, rtol=1e-3, atol=2e-3, err_msg=key)


def assert_keeps_signatures(name, folder):
    """Compares an export with the shipped model of that name in version 1, if there was one."""
    now = released_surface.signatures(folder)
    for signature, keys in RELEASED["signatures"].get(name, {}).items():
        assert now[signature]["inputs"] == keys["inputs"], (name, signature)
        assert set(keys["outputs"].split()) <= set(now[signature]["outputs"].split()), (name, signature)


def check_export(folder):
    graph = meta_graph(folder).graph_def
    nodes = [*graph.node, *(node for function in graph.library.function for node in function.node_def)]
    assert not {node.op for node in nodes if node.op in PYTHON_OPS or node.op.startswith(("Xla", "Random"))}
    assert not any(item.attr["_XlaMustCompile"].b for item in [*nodes, *graph.library.function])

    signatures, requests = tf.saved_model.load(str(folder)).signatures, warmup_requests(folder)
    assert requests.keys() == signatures.keys()
    for name, request in requests.items():
        with graphs(optimised=name == "serving_default"):
            outputs = signatures[name](**tf.nest.map_structure(tf.constant, request))
        assert all(np.isfinite(x).all() for x in outputs.values() if x.dtype != tf.string)

    @graphs(optimised=True)  # As a server does.
    def serve(request):
        return signatures["serving_default"](**tf.nest.map_structure(tf.constant, request))

    request = default_request(folder)
    assert any((x[0] != x[2]).any() and (x[1] != x[2]).any() for x in request.values())
    served, again, last = serve(request), serve(request), serve({key: x[2:] for key, x in request.items()})
    expected = keras_outputs(folder, request)  # A later release's model may have more outputs.
    for key in served:
        assert_close(served[key], expected[key], key)
        assert_close(served[key][2:], last[key], key)
        np.testing.assert_array_equal(served[key], again[key])
    with pytest.raises((TypeError, tf.errors.InvalidArgumentError), match=r"expected shape|TensorSpec\(shape=\(None"):
        serve({key: x[..., None] for key, x in request.items()})
