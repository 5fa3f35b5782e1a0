"""Runs the `objectwise` command as a user would, and measures it."""

import os
import platform
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from absl import flags

MNIST_DIR = flags.DEFINE_string("mnist_dir", None, "MNIST's IDX files, where TFDS cannot download them.")


class Measured(NamedTuple):
    stdout: str
    seconds: float
    peak_megabytes: float
    cpu_seconds: float = 0.0


def objectwise(*arguments: object) -> Measured:
    return python("-m", "objectwise.apps.main", *arguments)


def python(*arguments: object) -> Measured:
    command, began = [sys.executable, *map(str, arguments)], time.monotonic()
    with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=stdout, stderr=stderr).pid, 0)
        stdout.seek(0)
        stderr.seek(0)
        if status:
            raise SystemExit(f"{' '.join(command)} failed:\n{stderr.read()}")
        peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        return Measured(stdout.read(), time.monotonic() - began, peak_bytes / 1e6, usage.ru_utime + usage.ru_stime)


def digit_flags() -> list[str]:
    return [f"--mnist_dir={MNIST_DIR.value}"] if MNIST_DIR.value else []


def processor() -> str:
    info = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return found[1] if found else platform.machine()


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_heading(*cells: str) -> None:
    print_row(*cells)
    print("|" + "---|" * len(cells))
