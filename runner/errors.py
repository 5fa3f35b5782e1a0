"""Ways for a command to stop that are not the user's mistake. Each gets a short message and no traceback."""

import errno
import os
import re


class RunError(RuntimeError):
    """The work cannot go on: the loss is not finite, the disk is full, or a worker is gone."""

    exit_code = 1


class Interrupted(RunError):
    """A signal stopped training, after it saved."""

    def __init__(self, message: str, signal_number: int) -> None:
        super().__init__(message)
        self.exit_code = 128 + signal_number


def write_failure(error: Exception) -> str | None:
    """Returns the system's words if Python or TensorFlow failed to write a file, and None for any other error."""
    codes = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EACCES, errno.EIO)
    known = next((cause for cause in map(os.strerror, codes) if cause in str(error)), None)
    return known or ("its event file failed" if re.search(r"(flush|sync|write) .*events", str(error)) else None)


def lack_of_room(error: Exception) -> str | None:
    """Returns a short message with the cure if the disk or the memory ran out, and None for any other error."""
    if cause := write_failure(error):
        return f"cannot write ({cause}). What was saved before is kept. Try again on a disk that has room."
    # TensorFlow's error is known by its name, so that this module need not import it.
    exhausted = isinstance(error, MemoryError) or type(error).__name__ == "ResourceExhaustedError"
    if exhausted or getattr(error, "errno", None) == errno.ENOMEM or "std::bad_alloc" in str(error):
        return (
            "out of memory. To train, lower --config.batch_size or --config.max_pixels, or raise --accumulation_steps. "
            "Otherwise, give smaller images or shorter clips, or close other programs."
        )
    return None
