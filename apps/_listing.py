"""What `objectwise` alone prints: one screen that leads from a job to a command."""

import textwrap

from objectwise.apps import all_apps
from objectwise.runner import App

_WIDTH = 80
_SCREEN = """\
Objectwise splits images and video into objects, and learns to without labels.

Split your photographs or video into objects:
  objectwise predict --input=PATH --output=DIR
Follow an object through a video from its first box:
  objectwise predict --input=VIDEO --box=X,Y,W,H --output=DIR
Train on your own files, then score the model, use it, and export it to serve:
  objectwise APP train --data=PATH --run_dir=RUN
  objectwise evaluate  --model=RUN --data=PATH
  objectwise predict   --model=RUN --input=PATH --output=DIR
  objectwise export    --run_dir=RUN --output=DIR

Choose APP by its job. `objectwise APP` lists its presets and shipped models.
{jobs}

`objectwise demo` shows examples, and `objectwise compare` ranks models.
Each command takes --help."""
# An app's job is that of the longest of these words in the name of its task.
_JOBS = {
    "split photographs": ("segmentation.photos",),
    "split plain images and video": ("segmentation",),
    "track from first boxes": ("tracking",),
    "count objects": ("counting",),
    "cluster images, group points": ("capsules",),
    "model densities and factors": ("density", "ClipDensity"),
}
_OTHER = "other jobs"


def overview() -> str:
    apps, lines = all_apps().values(), []
    width = max(map(len, _JOBS))
    for job in (*_JOBS, _OTHER):
        names = ", ".join(app.name for app in apps if _job(app) == job)
        start = f"  {job:<{width}}  "
        lines += textwrap.wrap(names, _WIDTH, initial_indent=start, subsequent_indent=" " * len(start))
    return _SCREEN.format(jobs="\n".join(lines))


def _job(app: App) -> str:
    matches = [(len(word), job) for job, words in _JOBS.items() for word in words if word in app.task_name]
    return max(matches, default=(0, _OTHER))[1]
