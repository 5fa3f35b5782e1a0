"""A Kalman filter of constant velocity, for many boxes at once. Noise is in proportion to a box's size."""

import numpy as np

_MEASURED = np.array([0.06, 0.06, 0.1, 0.1])  # The deviations of a detection's centre and sides,
_DRIFT = np.array([0.02, 0.02, 0.025, 0.025])  # of what a frame adds to them,
_ACCELERATION = np.array([0.006, 0.004, 0.0, 0.0])  # and of what it adds to their velocities.
_FIRST_VELOCITY = np.array([0.15, 0.1, 0.0, 0.0])

# For each of the four numbers: its value, its velocity, their variances, and their covariance.
STATE = np.dtype([(name, float, 4) for name in ("value", "velocity", "value_variance", "velocity_variance", "joint")])


def _centred(boxes: np.ndarray) -> np.ndarray:
    return np.concatenate([boxes[:, :2] + boxes[:, 2:] / 2, boxes[:, 2:]], axis=1)


def _sizes(values: np.ndarray) -> np.ndarray:
    return np.sqrt(values[:, 2:3] * values[:, 3:])


def begun(boxes: np.ndarray) -> np.ndarray:
    state = np.zeros(len(boxes), STATE)
    state["value"], sizes = _centred(boxes), _sizes(boxes)
    state["value_variance"], state["velocity_variance"] = (_MEASURED * sizes) ** 2, (_FIRST_VELOCITY * sizes) ** 2
    return state


def boxes_of(state: np.ndarray) -> np.ndarray:
    values = state["value"]
    return np.concatenate([values[:, :2] - values[:, 2:] / 2, values[:, 2:]], axis=1)


def predict(state: np.ndarray, camera: np.ndarray | None, restlessness: float) -> None:
    """Moves on by a frame, in place. `camera` [2,3] takes the last frame's x and y to this one's."""
    sizes = _sizes(state["value"])
    state["value"] += state["velocity"]
    state["value_variance"] += 2 * state["joint"] + state["velocity_variance"] + (restlessness * _DRIFT * sizes) ** 2
    state["joint"] += state["velocity_variance"]
    state["velocity_variance"] += (_ACCELERATION * sizes) ** 2
    if camera is not None:
        state["value"][:, :2] = state["value"][:, :2] @ camera[:, :2].T + camera[:, 2]
        state["velocity"][:, :2] = state["velocity"][:, :2] @ camera[:, :2].T
        state["value"][:, 2:] *= np.sqrt(abs(np.linalg.det(camera[:, :2])))


def corrected(state: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    state, error = state.copy(), _centred(boxes) - state["value"]
    total = state["value_variance"] + (_MEASURED * _sizes(boxes)) ** 2
    value_gain, velocity_gain = state["value_variance"] / total, state["joint"] / total
    state["value"] += value_gain * error
    state["velocity"] += velocity_gain * error
    state["velocity_variance"] -= velocity_gain * state["joint"]
    state["joint"] *= 1 - value_gain
    state["value_variance"] *= 1 - value_gain
    return state


def surprise(state: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Returns [T,N]: the squared distance of each box's centre from each track's, in deviations."""
    variances = state["value_variance"] + (2 * _MEASURED * _sizes(state["value"])) ** 2
    centres = _centred(boxes)
    across, down = ((state["value"][:, x, None] - centres[:, x]) ** 2 / variances[:, x, None] for x in (0, 1))
    return across + down
