"""What every reader and generator yields."""

from typing import TypeAlias

import numpy as np

Example: TypeAlias = dict[str, np.ndarray]

BACKGROUND = 0
IGNORED = 255
MAX_SLOTS = 255  # A slot index must fit in a palette PNG and differ from IGNORED.
MAX_PIXELS = 100_000_000
