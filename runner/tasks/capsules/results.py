"""The results of clustering images, and of grouping points."""

import dataclasses
from typing import Any

import numpy as np

from objectwise.runner.reporting.drawn_result import DrawnResult
from objectwise.runner.reporting.predicting import rounded


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class ClusterResult(DrawnResult):
    """One image's place among those that were given with it.

    Attributes:
        cluster: numbered from the largest. Clusters are found anew in each call, so give all images in one.
        distance: from its cluster's centre.
        object_presence: [K], the vector that was clustered.
    """

    cluster: int
    distance: float
    object_presence: np.ndarray

    def to_dict(self) -> dict[str, Any]:
        return {"cluster": self.cluster, "object_presence": rounded(self.object_presence)}

    def _summary(self) -> str:
        return f"cluster {self.cluster}"


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class GroupsResult(DrawnResult):
    """The `groups` [M] of one scene's `points` [M,2]."""

    points: np.ndarray
    groups: np.ndarray

    @property
    def count(self) -> int:
        return len(np.unique(self.groups))

    def to_dict(self) -> dict[str, Any]:
        return {"count": self.count, "points": self.points.tolist(), "groups": self.groups.tolist()}

    def _summary(self) -> str:
        return f"{len(self.points)} points in {self.count} groups"
