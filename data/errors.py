"""Errors that the command line reports in one short message, with no traceback."""

import difflib
from collections.abc import Iterable, Sequence


class UserError(ValueError):
    """A mistake that the user can cure. The message names the file or flag, the cause and the cure."""


def some_of(names: Sequence[object], most: int = 5) -> str:
    """Names the first few of what may be thousands."""
    named = ", ".join(map(str, names[:most]))
    return named if len(names) <= most else f"{named} and {len(names) - most} more"


def unknown_name(kind: str, name: str, valid: Iterable[str]) -> UserError:
    """Returns the error for a misspelt name, with the nearest valid ones."""
    valid = sorted(valid)
    nearest = difflib.get_close_matches(name, valid, n=3, cutoff=0.5)
    cure = f"Did you mean {' or '.join(nearest)}?" if nearest else f"Choose from: {', '.join(valid)}."
    return UserError(f"Unknown {kind} {name!r}. {cure}")
