"""The tutorial notebook runs, with the real backbones, and finds what it says."""

import json

import pytest
from helpers import ROOT

NOTEBOOK = (ROOT / "docs/tutorial.ipynb").read_text(encoding="utf-8")
CODE = [cell for cell in json.loads(NOTEBOOK)["cells"] if cell["cell_type"] == "code"]


def test_the_notebook_shows_each_cells_output_and_no_logs():
    assert all(cell["outputs"] for cell in CODE)
    assert not [out for cell in CODE for out in cell["outputs"] if "traceback" in out or out.get("name") == "stderr"]
    assert len(NOTEBOOK) < 200_000


@pytest.mark.slow
def test_the_notebook_runs_from_top_to_bottom(real_backbone, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for cell in CODE:
        exec("".join(cell["source"]), names)
    assert max(found.area for found in names["result"].objects) == pytest.approx(72_000, rel=0.25)  # The flower.
    assert all(names[shown]._repr_png_().startswith(b"\x89PNG") for shown in ("result", "frame"))
    assert names["centres"][-1] - names["centres"][0] == pytest.approx(54, abs=15)
    assert names["history"]["val_loss"][-1] < 0.75 * names["counts"].var()
