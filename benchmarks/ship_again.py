"""Exports shipped models again, after a change to their signatures: `ship_again [NAME ...]`, or all of them.

Each keeps its weights, its record and its version number. `tests/exported` then checks it against its card.
"""

import shutil
import tempfile
from pathlib import Path

from absl import app

from objectwise import exported
from objectwise.data import files
from objectwise.exported import folders, saved_model


def export_again(folder: Path) -> None:
    stored = saved_model.read(folder)
    with tempfile.TemporaryDirectory() as scratch:
        new = saved_model.write(stored.rebuild(), stored.record, Path(scratch))
        order = saved_model.read(new).record["weights"]
        files.write_json(new / folders.RECORD, {**stored.record, "weights": order})
        shutil.copytree(new, folder, dirs_exist_ok=True)


def main(argv: list[str]) -> None:
    for name in argv[1:] or exported.servable_names():
        export_again(exported.locate(exported.path(name)))
        print(name, flush=True)


if __name__ == "__main__":
    app.run(main)
