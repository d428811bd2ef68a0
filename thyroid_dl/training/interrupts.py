"""Making sure that Ctrl-C and SIGTERM stop a training."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from pytorch_lightning import Callback


@contextmanager
def handling(number: signal.Signals, handler: Callable[..., Any], in_place_of: Any) -> Iterator[None]:
    """Handle a signal for a while, unless someone else has chosen how it is handled."""
    is_free = (
        threading.current_thread() is threading.main_thread() and signal.getsignal(number) is in_place_of
    )
    if is_free:
        signal.signal(number, handler)
    try:
        yield
    finally:
        if is_free:
            signal.signal(number, in_place_of)


class CtrlC(Callback):
    """Native code may swallow the exception of a Ctrl-C, or turn it into another, so it is also noted."""

    was_pressed = False

    def press(self, *_: Any) -> None:
        self.was_pressed = True
        raise KeyboardInterrupt

    def on_train_batch_start(self, *_: Any) -> None:
        if self.was_pressed:
            raise KeyboardInterrupt
