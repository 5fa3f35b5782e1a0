import csv
import io
import os

import numpy as np
import pytest
import tensorflow as tf

from objectwise.data import csv_writing, files
from objectwise.runner import errors


@pytest.mark.parametrize("text", ["=1+1.csv", "+a", "-2+3", "@SUM(A1)", "\t=1", " =1", "\r=1"])
def test_a_formula_stays_text(text):
    written = csv_writing.csv_bytes([[text, -1.5, "-0.25", 'a,"b"\nc', "é"]]).decode()
    assert list(csv.reader(io.StringIO(written, newline=""))) == [[f"'{text}", "-1.5", "-0.25", 'a,"b"\nc', "é"]]


def test_files_are_published_under_the_rules_of_windows(tmp_path, monkeypatch):
    system_open, opened = os.open, []

    def strict_open(path, flags, *more, **options):
        if os.path.isdir(path) or not flags & os.O_RDWR:
            raise PermissionError(path)
        opened.append(path)
        return system_open(path, flags, *more, **options)

    with files.partial_folder(tmp_path) as partial, monkeypatch.context() as patch:
        patch.delattr(os, "O_DIRECTORY", raising=False)
        patch.setattr(os, "open", strict_open)
        (partial / "inner").mkdir()
        files.write_json(partial / "inner/a.json", {})
        files.publish(partial, tmp_path / "1")
    assert (len(opened), (tmp_path / "1/inner/a.json").read_text()) == (2, "{}\n")


def test_running_out_of_memory_gets_the_cure():
    with pytest.raises(MemoryError) as in_numpy:
        np.zeros(2**55, np.uint8)
    with pytest.raises(tf.errors.OpError) as in_tensorflow:
        tf.ones([2**25, 2**25])
    for caught in (in_numpy, in_tensorflow):
        assert "out of memory. To train, lower --config.batch_size" in errors.lack_of_room(caught.value)
    assert errors.lack_of_room(ValueError("another fault")) is None
