"""The density of sentences under the astronomers grammar, and their parses."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from objectwise.data.errors import UserError
from objectwise.data.example import Example, Source
from objectwise.data.generators.grammar import ASTRONOMERS, NO_RULE
from objectwise.data.readers import text
from objectwise.models import LatentModel
from objectwise.runner.reporting import drawing, report
from objectwise.runner.tasks.density.settings import SentenceConfig
from objectwise.runner.tasks.density.task import Density, Explained
from objectwise.runner.tracing import run_traced


class SentenceDensity(Density[SentenceConfig]):
    """For a model that maps `words` to a `tree`, and has `rule_log_probs` and `tree_log_q`."""

    input_keys = ("words",)

    def open(self, path: Path, training: bool, config: SentenceConfig) -> Source:
        return text.sentences(path, ASTRONOMERS.encode)

    def input_shape(self, config: SentenceConfig) -> tuple[int, ...]:
        return (config.max_words,)

    def model_inputs(self, example: Example, config: SentenceConfig) -> Example:
        words, where = example["words"], example.get("where", "A generated sentence")
        if len(words) > config.max_words:
            raise UserError(
                f"{where}: has {len(words)} words, over the cap of {config.max_words}. Raise --config.max_words."
            )
        return {"words": np.pad(words, (0, config.max_words - len(words)))}

    def own_scores(self, model: LatentModel, inputs: np.ndarray, examples: Sequence[Example]) -> dict[str, np.ndarray]:
        outputs = run_traced(model, inputs)
        scores = {"parsed": outputs["distance"] == 0}
        if "tree" in examples[0]:
            width = outputs["tree"].shape[1]
            trees = np.stack(
                [np.pad(x["tree"], (0, width - len(x["tree"])), constant_values=NO_RULE) for x in examples]
            )
            truth = np.stack([example["rule_probabilities"] for example in examples])
            divergence = np.sum(truth * (np.log(truth) - model.rule_log_probs().numpy()), axis=1)
            scores["rule_kl"] = divergence / len(ASTRONOMERS.symbols)
            scores["inference_loss"] = -run_traced(model.tree_log_q, inputs, trees)
        return scores

    def describe(self, model: LatentModel, result: Explained) -> dict[str, Any]:
        return {
            "sentence": ASTRONOMERS.decode(result.inputs),
            "parse": ASTRONOMERS.bracketed(result.outputs["tree"]),
            "distance": int(result.outputs["distance"]),
        }

    def picture(self, model: LatentModel, results: Sequence[Explained]) -> np.ndarray:
        plot = drawing.Plot(inches=(6, 3.5))
        plot.axes[0, 0].barh(ASTRONOMERS.rules[::-1], np.exp(model.rule_log_probs())[::-1])
        plot.axes[0, 0].set(title="learned probabilities", xlim=(0, 1))
        return plot.pixels()

    def sections(self, model: LatentModel, results: Sequence[Explained]) -> list[report.Section]:
        table = [
            ("where", "sentence", "parse", "distance"),
            *((x.name, *self.describe(model, x).values()) for x in results),
        ]
        summary = f"{len(results)} are shown; results.jsonl holds all. Only a tree at distance 0 is a true parse."
        return [
            report.Section("Sentences", summary, [], table),
            report.Section("The grammar", "", [report.Figure("", {"": self.picture(model, results)})]),
        ]
