"""Ctrl-C and kernel interrupts during training."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


class TrainingInterrupted(KeyboardInterrupt):
    """Raised by `fit` after it has handled an interrupt. IPython shows its message without a traceback."""

    def _render_traceback_(self) -> list[str]:
        return [f"{type(self).__name__}: {self}"]


@contextmanager
def _use_interrupt_handler(handler: Callable[..., Any]) -> Iterator[None]:
    is_main_thread = threading.current_thread() is threading.main_thread()
    if not is_main_thread or not callable(signal.getsignal(signal.SIGINT)):
        yield
        return
    previous_handler = signal.signal(signal.SIGINT, handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous_handler)


class InterruptGuard:
    """Defers an interrupt to the end of a step, where the state is consistent and a checkpoint can be written."""

    def __init__(self) -> None:
        self.is_requested = False

    def _record_request(self, *_: Any) -> None:
        if self.is_requested:
            raise KeyboardInterrupt
        self.is_requested = True

    def defer(self) -> Any:
        """Return a context in which the first interrupt only sets `is_requested`. A second one raises."""
        return _use_interrupt_handler(self._record_request)

    def allow(self) -> Any:
        """Return a context in which an interrupt raises KeyboardInterrupt immediately."""
        return _use_interrupt_handler(signal.default_int_handler)
