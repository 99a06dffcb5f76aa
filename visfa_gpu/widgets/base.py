"""What both explorers stand on: topics out, checked messages in, slow work on a thread."""

import asyncio
import contextvars
import logging
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import anywidget
import numpy as np

from visfa_gpu.blocks.progress import reporting_to
from visfa_gpu.errors import VisfaError
from visfa_gpu.widgets.wire import Message, pack
from visfa_gpu.widgets.worker import Job, Worker

STATIC = Path(__file__).parent / "static"

# A message over 10 MB closes the socket.
_FILE_PART_BYTES = 4_000_000
_PROGRESS_SECONDS = 0.15

Handler = TypeVar("Handler", bound=Callable[[Any, Message], None])

_log = logging.getLogger(__name__)
_log.addHandler(logging.NullHandler())


def handles(*kinds: str) -> Callable[[Handler], Handler]:
    """Mark the method that answers the page's `link.send(kind, fields)` for each of `kinds`."""

    def mark(method: Handler) -> Handler:
        method.__dict__["handles"] = kinds
        return method

    return mark


def sentence_for(error: Exception) -> str:
    """What the page says about an error."""
    if isinstance(error, VisfaError):
        return str(error)
    return f"Something went wrong here ({type(error).__name__}: {error}). The rest of the page still works."


class LiveWidget(anywidget.AnyWidget):
    """A widget whose page subscribes to topics and sends messages.

    Handlers run on the kernel's event loop, or at once where there is none. What a handler raises is
    shown under the status key "message"; what a job raises, under the job's key. No data is kept in
    traits, so none ends up in a saved notebook.
    """

    def __init__(self, **traits: Any) -> None:
        self._worker = Worker()
        self._turn = threading.RLock()
        self._mail = threading.Lock()
        self._latest: dict[str, object] = {}
        self._outbox: dict[str, object] = {}
        self._handlers = {
            kind: name
            for owner in reversed(type(self).__mro__)
            for name, member in vars(owner).items()
            for kind in getattr(member, "__dict__", {}).get("handles", ())
        }
        try:
            self._loop: asyncio.AbstractEventLoop | None = asyncio.get_running_loop()
        except RuntimeError:
            self._loop = None
        # The kernel routes a widget's mail by the request that it last answered. On another thread that is
        # whichever came last, perhaps on a subshell that has ended; so answer as the cell that made it.
        self._cell = contextvars.copy_context()
        super().__init__(**traits)
        self.on_msg(lambda _, content, buffers: self.receive(content))

    def on_loop(self, action: Callable[[], None]) -> None:
        """Run `action` on the kernel's event loop. Safe from any thread."""
        if self._loop is None or self._loop.is_closed():
            with self._turn:
                action()
        else:
            self._loop.call_soon_threadsafe(action, context=self._cell.copy())

    def guarded(self, action: Callable[[], None]) -> None:
        """Run `action`, and show what it raises on the page."""
        try:
            action()
        except Exception as error:
            self._fail("message", error)

    def publish(self, topic: str, payload: object, job: Job | None = None) -> None:
        """Send a payload from any thread, and keep it for pages that open later.

        While the kernel is busy only the newest of each topic waits. Do not change it afterwards.
        The payload of a `job` that has been replaced is dropped, so it never follows the newer one.
        """
        with self._mail:
            if job is not None:
                job.check()
            for box in (self._latest, self._outbox):
                box.pop(topic, None)
                box[topic] = payload
        self.on_loop(self._flush)

    def latest(self, topic: str) -> Any:
        """The last payload of a topic, or None."""
        return self._latest.get(topic)

    def report(
        self, key: str, state: str, message: str = "", progress: float | None = None, job: Job | None = None
    ) -> None:
        """Tell the regions that follow `key` that its work is "busy", "done" or ended in an "error"."""
        self.publish(f"status/{key}", {"state": state, "message": message, "progress": progress}, job)

    def submit(
        self, key: str, work: Callable[[Job], None], priority: int = 0, worker: Worker | None = None
    ) -> None:
        """Run `work(job)` on the worker thread, in place of any earlier work with this key."""
        worker = worker or self._worker
        worker.cancel(key)
        self.report(key, "busy")
        worker.submit(Job(key, partial(self._watch, work), priority))

    def send_file(self, request: Message, name: str, content: bytes) -> None:
        """Have the page that sent `request` save a file."""
        topic = f"file/{request.text('view')}"
        for start in range(0, max(len(content), 1), _FILE_PART_BYTES):
            stop = start + _FILE_PART_BYTES
            part = np.frombuffer(content[start:stop], np.uint8)
            payload = {"name": name, "first": start == 0, "last": stop >= len(content), "content": part}
            self.on_loop(partial(self._post, topic, payload))

    def receive(self, content: object) -> None:
        """Take a message from the page."""
        self.on_loop(partial(self.guarded, partial(self._dispatch, content)))

    def wait(self, timeout: float | None = None) -> bool:
        """Block until the work asked for so far is done. Returns False if the time ran out."""
        return self._worker.wait(timeout)

    def close(self) -> None:
        """Remove the widget from the page and end its work."""
        if worker := getattr(self, "_worker", None):
            worker.cancel()
        super().close()

    @handles("hello")
    def _catch_up(self, message: Message) -> None:
        with self._mail:
            self._outbox = {"hello": None, **self._latest}
        self._flush()

    def _dispatch(self, content: object) -> None:
        message = Message(content if isinstance(content, dict) else {})
        if (self.latest("status/message") or {}).get("state") == "error":
            self.report("message", "done")
        getattr(self, self._handlers[message.choice("type", self._handlers)])(message)

    def _watch(self, work: Callable[[Job], None], job: Job) -> None:
        last_report = time.monotonic()

        def listen(label: str | None, done: int, total: int) -> None:
            nonlocal last_report
            job.check()
            if time.monotonic() - last_report > _PROGRESS_SECONDS:
                last_report = time.monotonic()
                self.report(job.key, "busy", label or "", done / max(total, 1), job)

        try:
            with reporting_to(listen):
                work(job)
        except Exception as error:
            self._fail(job.key, error, job)
        else:
            self.report(job.key, "done", job=job)

    def _fail(self, key: str, error: Exception, job: Job | None = None) -> None:
        if not isinstance(error, VisfaError):
            _log.error("The explorer's %r failed", key, exc_info=error)
        self.report(key, "error", sentence_for(error), job=job)

    def _flush(self) -> None:
        with self._mail:
            waiting, self._outbox = self._outbox, {}
        # In one message, since each costs the kernel's threads several turns at the interpreter lock.
        if waiting:
            self._post("topics", list(waiting.items()))

    def _post(self, topic: str, payload: object) -> None:
        if self.comm is not None:
            self.send(*pack(topic, payload))
