"""Trains a preset with seed 0, exports it into `exported/`, and writes its card: `ship APP PRESET RUN_DIR`."""

import json
import math
import os
import subprocess
from pathlib import Path

from absl import app

from objectwise import exported
from objectwise.apps import all_apps
from objectwise.data import generated
from objectwise.exported import cards

from . import measure, rescore

_OWN_DATA = "Objectwise generates these scenes, and they are under its licence, Apache-2.0."
_MNIST = "Objectwise generates these scenes from MNIST (LeCun, Cortes and Burges), which states no terms."
_ENTRY = '  config {{\n    name: "{0}"\n    base_path: "/models/{0}"\n    model_platform: "tensorflow"\n  }}\n'


def main(argv: list[str]) -> None:
    if len(argv) != 4:
        raise app.UsageError(__doc__)
    app_name, preset, run_dir = argv[1:]
    name, root = f"{app_name}_{preset}", Path(exported.__file__).parent
    if name in exported.names():
        raise SystemExit(f"{name} is shipped already. Remove its folder to replace it.")
    config = all_apps()[app_name].preset(preset)
    dataset = generated.SETS[config.dataset]
    scored = min(config.test_examples or math.inf, dataset.splits[config.test_split].size)
    commit = subprocess.check_output(["git", "rev-parse", "--short", "HEAD"], text=True).strip()
    training = measure.objectwise(
        app_name, "train", f"--preset={preset}", f"--run_dir={run_dir}", *measure.digit_flags()
    )
    measure.objectwise(app_name, "export", f"--run_dir={run_dir}", f"--output={root / name}")
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    facts = {
        "Command": f"`objectwise {app_name} train --preset={preset} --seed=0 --run_dir=runs/{name}`",
        "Commit": commit,
        "Time": f"{json.loads(training.stdout)['seconds']:.0f} s of training, in {training.peak_megabytes:.0f} MB",
        "Hardware": f"{cores} core(s) of an {measure.processor()} processor, no GPU",
        "Data": f"{dataset.description} {_MNIST if dataset.needs_digits else _OWN_DATA}",
        "Scored on": f"the first {scored:,} scenes of the `{config.test_split}` split",
    }
    subset = rescore.evaluate(name, f"--config.test_examples={cards.SUBSET}")
    cards.write(name, all_apps()[app_name].summary, facts, rescore.evaluate(name), subset)
    entries = "".join(map(_ENTRY.format, exported.names()))
    (root / "models.config").write_text(f"model_config_list {{\n{entries}}}\n")


if __name__ == "__main__":
    app.run(main)
