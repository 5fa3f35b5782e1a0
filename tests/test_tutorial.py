"""The tutorial notebook runs, with the real backbones, and finds what it says."""

import json

import pytest
from helpers import ROOT


@pytest.mark.slow
def test_the_notebook_runs_from_top_to_bottom(real_backbone, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for cell in json.loads((ROOT / "docs/tutorial.ipynb").read_text())["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    assert max(found.area for found in names["result"].objects) == pytest.approx(72_000, rel=0.25)  # The flower.
    assert all(names[shown]._repr_png_().startswith(b"\x89PNG") for shown in ("result", "frame"))
    assert names["centres"][-1] - names["centres"][0] == pytest.approx(54, abs=15)
    assert names["history"]["val_loss"][-1] < 0.75 * names["counts"].var()
