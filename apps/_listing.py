"""What `objectwise` alone prints: one screen that leads from a job to a command."""

import itertools
import textwrap

from objectwise.apps import all_apps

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
Choose APP by its job, and try the first. `objectwise APP` lists its presets.
{jobs}
`objectwise demo` shows examples, and `objectwise compare` ranks models.
`objectwise search` finds objects like one. Each command takes --help."""
_JOBS = {
    "split photographs, real video": ("affinity", "dinosaur"),
    "count crowds in micrographs": ("tally",),
    "split plain colour scenes": ("slot_attention", "iodine", "monet"),
    "split grey images and video": ("nem", "rc", "tagger"),
    "track from first boxes": ("pursuit", "hart", "mohart"),
    "count objects": ("air", "sqair"),
    "cluster images; group points": ("scae", "ccae"),
    "model densities and factors": ("iwae", "beta_vae", "discrete_vae", "rws", "vrnn"),
    "forecast; draw new scenes": ("dsf", "mcnet", "scan", "lr_gan"),
}


def overview() -> str:
    """An app that `_JOBS` lacks is listed last. The others need not be imported, which takes most of the time."""
    jobs = _JOBS | {"other jobs": tuple(all_apps(without=set(itertools.chain(*_JOBS.values()))))}
    width, lines = max(map(len, jobs)), []
    for job, names in jobs.items():
        start = f"  {job:<{width}}  "
        lines += textwrap.wrap(", ".join(names), _WIDTH, initial_indent=start, subsequent_indent=" " * len(start))
    return _SCREEN.format(jobs="\n".join(lines))
