"""Refuses to run TensorFlow in a forked process, where it would hang."""

import os

from objectwise.data.errors import UserError

_users: set[int] = set()  # The processes that have used a model. A forked one inherits its parent's entry.


def refuse_if_forked() -> None:
    if _users - {os.getpid()}:
        raise UserError(
            "TensorFlow cannot run in a process that was forked after a model was loaded. Start the workers with "
            '`multiprocessing.get_context("spawn")`, and load the model in each.'
        )
    _users.add(os.getpid())
