"""Every shipped model joins these tests by existing."""

import io
import re

import keras
import numpy as np
import pytest
import tensorflow as tf
from helpers import ROOT, assert_refused, run, scenes, train
from PIL import Image
from serving_checks import assert_fits_json, check_export, meta_graph

from objectwise import exported
from objectwise.apps import all_apps
from objectwise.data import catalog, resizing
from objectwise.data.readers import images
from objectwise.exported import cards, folders, saved_model
from objectwise.runner.run_folder import RunFolder


def evaluate(name, *flags):
    app = all_apps()[saved_model.read(saved_model.locate(name)).record["app"]]
    return run(app, "evaluate", f"--model={name}", *flags).json


SERVABLE = exported.servable_names()  # The others are tested in tests/apps/test_affinity.py.
QUICK = ("rc_bars", "rc_shapes", "rws_gmm")  # The others take long to trace or to score.


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * (not name.startswith(QUICK))) for name in SERVABLE]
)
class TestEveryShippedModel:
    def test_it_serves(self, name):
        check_export(saved_model.locate(name))

    def test_it_scores_as_its_card_says(self, name, request):
        flags = [f"--examples={cards.read_counts(name)['subset']}"]
        if path := cards.read_data(name):
            flags.append(f"--data={request.getfixturevalue('real_data') / path}")
        elif catalog.SETS[saved_model.read(saved_model.locate(name)).record["config"]["dataset"]].needs_digits:
            flags.append(f"--mnist_dir={request.getfixturevalue('real_data') / 'mnist'}")
        found, stated = evaluate(name, *flags), cards.read_scores(name)["subset"]
        assert cards.differences(stated, found, 0.01) == {}
        assert cards.differences({key: 2 * abs(x) + 1 for key, x in stated.items()}, found, 0.01)


@pytest.mark.parametrize("name", SERVABLE)
def test_its_signatures_fit_json_and_it_has_one_version(name):
    assert_fits_json(exported.locate(name))
    assert len(folders.versions(exported.path(name))) == 1


def test_the_manual_names_the_outputs_of_a_segmentation():
    signatures = meta_graph(exported.locate("slot_attention_tetrominoes")).signature_def
    page = (ROOT / "docs/serving.md").read_text(encoding="utf-8")
    lean = page[page.index("| output | content |") : page.index("### Stills")]
    named = re.findall(r"`(\w+)`", "".join(re.findall(r"^\|[^|]*", lean, re.MULTILINE)))
    assert set(named) == set(signatures["vectors_from_bytes"].outputs)
    assert all(f"`{key}`" in page for key in signatures["serving_default"].outputs)


def test_a_model_that_the_wheel_lacks_is_said_to_be_in_the_checkout(tmp_path, monkeypatch):
    assert list(folders.NOT_IN_WHEEL) == [x for x in exported.names() if (exported.path(x) / "LICENSE").exists()]
    monkeypatch.setattr(folders, "_SHIPPED", tmp_path)
    refused = run(all_apps()["sqair"], "evaluate", "--model=sqair_pedestrians")
    assert_refused(refused, "non-commercial", "exported/sqair_pedestrians in a checkout")


@pytest.mark.usefixtures("without_validation")
def test_a_path_that_looks_like_a_pattern_holds_a_run_and_an_export(tmp_path):
    app, run_dir, served = all_apps()["rws"], tmp_path / "run [1]*?", tmp_path / "served [1]*?"
    assert train(app, run_dir, "--compiler=plain", preset="gmm").code == 0
    assert "finished already" in train(app, run_dir, "--compiler=plain", preset="gmm").stderr
    assert run(app, "export", f"--model={run_dir}", f"--output={served}").code == 0
    np.testing.assert_equal(saved_model.read(exported.locate(served)).weights, RunFolder(run_dir).snapshot().weights)


def test_sizes_and_the_model_server_config():
    sizes = [sum(path.stat().st_size for path in exported.path(name).rglob("*")) for name in exported.names()]
    assert max(sizes) <= 15e6
    assert sum(sizes) <= 160e6
    entries = re.findall(r'name: "(\w+)"\s+base_path: "/models/(\w+)"', (ROOT / "exported/models.config").read_text())
    assert entries == [(name, name) for name in SERVABLE]


def test_slot_attention_on_the_original_records(real_data):
    assert evaluate("slot_attention_tetrominoes", f"--data={real_data / 'tetrominoes'}")["fg_ari"] >= 0.95


def test_slot_attention_leaves_spare_slots_empty():
    flags = ("--config.num_slots=6", "--config.restarts=2", "--config.test_examples=40")
    assert evaluate("slot_attention_tetrominoes", *flags)["fg_ari"] > 0.95


def test_rc_chooses_the_number_of_clusters_by_likelihood():
    model = exported.load("rc_shapes", num_slots=6, min_slots=2, restarts=4)
    slots = model.predict(np.stack([scene["image"] for scene in scenes("shapes", 50)]), verbose=0)["slots"]
    assert np.mean(slots.any(-1).sum(-1) == 3) > 0.85


def test_a_loaded_model_trains_and_saves(tmp_path):
    model, batch = exported.load("rc_bars", restarts=1), np.stack([scene["image"] for scene in scenes("bars", 8)])
    model.compile("adam")
    before = model.evaluate(batch, verbose=0)
    model.fit(batch, epochs=10, verbose=0)
    model.save(tmp_path / "tuned.keras")
    assert keras.saving.load_model(tmp_path / "tuned.keras").evaluate(batch, verbose=0) < before


def test_from_bytes_reads_files_as_predict_does(tmp_path):
    signatures = tf.saved_model.load(str(saved_model.locate("slot_attention_tetrominoes"))).signatures
    picture = Image.fromarray(scenes("tetrominoes", 1)[0]["image"])
    translucent = picture.copy()
    translucent.putalpha(200)
    variants = [picture, picture.resize((70, 105), Image.Resampling.NEAREST), picture.quantize(256), translucent]
    variants += [picture.convert("1"), picture.quantize(4)]
    for variant, kind in [
        *((variant, "PNG") for variant in variants),
        (picture, "JPEG"),
        (picture.convert("L"), "JPEG"),
    ]:
        variant.save(tmp_path / "file", kind, quality=100, subsampling=0)
        found = signatures["from_bytes"](image_bytes=[(tmp_path / "file").read_bytes()])
        expected = signatures["serving_default"](
            image=resizing.fit(images.read_image(tmp_path / "file"), (35, 35, 3))[None]
        )
        np.testing.assert_allclose(found["log_likelihood"], expected["log_likelihood"], rtol=0.005)

    picture.save(png := io.BytesIO(), "PNG")
    huge = png.getvalue()[:16] + (20_000).to_bytes(4) * 2 + png.getvalue()[24:]
    for content, cause in ((b"text", "expected PNG or JPEG"), (huge, "100 megapixels")):
        with pytest.raises(tf.errors.InvalidArgumentError, match=cause):
            signatures["from_bytes"](image_bytes=[content])
