"""What must hold for any export. Its warm-up requests supply valid inputs."""

import itertools
import json
import re

import numpy as np
import pytest
import released_surface
import tensorflow as tf
from graph_modes import graphs
from helpers import ROOT, scenes
from serving_stand_in import JSON_TYPES, json_answer
from tensorflow.core.protobuf import saved_model_pb2
from tensorflow_serving.apis import prediction_log_pb2

from objectwise import exported
from objectwise.apps import all_apps
from objectwise.data import catalog
from objectwise.data.generators.crowds import scenes as crowds
from objectwise.exported import saved_model
from objectwise.runner import trained

RELEASED = json.loads((ROOT / "tests/fixtures/v1/surface.json").read_text())
PYTHON_OPS = {"PyFunc", "PyFuncStateless", "EagerPyFunc"}


def warmup_requests(folder):
    """Returns the inputs of each signature, as TF Serving's own messages decode them."""
    logs = tf.data.TFRecordDataset(str(folder / "assets.extra/tf_serving_warmup_requests")).as_numpy_iterator()
    requests = [prediction_log_pb2.PredictionLog.FromString(log).predict_log.request for log in logs]
    return {x.model_spec.signature_name: {key: tf.make_ndarray(x.inputs[key]) for key in x.inputs} for x in requests}


def meta_graph(folder):
    return saved_model_pb2.SavedModel.FromString((folder / "saved_model.pb").read_bytes()).meta_graphs[0]


def default_request(folder):
    """Returns three different examples for `serving_default`, with random bright pixels where it takes pictures."""
    record = saved_model.read(folder).record
    # Their iterations do not settle on noise, and there they magnify rounding.
    if record["app"] == "iodine" or record["config"]["dataset"] == "small_shapes":
        return {"image": np.stack([scene["image"] for scene in scenes(record["config"]["dataset"], 3)])}
    if record["app"] == "tally":  # It finds nothing in noise.
        return {"image": np.stack([x["image"] for x in itertools.islice(crowds.generate("test"), 3)])}
    app = all_apps()[record["app"]]
    config = trained.stored_config(app, record, folder)
    if (task := app.task_for(config)).input_keys[0] in ("points", "value", "words", "past"):
        drawn = itertools.islice(catalog.SETS[config.dataset].examples("test", 0, None), 3)
        inputs = [task.model_inputs(example, config) for example in drawn]
        return {key: np.stack([x[key] for x in inputs]) for key in inputs[0] if key != "future"}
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


def assert_fits_json(folder):
    """Holds each signature to the rules of TF Serving's REST interface, and to what the manual says of its answers."""
    bare = re.search(r"only one output.*", (ROOT / "docs/serving.md").read_text(encoding="utf-8"))[0]
    for name, signature in meta_graph(folder).signature_def.items():
        if name.startswith("__"):
            continue
        for key, tensor in (*signature.inputs.items(), *signature.outputs.items()):
            assert tf.as_dtype(tensor.dtype) in JSON_TYPES, (name, key)
            assert tensor.tensor_shape.dim[0].size == -1, (name, key)  # The row format splits along the batch.
        for key, tensor in signature.outputs.items():
            assert key.endswith("_bytes") == (tensor.dtype == tf.string), (name, key)  # Only these become base64.
        assert len(signature.outputs) > 1 or f"`{name}`" in bare, name


def check_export(folder):
    assert_fits_json(folder)
    graph = meta_graph(folder).graph_def
    nodes = [*graph.node, *(node for function in graph.library.function for node in function.node_def)]
    assert not {node.op for node in nodes if node.op in PYTHON_OPS or node.op.startswith(("Xla", "Random"))}
    assert not any(item.attr["_XlaMustCompile"].b for item in [*nodes, *graph.library.function])

    signatures, requests = tf.saved_model.load(str(folder)).signatures, warmup_requests(folder)
    assert requests.keys() == signatures.keys()
    for name, request in requests.items():
        with graphs(optimised=name == "serving_default"):
            outputs = signatures[name](**tf.nest.map_structure(tf.constant, request))
        assert json.loads(json_answer(outputs))
        assert {len(x) for x in outputs.values()} == {len(x) for x in request.values()}, name

    @graphs(optimised=True)  # As a server does.
    def serve(request):
        return signatures["serving_default"](**tf.nest.map_structure(tf.constant, request))

    request = default_request(folder)
    assert any((x[0] != x[2]).any() and (x[1] != x[2]).any() for x in request.values())
    served, again, last = serve(request), serve(request), serve({key: x[2:] for key, x in request.items()})
    expected = keras_outputs(folder, request)  # A later release's model may have more outputs.
    for key in served:
        assert_close(served[key], expected[key], key)
        assert_close(served[key][2:][tuple(map(slice, last[key].shape))], last[key], key)  # A batch pads its lists.
        np.testing.assert_array_equal(served[key], again[key])
    with pytest.raises((TypeError, tf.errors.InvalidArgumentError), match=r"expected shape|TensorSpec\(shape=\(None"):
        serve({key: x[..., None] for key, x in request.items()})
