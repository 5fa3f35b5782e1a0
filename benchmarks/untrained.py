"""Scores shipped models with the weights that their training began from: `untrained NAME...`."""

import json
from pathlib import Path

from absl import app, flags

from objectwise.api import app_lookup
from objectwise.runner.startup import start_tensorflow

from . import measure, real_data

_EXAMPLES = flags.DEFINE_integer("examples", 200, "Of the test split. A tenth as many clips.", lower_bound=10)
_DATA = flags.DEFINE_string("data", None, "Labelled files to score on, in place of those that the card names.")


def main(argv: list[str]) -> None:
    start_tensorflow()
    import keras

    from objectwise.data.readers import sources
    from objectwise.runner import datasets, trained

    mnist_dir = Path(measure.MNIST_DIR.value) if measure.MNIST_DIR.value else None
    for name in argv[1:]:
        owner = app_lookup.of_model(name)
        data, settings = real_data.scored_on(name)
        _, config, snapshot = trained.load(owner, name, settings)
        keras.utils.set_random_seed(snapshot.record["seed"])
        model, task = trained.build_model(owner, config, seed=snapshot.record["seed"]), owner.task_for(config)
        model.load_pretrained()
        count = _EXAMPLES.value // (10 if "frames" in task.input_keys else 1)
        data = Path(_DATA.value) if _DATA.value else data
        source = sources.first(datasets.scored_source(task, config, data, mnist_dir), count)
        print(name, json.dumps(task.evaluate(model, source, config)), flush=True)


if __name__ == "__main__":
    app.run(main)
