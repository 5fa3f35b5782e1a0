"""The settings of naming objects. Splitting them needs only `SegmentationConfig`."""

import dataclasses
import functools

from objectwise.runner.config import Stage, setting
from objectwise.runner.tasks.settings import ImageConfig


@dataclasses.dataclass(frozen=True)
class ClassConfig(ImageConfig):
    """Adds the classes, and how many of their labels training may use."""

    class_names: str = setting("", "The classes, with commas between them. `--data` replaces them.")
    labels: int = setting(0, "How many labels training uses. 0 is all.")

    def names(self) -> list[str]:
        return self.class_names.split(",")

    def labelled_stage(self, with_others: bool) -> Stage:
        """Returns a last stage on the labelled examples, and `with_others` on as many unlabelled ones."""
        from objectwise.data.readers import classes

        arrange = functools.partial(classes.few_labels, count=self.labels, with_others=with_others)
        return Stage(self.steps, self.dataset, self.train_split, arrange=arrange)
