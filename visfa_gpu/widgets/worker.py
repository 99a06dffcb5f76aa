"""A thread for slow work, on which a newer request replaces an older one."""

import threading
from collections.abc import Callable
from dataclasses import dataclass


class Superseded(BaseException):
    """Abandons a job whose answer is no longer wanted. `except Exception` in the work lets it through."""


@dataclass
class Job:
    key: str
    work: Callable[["Job"], None]
    priority: int = 0
    superseded: bool = False

    def check(self) -> None:
        """Stop here if a newer request has replaced this one."""
        if self.superseded:
            raise Superseded


class Worker:
    """Runs jobs one at a time, lowest `priority` first. Its thread lives only while there are jobs."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._waiting: dict[str, Job] = {}
        self._running: Job | None = None
        self._thread: threading.Thread | None = None

    def submit(self, job: Job) -> None:
        with self._changed:
            self.cancel(job.key)
            self._waiting[job.key] = job
            if self._thread is None:
                self._thread = threading.Thread(target=self._drain, name="visfa-worker", daemon=True)
                self._thread.start()

    def cancel(self, key: str | None = None) -> None:
        """Drop the job with this key, or every job."""
        with self._changed:
            for job in [*self._waiting.values(), self._running]:
                if job is not None and key in (None, job.key):
                    job.superseded = True
                    self._waiting.pop(job.key, None)

    def wait(self, timeout: float | None = None) -> bool:
        """Block until no job is left. Returns False if the time ran out."""
        with self._changed:
            return self._changed.wait_for(lambda: self._thread is None, timeout)

    def _drain(self) -> None:
        while job := self._next():
            try:
                job.work(job)
            except Superseded:
                continue

    def _next(self) -> Job | None:
        with self._changed:
            self._running = min(self._waiting.values(), key=lambda job: job.priority, default=None)
            if self._running is None:
                self._thread = None
                self._changed.notify_all()
            else:
                del self._waiting[self._running.key]
            return self._running
