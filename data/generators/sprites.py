"""The small pictures that generated scenes are made of."""

import numpy as np


def _drawn(rows: str) -> np.ndarray:
    return np.array([[cell == "#" for cell in row] for row in rows.split()])


def _distinct_turns(picture: np.ndarray) -> list[np.ndarray]:
    turns = (np.rot90(picture, quarter) for quarter in range(4))
    return list({(turn.shape, turn.tobytes()): turn for turn in turns}.values())


_SQUARE = _drawn("####### ####### ##...## ##...## ##...## ####### #######")
_TRIANGLE = _drawn(".....##..... ....####.... ...######... ..###..###.. .###....###. ############ ############")
SHAPES = (_SQUARE, _TRIANGLE, _TRIANGLE[::-1])

CORNERS = tuple(_distinct_turns(_drawn("##### ##### ##... ##... ##...")))
CORNER_SQUARE = np.logical_or.reduce([np.rot90(np.pad(CORNERS[0], (0, 15)), quarter) for quarter in range(4)])

# 8×8 each: a byte is a row, with its high bit on the left.
_PATTERN_BYTES = """
    007e4242427e0000 00060e1a32627e00 101010ff10101010 1824428181422418
    0040404040404000 007e000000000000 0002020202020200 0000000000007e00
    004060380c060200 0002040810204080 10101010f0000000 0000070404060300
    0000001824424224 083ce48781808000 00000020207e0400 4040f04040000000
"""
PATTERNS = np.unpackbits(np.frombuffer(bytes.fromhex(_PATTERN_BYTES), np.uint8)).reshape(16, 8, 8).astype(bool)

_BEVEL = np.array([[191, 255, 255, 255, 223], *[[127, 159, 159, 159, 191]] * 3, [95, 63, 63, 63, 127]], np.uint8)
_PIECES = ("####", "## ##", "### .#.", "#. #. ##", ".# .# ##", ".## ##.", "##. .##")
# The 19 fixed tetrominoes, as brightness out of 255.
TETROMINOES = tuple(np.kron(turn, _BEVEL) for piece in _PIECES for turn in _distinct_turns(_drawn(piece)))
T_PIECES = (3, 4, 5, 6)  # The four turns of the T.
# A disc of 6 pixels that is brightest in its middle, as brightness out of 255.
_RADII = np.hypot(*np.mgrid[-2.5:3, -2.5:3])
BEAD = np.where(_RADII < 3, 255 - 16 * _RADII**2, 0).astype(np.uint8)
TETROMINO_COLOURS = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0], [1, 0, 1], [0, 1, 1]], np.uint8)
