"""SIGINT and SIGTERM during training."""

import contextlib
import signal
import threading
from collections.abc import Iterator, Mapping
from typing import Any


class Signals:
    """With `owns_process`, Ctrl-C may end the process. Otherwise it is someone's program or notebook."""

    def __init__(self, owns_process: bool = False) -> None:
        self.received: list[int] = []
        self._immediate = {signal.SIGTERM: signal.getsignal(signal.SIGTERM) or signal.SIG_DFL}
        self._immediate[signal.SIGINT] = signal.SIG_DFL if owns_process else signal.default_int_handler

    def deferred(self) -> contextlib.AbstractContextManager[None]:
        """Collects them in `received`, so that the step can end and be saved."""
        return _handled_by(dict.fromkeys(self._immediate, lambda number, _: self.received.append(number)))

    def immediate(self) -> contextlib.AbstractContextManager[None]:
        """Leaves them to the system, for no handler of Python's runs while TensorFlow compiles. Save first."""
        return _handled_by(self._immediate)


@contextlib.contextmanager
def _handled_by(handlers: Mapping[signal.Signals, Any]) -> Iterator[None]:
    allowed = handlers if threading.current_thread() is threading.main_thread() else {}
    previous = {number: signal.signal(number, handler) for number, handler in allowed.items()}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler or signal.SIG_DFL)
