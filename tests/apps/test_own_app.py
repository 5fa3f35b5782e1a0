"""A user's own app, as `docs/adding_a_model.md` shows it."""

import dataclasses
import json
import re
import runpy

import pytest
from helpers import ROOT, run, train

from objectwise import models
from objectwise.apps import rc
from objectwise.runner import App, ImageConfig, Kind, constructors, trained

pytestmark = pytest.mark.usefixtures("without_validation")


def test_the_manuals_example_has_its_new_setting_in_its_help_its_run_and_its_model(tmp_path, monkeypatch):
    page = (ROOT / "docs/adding_a_model.md").read_text()
    for name, code in re.findall(r"```python\n# (\w+\.py)\n(.*?)```", page, re.DOTALL):
        (tmp_path / name).write_text(code)
    monkeypatch.syspath_prepend(tmp_path)
    app = runpy.run_path(tmp_path / "my_app.py")["APP"]
    assert re.search(r"\n  decay_weight=0.001\n +The weight of", run(app, "train", "--help").stdout)
    assert train(app, tmp_path / "run", decay_weight=0.5).code == 0
    record = json.loads((tmp_path / "run/run.json").read_text())
    model = trained.load(app, tmp_path / "run").model
    assert record["config"]["decay_weight"] == model.decay_weight == model.get_config()["decay_weight"] == 0.5


@dataclasses.dataclass(frozen=True)
class HandWritten(ImageConfig):
    hidden_size: int = 7

    def make_model(self, **keras_arguments):
        return models.ReconstructionClustering(**self.fields_beyond(ImageConfig), **keras_arguments)


def test_a_config_and_an_app_may_be_written_by_hand(tmp_path):
    presets = {"pairs": HandWritten(dataset="superposition", train_split="pairs", validation_split="pairs")}
    app = App("mine", "Mine.", rc.APP.task_name, presets, kinds={Kind.OUR_OWN: ["pairs"]})
    assert "hidden_size=7" in run(app, "train", "--help").stdout
    assert train(app, tmp_path).code == 0
    assert trained.load(app, tmp_path).model.hidden_size == 16


def test_a_setting_that_cannot_be_read_from_the_source_is_an_error(tmp_path, monkeypatch):
    (tmp_path / "computed.py").write_text("class Model:\n    def __init__(self, size: int = len('abc')): ...\n")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(TypeError, match="default of size"):
        constructors.defaults("computed:Model")
    with pytest.raises(ImportError, match="computed:Missing"):
        constructors.defaults("computed:Missing")
