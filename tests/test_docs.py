"""The docs' examples run, and what they name exists."""

import ast
import doctest
import importlib
import json
import re

import pytest
from helpers import ROOT
from serving_checks import meta_graph

from objectwise.apps import all_apps
from objectwise.exported import saved_model

FOLDERS = ["apps", "api", "runner", "exported", "models", "metrics", "data", "estimators", "layers"]
SOURCES = [path for folder in FOLDERS for path in sorted((ROOT / folder).rglob("*.py"))]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.mark.parametrize("path", [path for path in SOURCES if ">>>" in path.read_text()], ids=lambda path: path.stem)
def test_docstring_examples(path):
    name = ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    result = doctest.testmod(importlib.import_module(f"objectwise.{name}"))
    assert (result.failed, result.attempted > 0) == (0, True)


@pytest.mark.parametrize(
    ("page", "made"),
    [("layers.md", "masks"), ("python.md", "cut_out"), ("data_sets.md", "few"), ("estimators.md", "bounds")],
)
def test_python_examples(page, made, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)), names)
    assert len(names[made]) > 0


def test_links_lead_somewhere_and_every_setting_is_explained():
    for page in PAGES:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), (page, target)
    for app in all_apps().values():
        page = ROOT / f"docs/models/{app.name}.md"
        linked = re.findall(r"\]\(([\w./]+)#(?:settings|training)\)", page.read_text())
        text = "".join(
            path.read_text() for path in (page, ROOT / "docs/commands.md", *(page.parent / x for x in linked))
        )
        assert [field for config in app.presets.values() for field in vars(config) if f"`{field}`" not in text] == []


def test_the_serving_requests_match_the_signatures():
    page = (ROOT / "docs/serving.md").read_text()

    def signature(model, name):
        return meta_graph(saved_model.locate(model)).signature_def.get(name)

    model, body = re.search(r"/v1/models/(\w+):predict \\\n +-d '(.*)'", page).groups()
    request = json.loads(re.sub(r"'\".*\"'", "", body))
    rest = signature(model, request["signature_name"])
    assert request["inputs"].keys() == set(rest.inputs)
    whole = set(signature(model, "from_bytes").outputs)
    assert set(re.findall(r"^\| `(\w+)` \| (?:int32 )?\[", page, re.MULTILINE)) == whole - {"centres"}
    assert all(f"`{key}`" in page for key in (*whole, *rest.outputs))

    grpc = signature(*re.findall(r'model_spec\.\w+ = "(\w+)"', page))
    key, shape = re.search(r'inputs\["(\w+)"\].*zeros\((\(.*?\))', page).groups()
    assert set(grpc.inputs) == {key}
    assert [dim.size for dim in grpc.inputs[key].tensor_shape.dim] == [-1, *ast.literal_eval(shape)[1:]]
    assert re.search(r'outputs\["(\w+)"\]', page)[1] in grpc.outputs
