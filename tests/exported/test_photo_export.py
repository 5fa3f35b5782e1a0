"""An export of `affinity_photos`, as the manual serves it. Its backbone is a random one that sees colours."""

import base64
import io
import json
import re
import subprocess

import numpy as np
import pytest
import tensorflow as tf
from helpers import ROOT, run
from PIL import Image
from serving_checks import assert_fits_json
from serving_stand_in import serving_grpc, serving_rest
from sklearn.datasets import load_sample_image

import objectwise
from objectwise import exported
from objectwise.apps.affinity import APP
from objectwise.data.readers import images

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    assert run(APP, "export", "--model=affinity_photos", "--config.backdrop=0", f"--output={folder}").code == 0
    return folder / "1"


@pytest.fixture(scope="module")
def served(export):
    return tf.saved_model.load(str(export)).signatures


@pytest.fixture(scope="module")
def photograph():
    enlarged = np.asarray(Image.fromarray(load_sample_image("flower.jpg")).resize((1500, 1000)))
    grainy = (enlarged + np.random.default_rng(0).normal(0, 6, enlarged.shape)).clip(0, 255).astype(np.uint8)
    file = encoded(grainy, "JPEG", quality=100, subsampling=0)
    assert len(file) > 2e6
    return file


@pytest.fixture
def as_a_client(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for variable in ("no_proxy", "no_grpc_proxy"):
        monkeypatch.setenv(variable, "127.0.0.1")


def encoded(pixels, kind="PNG", **options):
    Image.fromarray(pixels).save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def example(heading, address):
    """Returns the manual's code below a heading, aimed at the stand-in."""
    page = (ROOT / "docs/serving.md").read_text(encoding="utf-8")
    code = re.search(rf"^## {heading}\n.*?```\w+\n(.*?)```", page, re.DOTALL | re.MULTILINE)[1]
    before, after = code.split({"REST": "localhost:8501", "gRPC": "localhost:8500"}[heading])
    return before + address + after


@pytest.mark.usefixtures("as_a_client")
def test_the_manuals_curl_example_gets_the_labels_of_a_large_photograph(served, photograph, tmp_path):
    (tmp_path / "photo.jpg").write_bytes(photograph)
    with serving_rest("mine", served) as address:
        subprocess.run(["sh", "-ec", example("REST", address)], check=True)
    outputs = json.loads((tmp_path / "answer.json").read_bytes())["outputs"]
    labels = np.asarray(Image.open(io.BytesIO(base64.b64decode(outputs["labels_png_bytes"][0]["b64"]))))
    expected = served["segment"](image=images.read_image(tmp_path / "photo.jpg")[None])["segmentation"][0]
    assert np.mean(labels == expected) > 0.99
    assert outputs["count"] == [np.count_nonzero(np.unique(labels))] != [0]
    assert outputs.keys() == {"labels_png_bytes", "boxes", "scores", "count"}


@pytest.mark.usefixtures("as_a_client")
def test_the_manuals_grpc_example_follows_large_frames_and_takes_large_answers(served, photograph, tmp_path):
    (tmp_path / "frames").mkdir()
    for number in range(2):
        (tmp_path / f"frames/{number}.jpg").write_bytes(photograph)
    with serving_grpc("mine", served) as address:
        exec(example("gRPC", address), names := {})
        masks = names["predict"]("from_bytes", image_bytes=[encoded(np.zeros((200, 200), np.uint8))])["masks"]
        names["channel"].close()
    assert masks.nbytes > 2**22
    found = names["found"]
    assert Image.open(io.BytesIO(found["labels_png_bytes"][0])).size == (1500, 1000)
    assert np.count_nonzero(found["vectors"][0].any(axis=-1)) == found["count"][0] > 0
    assert found["state"].nbytes <= 2e6


def test_its_signatures_fit_json(export):
    assert_fits_json(export)


def test_a_png_of_12_bits_gives_what_predict_reads(served, tmp_path):
    (tmp_path / "grey12.png").write_bytes(file := encoded(load_sample_image("flower.jpg")[::4, ::4, 0] * np.uint16(13)))
    pixels = images.read_image(tmp_path / "grey12.png")
    found, expected = (
        served["vectors_from_bytes"](image_bytes=[file]),
        served["segment"](image=pixels.repeat(3, 2)[None]),
    )
    np.testing.assert_array_equal(
        Image.open(io.BytesIO(found["labels_png_bytes"][0].numpy())), expected["segmentation"][0]
    )
    np.testing.assert_allclose(found["vectors"][:, 1:], expected["slots"][:, 1:], atol=1e-5)
    assert found["count"][0] > 0


def test_from_bytes_names_the_sizes_that_differ(served):
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"\[1\]: is 30x20, but image_bytes\[0\] is 40x20"):
        served["from_bytes"](image_bytes=[encoded(np.zeros((20, width), np.uint8)) for width in (40, 30)])


def test_it_holds_its_backbone_and_follows_a_mask(export, served, monkeypatch):
    monkeypatch.setattr("objectwise.data.hub.locate", lambda *_: pytest.fail("The backbone was fetched."))
    mask = np.zeros((1, 80, 120), np.uint8)
    mask[:, 10:50, 10:50] = 7
    frame = np.where(mask[..., None], np.uint8([255, 0, 0]), np.uint8(110))
    expected = exported.load(export).segment(tf.constant(frame))["segmentation"]
    np.testing.assert_array_equal(served["serving_default"](image=frame)["segmentation"], expected)
    state = served["start_from_mask"](frame=frame, mask=mask)["state"]
    found = served["step"](frame=np.roll(frame, 10, axis=2), state=state)
    assert np.mean(found["segmentation"] == np.roll(mask, 10, axis=2)) > 0.97
    with pytest.raises(tf.errors.InvalidArgumentError, match="state: expected the last one"):
        served["step"](frame=frame, state=state[:, :-1])


def test_the_served_prompts_give_what_python_does(served, export):
    model, image = objectwise.load(export), load_sample_image("flower.jpg")[::2, ::2]
    batch, boxes = np.stack([image[::-1], image]), np.float32([(80, 40, 145, 140), (10, 10, 40, 30)])
    state = served["encode"](image=batch)["state"]
    clicks = {"points": np.float32([[(150, 100), (20, 20)]] * 2), "on_object": [[True, False]] * 2}
    like = served["like"](image=batch, boxes=np.stack([boxes] * 2), kinds=[[7, 3]] * 2)
    for found, prompt in (
        (served["at_points"](state=state, **clicks), {"points": [(150, 100)], "not_points": [(20, 20)]}),
        (served["in_boxes"](state=state, boxes=np.stack([boxes] * 2)), {"boxes": boxes}),
        (like, {"like": {"a": boxes[:1], "b": boxes[1:]}}),
    ):
        assert np.mean(found["segmentation"][1] == model(image, **prompt).segmentation) > 0.99
    assert like["kinds"][1, :2].numpy().tolist() == [7, 3]
    with pytest.raises(tf.errors.InvalidArgumentError, match="each must cover a pixel"):
        served["in_boxes"](state=state, boxes=np.stack([boxes + 900] * 2))
