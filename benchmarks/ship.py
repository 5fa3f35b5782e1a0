"""Trains a preset with seed 0, exports it into `exported/`, and writes its card: `ship APP PRESET RUN_DIR`."""

import json
import os
import shutil
import subprocess
from pathlib import Path

from absl import app, flags

from objectwise import exported
from objectwise.apps import all_apps
from objectwise.data import catalog
from objectwise.exported import cards, folders, saved_model
from objectwise.models.core.pretrained import backbone_of
from objectwise.runner import trained
from objectwise.runner.training import candidates

from . import measure, real_data, rescore

_EXAMPLES = flags.DEFINE_integer("examples", None, "How many to score for the card: 0 is all. Default: the preset's.")
_NEW_VERSION = flags.DEFINE_bool("new_version", False, "Replace a model that is shipped already.")
_PRECISION = flags.DEFINE_string("precision", None, "What `train` is given as --precision.")
_ENTRY = '  config {{\n    name: "{0}"\n    base_path: "/models/{0}"\n    model_platform: "tensorflow"\n  }}\n'


def main(argv: list[str]) -> None:
    if len(argv) != 4:
        raise app.UsageError(__doc__)
    app_name, preset, run_dir = argv[1:]
    name, root = f"{app_name}_{preset}", Path(exported.__file__).parent
    if name in exported.names() and not _NEW_VERSION.value:
        raise SystemExit(f"{name} is shipped already. Give --new_version to replace it.")
    config = all_apps()[app_name].preset(preset)
    kind = all_apps()[app_name].kind(preset)
    if kind is None:
        raise SystemExit(f"A card states its model's kind. Add {preset} to `kinds` in apps/{app_name}.py.")
    real = real_data.MODELS.get(name)
    commit = subprocess.check_output(["git", "rev-parse", "--short", "HEAD"], text=True).strip()
    data = [f"--data={real_data.folder() / real.trained}"] if real else measure.digit_flags()
    precision = [f"--precision={_PRECISION.value}"] if _PRECISION.value else []
    resumed = Path(run_dir).exists()  # Then this process's memory says nothing of the training's.
    training = measure.objectwise(app_name, "train", f"--preset={preset}", f"--run_dir={run_dir}", *data, *precision)
    model, _, snapshot = trained.load(all_apps()[app_name], run_dir)
    if backbone := backbone_of(model):  # It is too large to ship.
        version = max(folders.versions(root / name)) + 1 if name in exported.names() else 1
        saved_model.write_without_backbone(model, snapshot.record, root / name / str(version))
    else:
        measure.objectwise(app_name, "export", f"--run_dir={run_dir}", f"--output={root / name}")
    for _, superseded in sorted(folders.versions(root / name).items())[:-1]:
        shutil.rmtree(superseded)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    scored = f"`--data=DATA/{real.scored}`" if real else f"the `{config.test_split}` split"
    if real:
        (root / name / "LICENSE").write_text(real_data.LICENCE.format(sources=real.sources))
        about, few = f"Seven tenths of {real.sources}. It shows people. **For non-commercial use**: see LICENSE.", 3
    else:
        dataset = catalog.SETS[config.dataset]
        about = f"{dataset.description} {dataset.terms}"
        few = 16 if config.slow_to_score or dataset.input_key == "frames" else 100
    full = rescore.evaluate(name, config.test_examples if _EXAMPLES.value is None else _EXAMPLES.value)
    given = (f" --data=DATA/{real.trained}" if real else "") + "".join(f" {flag}" for flag in precision)
    memory = "" if resumed else f", in {training.peak_megabytes:.0f} MB"
    facts = {
        "Kind": f"{kind} ({kind.meaning}). See `docs/models/{app_name}.md`.",
        "Command": f"`objectwise {app_name} train --preset={preset}{given} --seed=0 --run_dir=runs/{name}`",
        "Commit": commit,
        "Time": f"{json.loads(training.stdout)['seconds']:.0f} s of training{memory}",
        "Hardware": f"{cores} core(s) of an {measure.processor()} processor, no GPU",
        "Data": about,
        "Scored on": f"the first {full['examples']:,} examples of {scored}",
    }
    if losses := snapshot.record.get("candidate_losses"):
        facts["Candidates"] = candidates.described(losses, config.trial_steps)
    if backbone:
        facts["Backbone"] = cards.without_backbone(name, backbone.source)
    subset = rescore.evaluate(name, few)
    cards.write(name, all_apps()[app_name].summary, facts, full, subset)
    entries = "".join(map(_ENTRY.format, exported.servable_names()))
    (root / "models.config").write_text(f"model_config_list {{\n{entries}}}\n")


if __name__ == "__main__":
    app.run(main)
