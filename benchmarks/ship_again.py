"""Exports shipped models again, after a change to their signatures: `ship_again [NAME ...]`, or all of them.

Each keeps its weights and its version number. `tests/exported` then checks it against its card.
"""

import shutil
import tempfile
from pathlib import Path

from absl import app
from tensorflow.core.protobuf.fingerprint_pb2 import FingerprintDef

from objectwise import exported
from objectwise.exported import folders, saved_model


def export_again(folder: Path) -> None:
    stored = saved_model.read(folder)
    with tempfile.TemporaryDirectory() as scratch:
        new = saved_model.write(stored.rebuild(), stored.record, Path(scratch))
        if saved_model.read(new).record["weights"] == stored.record["weights"]:
            _keep_variables(folder, new)
        shutil.copytree(new, folder, dirs_exist_ok=True)


def _keep_variables(old: Path, new: Path) -> None:
    """Their files also list the signatures, which loading does not need. Git would store them anew for that."""
    shutil.copytree(old / "variables", new / "variables", dirs_exist_ok=True)
    shutil.copyfile(old / folders.RECORD, new / folders.RECORD)
    before, after = (FingerprintDef.FromString((x / "fingerprint.pb").read_bytes()) for x in (old, new))
    after.checkpoint_hash = before.checkpoint_hash
    (new / "fingerprint.pb").write_bytes(after.SerializeToString())


def main(argv: list[str]) -> None:
    for name in argv[1:] or exported.servable_names():
        export_again(exported.locate(exported.path(name)))
        print(name, flush=True)


if __name__ == "__main__":
    app.run(main)
