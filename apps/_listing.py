"""What `objectwise` alone prints: the commands, and the apps by job."""

import textwrap

from objectwise import exported
from objectwise.apps import all_apps
from objectwise.runner import App, Kind

_USAGE = """\
Objectwise splits images and video into objects, and learns to without labels.

  objectwise predict   --input=PHOTOS --output=DIR
  objectwise predict   --input=VIDEO --box=X,Y,W,H --output=DIR
  objectwise predict   --model=MODEL --input=PATH --output=DIR
  objectwise APP train --run_dir=DIR [--preset=NAME] [--data=PATH] [--config.FIELD=VALUE]
  objectwise evaluate  --model=MODEL [--data=PATH] [--examples=N]
  objectwise export    --run_dir=DIR --output=DIR
  objectwise compare   --models=MODEL,MODEL [--data=PATH] [--output=DIR]
  objectwise demo      [--output=DIR]
  objectwise --version

MODEL is a shipped model's name, a run folder or an export. Each command takes --help."""
# An app's job is that of the longest of these words in the name of its task.
_JOBS = {
    "Split photographs into objects": ("segmentation.photos",),
    "Split plain images and video into objects": ("segmentation",),
    "Track objects from their first boxes": ("tracking",),
    "Count objects": ("counting",),
    "Cluster images, and group points": ("capsules",),
    "Model densities and latent factors": ("density", "ClipDensity"),
}
_OTHER = "Other jobs"


def _job(app: App) -> str:
    matches = [(len(word), job) for job, words in _JOBS.items() for word in words if word in app.task_name]
    return max(matches, default=(0, _OTHER))[1]


def _names_by_label(app: App, shipped_names: list[str]) -> dict[str, list[str]]:
    presets, shipped = {}, {}
    for kind, names in app.presets_by_kind().items():
        suffix = f" ({kind})" if kind else ""
        presets[f"presets{suffix}"] = names
        shipped[f"shipped{suffix}"] = [name for preset in names if (name := f"{app.name}_{preset}") in shipped_names]
    return presets | shipped | {"more commands": [name for name in app.commands if name != "predict"]}


def overview() -> str:
    lines = [_USAGE, "", "Each preset has a kind:", *(f"  {kind:<10} {kind.meaning}" for kind in Kind)]
    apps, shipped = all_apps().values(), exported.names()
    for job in (*_JOBS, _OTHER):
        for index, app in enumerate(app for app in apps if _job(app) == job):
            lines += ["", job.upper()] * (index == 0) + ["", f"  {app.name}: {app.summary}"]
            for label, names in _names_by_label(app, shipped).items():
                start = f"    {label}: "
                lines += textwrap.wrap(", ".join(names), 100, initial_indent=start, subsequent_indent=" " * len(start))
    return "\n".join(lines)
