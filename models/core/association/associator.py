"""Matches each frame's objects to tracks, by motion, overlap and appearance."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize

from objectwise.metrics.boxes import pairwise_iou
from objectwise.models.core.association import _motion

_LEAST_IOU, _LEAST_WEAK_IOU = 0.2, 0.4
_MOST_SURPRISE = 16.0  # Four deviations.
_LOOK_WEIGHT = 4.0  # Of appearance, against overlap.
_USUAL_LIKENESS, _LEAST_LIKENESS = 0.85, 0.8  # Cosines: of one object in two frames, and below which it is another.
_UNLIKE = 0.3  # Below this it is another even if it was there a frame ago.
_LOOK_RATE = 0.1  # At which a track's appearance follows its object's.
_CROWDED = 0.15  # An object that overlaps another by this IoU shows too much of that one.
_MOST_GROWTH = 1.7  # Of a side, while an object is lost.
_TRIAL_FRAMES = 1  # That a track which does not count yet may be lost for.
_DAUGHTER_REACH, _DAUGHTER_SHARE, _SISTER_RATIO = 1.6, 0.8, 1.8  # In the parent's sides and area, and of their areas.

_TRACK = np.dtype(
    [("identity", np.int64), ("hits", np.int64), ("lost", np.int64), ("area", float), ("motion", _motion.STATE)]
)


class Associator:
    """Gives identities to the objects that any detector finds, a frame at a time. No identity is used twice.

    Strong detections are matched first, and only they start tracks. Weak ones take the tracks that are left over.
    A lost track keeps its course, and is found again by its place and its look.

    Args:
        strong: the score from which a detection is strong.
        hits: the detections after which a track counts. Until then it ends as soon as it is lost.
        lost_frames: how long a lost track waits for its object.
        restlessness: how far objects stray from a steady course, where 1 suits people who walk and 6 suits cells.
        divides: whether objects may divide, as cells do. The parent's track then ends, and two begin.

    Attributes:
        parents: the parent of each identity that began by division in the last frame.

    Example:
        >>> associator = Associator()
        >>> associator.update([[0, 0, 10, 20], [50, 0, 10, 20]]).tolist()
        [1, 2]
        >>> associator.update([[52, 0, 10, 20], [90, 0, 10, 20], [2, 0, 10, 20]]).tolist()
        [2, 3, 1]

    References: Bewley et al., "Simple Online and Realtime Tracking", 2016; Zhang et al., "ByteTrack", 2022.
    """

    def __init__(
        self,
        strong: float = 0.5,
        hits: int = 3,
        lost_frames: int = 45,
        restlessness: float = 1.0,
        divides: bool = False,
    ) -> None:
        if hits < 1 or lost_frames < 0:
            raise ValueError(f"hits must be at least 1 and lost_frames at least 0, not {hits} and {lost_frames}.")
        self.strong, self.hits, self.lost_frames, self.divides = strong, hits, lost_frames, divides
        self.restlessness = restlessness
        self.parents: dict[int, int] = {}
        self._issued = 0
        self.end_tracks()

    def end_tracks(self) -> None:
        """Call it at a cut to another scene."""
        self._tracks, self._looks = np.zeros(0, _TRACK), np.zeros((0, 0))

    @property
    def identities(self) -> np.ndarray:
        """Those of all tracks that have not ended."""
        return self._tracks["identity"].copy()

    def update(
        self,
        boxes: ArrayLike,
        scores: ArrayLike | None = None,
        vectors: ArrayLike | None = None,
        camera: ArrayLike | None = None,
    ) -> np.ndarray:
        """Returns the identity of each of a frame's objects, from 1, or 0 for a weak one that no track takes.

        Args:
            boxes: [N,4]: x, y, width and height.
            scores: [N]. Without them, every detection is strong.
            vectors: [N,D], which describe how the objects look. One object's should have cosines above 0.85.
            camera: [2,3], which takes the backdrop's x, y and 1 in the last frame to its x and y in this one.
        """
        boxes, is_strong, looks = self._checked(boxes, scores, vectors)
        tracks, owners = self._tracks, np.full(len(boxes), -1)
        _motion.predict(tracks["motion"], None if camera is None else np.asarray(camera, float), self.restlessness)
        expected, before = _motion.boxes_of(tracks["motion"]), tracks["area"].copy()
        iou, surprise = pairwise_iou(expected, boxes), _motion.surprise(tracks["motion"], boxes)
        likeness = self._looks @ looks.T if looks.shape[1] else np.full(iou.shape, _USUAL_LIKENESS)
        growth = np.abs(np.log(tracks["area"][:, None] / boxes[:, 2:].prod(axis=1))) / 2
        is_near = (surprise < _MOST_SURPRISE) & (growth < np.log(_MOST_GROWTH)) & (likeness > _LEAST_LIKENESS)
        fit = iou + _LOOK_WEIGHT * (likeness - _USUAL_LIKENESS) + 0.3 * np.exp(-surprise / 4)
        counts, is_seen = tracks["hits"] >= self.hits, tracks["lost"] == 0
        is_same = (iou > _LEAST_IOU) & (likeness > np.where(is_seen, _UNLIKE, _LEAST_LIKENESS)[:, None])
        rounds = (
            (counts, is_strong, is_same),
            (counts & (tracks["lost"] < 3), ~is_strong, iou > _LEAST_WEAK_IOU),
            (counts, is_strong, is_near & (fit > 0)),
            (~counts, is_strong, is_same | is_near),
        )
        for wanted_tracks, wanted_objects, allowed in rounds:
            rows = np.setdiff1d(np.flatnonzero(wanted_tracks), owners)
            columns = np.flatnonzero(wanted_objects & (owners < 0))
            part = np.ix_(rows, columns)
            gains = np.where(allowed[part], np.maximum(fit[part] + 0.3, 0.01), 0)
            taken = optimize.linear_sum_assignment(gains, maximize=True)
            owners[columns[taken[1]]] = np.where(gains[taken] > 0, rows[taken[0]], -1)

        self._follow(owners, boxes, looks)
        new = np.flatnonzero(is_strong & (owners < 0))
        owners[new] = self._begin(boxes[new], looks[new])
        self.parents = self._divide(owners, new, boxes, expected, before) if self.divides else {}
        identities = np.append(self._tracks["identity"], 0)[owners]
        goes_on = self._tracks["lost"] <= np.where(self._tracks["hits"] >= self.hits, self.lost_frames, _TRIAL_FRAMES)
        self._tracks, self._looks = self._tracks[goes_on], self._looks[goes_on]
        return identities

    def _checked(
        self, boxes: ArrayLike, scores: ArrayLike | None, vectors: ArrayLike | None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        boxes = np.asarray(boxes, float) if np.size(boxes) else np.zeros((0, 4))
        if boxes.shape[1:] != (4,) or not np.isfinite(boxes).all() or (boxes[:, 2:] <= 0).any():
            raise ValueError("boxes must be [N,4]: x, y, and a width and a height above 0.")
        if not len(boxes):
            return boxes, np.zeros(0, bool), self._looks[:0]
        is_strong = np.ones(len(boxes), bool) if scores is None else np.asarray(scores) >= self.strong
        looks = np.zeros((len(boxes), 0)) if vectors is None else np.asarray(vectors, float)
        if not len(self._tracks) and looks.ndim == 2:
            self._looks = looks[:0]
        if is_strong.shape != (len(boxes),) or looks.shape != (len(boxes), self._looks.shape[1]):
            raise ValueError("Give a score and a vector for each box, and vectors of one length in all frames.")
        return boxes, is_strong, _unit(looks)

    def _follow(self, owners: np.ndarray, boxes: np.ndarray, looks: np.ndarray) -> None:
        tracks, rows, seen = self._tracks, owners[owners >= 0], boxes[owners >= 0]
        tracks["lost"] += 1
        tracks["lost"][rows] = 0
        tracks["hits"][rows] += 1
        tracks["area"][rows] += 0.3 * (seen[:, 2:].prod(axis=1) - tracks["area"][rows])
        tracks["motion"][rows] = _motion.corrected(tracks["motion"][rows], seen)
        if looks.size:
            is_clear = (pairwise_iou(seen, boxes) > _CROWDED).sum(axis=1) <= 1
            rates = np.maximum(_LOOK_RATE, 1 / tracks["hits"][rows]) * np.where(is_clear, 1, 0.1)
            self._looks[rows] = _unit(self._looks[rows] + rates[:, None] * (looks[owners >= 0] - self._looks[rows]))

    def _begin(self, boxes: np.ndarray, looks: np.ndarray) -> np.ndarray:
        """Returns the new tracks' rows."""
        new, first = np.zeros(len(boxes), _TRACK), len(self._tracks)
        new["identity"], new["hits"] = self._issued + 1 + np.arange(len(boxes)), 1
        new["area"], new["motion"] = boxes[:, 2:].prod(axis=1), _motion.begun(boxes)
        self._tracks, self._looks = np.concatenate([self._tracks, new]), np.concatenate([self._looks, looks])
        self._issued += len(boxes)
        return first + np.arange(len(boxes))

    def _divide(
        self, owners: np.ndarray, new: np.ndarray, boxes: np.ndarray, expected: np.ndarray, areas: np.ndarray
    ) -> dict[int, int]:
        """A track has divided if two small objects of one size lie on either side of where it was, and one is new."""
        parents, tracks = dict[int, int](), self._tracks
        centres, sizes = boxes[:, :2] + boxes[:, 2:] / 2, boxes[:, 2:].prod(axis=1)
        homes = expected[:, :2] + expected[:, 2:] / 2
        is_free = np.isin(np.arange(len(boxes)), new)
        for row in np.flatnonzero((tracks["hits"][: len(areas)] > self.hits) & (tracks["lost"][: len(areas)] <= 1)):
            distances = np.linalg.norm(centres - homes[row], axis=1) / np.sqrt(areas[row])
            near = np.flatnonzero(is_free & (distances < _DAUGHTER_REACH))
            pair = [*np.flatnonzero(owners == row), *near[np.argsort(distances[near])]][:2] if len(near) else []
            if len(pair) == 2 and sizes[pair].max() < min(
                _DAUGHTER_SHARE * areas[row], _SISTER_RATIO * min(sizes[pair])
            ):
                if np.linalg.norm(centres[pair].mean(axis=0) - homes[row]) > 0.6 * np.sqrt(areas[row]):
                    continue
                if owners[pair[0]] == row:
                    owners[pair[0]] = self._begin(boxes[pair[:1]], self._looks[[row]])[0]
                is_free[pair], self._tracks["lost"][row] = False, self.lost_frames + 1
                parents |= dict.fromkeys(self._tracks["identity"][owners[pair]].tolist(), int(tracks["identity"][row]))
        return parents


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-12)
