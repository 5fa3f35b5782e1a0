"""`parse`: prints the trees that a grammar's inference network proposes for a sentence."""

import argparse
import collections

import numpy as np

from objectwise.data.errors import UserError
from objectwise.data.generators.grammar import ASTRONOMERS
from objectwise.runner import App, Command, commands
from objectwise.runner.errors import RunError
from objectwise.runner.startup import start_tensorflow


def _add_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--sentence", required=True, help=f"made of: {', '.join(ASTRONOMERS.words)}")
    add("--model", default="rws_pcfg", help="a shipped model's name, a run folder or an export; default: %(default)s")
    add("--particles", type=commands.integer_flag(1), default=1000, help="how many trees to draw; default: 1000")


def _run(app: App, flags: argparse.Namespace) -> None:
    sentence = {"words": ASTRONOMERS.encode(flags.sentence, "--sentence"), "where": np.array("--sentence")}
    start_tensorflow()
    import tensorflow as tf

    from objectwise.models import Pcfg
    from objectwise.models.core.noise import fixed_batch
    from objectwise.runner import trained

    model, config, snapshot = trained.load(app, flags.model, flags.overrides)
    if not isinstance(model, Pcfg):
        raise UserError(f"{flags.model}: was trained as {snapshot.record['preset']}, which cannot parse. Give a pcfg.")
    words = tf.constant(app.task_for(config).model_inputs(sentence, config)["words"][None])
    drawn = model.parses(words, fixed_batch(model.particle_noise(), flags.particles, 1))
    trees, distances, log_joints = (drawn[key].numpy()[:, 0] for key in ("tree", "distance", "log_joint"))
    if distances.min():
        raise RunError(
            f"None of {flags.particles} trees has these words: the grammar forbids the sentence, or the model has not "
            f"learned it. The nearest is {ASTRONOMERS.bracketed(trees[distances.argmin()])}"
        )
    parses = [ASTRONOMERS.bracketed(tree) for tree in trees[distances == 0]]
    counts, joints = collections.Counter(parses), dict(zip(parses, log_joints[distances == 0], strict=True))
    total = np.logaddexp.reduce(list(joints.values()))
    print("posterior  drawn  parse")
    for parse in sorted(joints, key=lambda parse: -joints[parse]):
        print(f"{np.exp(joints[parse] - total):9.3f}  {counts[parse] / flags.particles:5.3f}  {parse}")


COMMAND = Command("print the parses of a sentence", _add_flags, _run)
