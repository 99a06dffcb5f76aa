"""Progress of long work: a bar in the terminal or notebook, or a callback for a page."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from tqdm import tqdm

Listener = Callable[[str | None, int, int], None]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def reporting_to(listener: Listener) -> Iterator[None]:
    """Send this thread's progress to `listener(label, done, total)`. It may raise to abandon the work."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def progress_bar(label: str | None, total: int, unit: str = "instances") -> Iterator[Callable[..., None]]:
    """Yields `advance(count, note="")`. Without a label there is no bar; quick work shows none either."""
    listener = _listener.get()
    # Leaving `disable` unset lets TQDM_DISABLE decide.
    hidden = {"disable": True} if label is None or listener is not None else {}
    # A notebook paints a cell's standard error red, even once the bar has gone.
    file = sys.stdout if "ipykernel" in sys.modules else sys.stderr
    done = 0
    with tqdm(file=file, desc=label, total=total, unit=f" {unit}", delay=0.5, leave=False, **hidden) as bar:

        def advance(count: int, note: str = "") -> None:
            nonlocal done
            done += count
            if note:
                bar.set_postfix_str(note, refresh=False)
            bar.update(count)
            if listener is not None:
                listener(label, done, total)

        yield advance
