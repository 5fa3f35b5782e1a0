"""Every export runs in a C program, with no Python and no Objectwise. It needs gcc."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from helpers import ROOT
from serving_checks import assert_close, default_request, meta_graph

from objectwise import exported
from objectwise.exported import saved_model

pytestmark = pytest.mark.slow
IN_CI = ("rc_shapes", "air_multi_mnist", "pursuit_general", "scae_mnist", "rws_pcfg")  # One of each family.


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    path, library = tmp_path_factory.mktemp("c") / "serve", Path(tf.__file__).parent
    links = [f"-L{library}", "-l:libtensorflow_cc.so.2", "-l:libtensorflow_framework.so.2", f"-Wl,-rpath,{library}"]
    subprocess.run(["gcc", ROOT / "tests/native/serve.c", "-o", path, f"-I{library}/include", *links], check=True)
    return path


def serve(program, folder, request, scratch):
    signature, command = meta_graph(folder).signature_def["serving_default"], [program, folder]
    for key, array in request.items():
        array.tofile(scratch / f"in_{key}")
        info = signature.inputs[key]
        command += ["in", info.name, info.dtype, scratch / f"in_{key}", array.ndim, *array.shape]
    for key, info in signature.outputs.items():
        command += ["out", info.name, scratch / key]
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, env={})


@pytest.mark.parametrize(
    "name", [pytest.param(x, marks=[pytest.mark.exhaustive] * (x not in IN_CI)) for x in exported.servable_names()]
)
def test_c_matches_python_and_names_the_shape_that_it_expects(name, program, tmp_path):
    folder = saved_model.locate(name)
    request = default_request(folder)
    result = serve(program, folder, request, tmp_path)
    assert result.returncode == 0, result.stderr
    # `check_export` compares these with Keras's.
    for key, expected in tf.saved_model.load(str(folder)).signatures["serving_default"](**request).items():
        assert_close(np.fromfile(tmp_path / key, expected.dtype.name).reshape(expected.shape), expected, key)

    # As many elements as a valid request, so that only a check of the shape can notice.
    result = serve(program, folder, {key: array.swapaxes(-1, -2).copy() for key, array in request.items()}, tmp_path)
    assert result.returncode == 1
    assert "expected shape [?," in result.stderr
