"""What our server changes in Voilà's: everything needs the token, and a kernel lasts as long as its tab."""

import asyncio
from contextlib import suppress
from typing import Any

import tornado.web
from jupyter_server.base.handlers import JupyterHandler
from voila.tornado.handler import TornadoVoilaHandler
from voila.tornado.kernel_websocket_handler import VoilaKernelWebsocketHandler

NO_TOKEN = "This page needs its token. Open the whole link that the visfa command printed."
FULL = "Too many pages are open on this server. Close one, then reload this page."

# The code that a browser closes a socket with when its tab is closed or reloaded.
_GOING_AWAY = 1001
# A reloaded page asks for its new kernel before the old one has ended.
_WAIT_FOR_ROOM_SECONDS = 5


class Kernels:
    """A server's kernels, of which no more than `most` run at once."""

    def __init__(self, manager: Any, most: int) -> None:
        self.manager, self.most = manager, most
        self.admission = asyncio.Lock()
        self._ending: dict[str, asyncio.Future[None]] = {}

    async def has_room(self, deadline: float) -> bool:
        while len(self.manager) >= self.most:
            if asyncio.get_running_loop().time() > deadline:
                return False
            await asyncio.sleep(0.1)
        return True

    def end(self, kernel_id: str) -> None:
        """At once, since it may be in the middle of long work. A study is written whole or not at all."""
        if kernel_id in self.manager and kernel_id not in self._ending:
            self._ending[kernel_id] = asyncio.ensure_future(self.manager.shutdown_kernel(kernel_id, now=True))
            self._ending[kernel_id].add_done_callback(lambda _: self._ending.pop(kernel_id))

    async def end_all(self) -> None:
        for kernel_id in self.manager.list_kernel_ids():
            self.end(kernel_id)
        await asyncio.gather(*self._ending.values(), return_exceptions=True)


class Guarded(JupyterHandler):
    """Refuses a request without the token. Voilà's own file routes ask for none."""

    async def prepare(self, **options: Any) -> None:
        await super().prepare(**options)
        if self.current_user is None:
            raise tornado.web.HTTPError(403)

    def redirect(self, *_: Any, **__: Any) -> None:
        """The only redirect would be to a login page, and the link does the work of one."""
        raise tornado.web.HTTPError(403)

    def write_error(self, status_code: int, **_: Any) -> None:
        self.set_header("Content-Type", "text/plain; charset=utf-8")
        self.finish({403: NO_TOKEN, 503: FULL}.get(status_code, self._reason))

    @property
    def kernels(self) -> Kernels:
        return self.settings["visfa_kernels"]


class NotFound(Guarded):
    def get(self) -> None:
        raise tornado.web.HTTPError(404)


class Page(Guarded, TornadoVoilaHandler):
    """Renders an app in a new kernel, if there is room for one."""

    _kernel_ids: tuple[str, ...] = ()
    _left = False

    async def get(self, path: str | None = None) -> None:
        # Reading it sets the cookie without which a closing tab's request to end its kernel is refused.
        _ = self.xsrf_token
        deadline = asyncio.get_running_loop().time() + _WAIT_FOR_ROOM_SECONDS
        async with self.kernels.admission:
            if not await self.kernels.has_room(deadline):
                raise tornado.web.HTTPError(503)
            before = set(self.kernel_manager.list_kernel_ids())
            parts = self.get_generator()
            # The kernel exists, and so is counted, once the first part is ready.
            self.write(await anext(parts))
            self._kernel_ids = tuple(set(self.kernel_manager.list_kernel_ids()) - before)
        self._rendering = asyncio.ensure_future(self._send(parts))
        if self._left:
            self.on_connection_close()
        with suppress(asyncio.CancelledError):
            await self._rendering

    async def _send(self, parts: Any) -> None:
        async for part in parts:
            self.write(part)
            self.flush()

    def on_connection_close(self) -> None:
        """The visitor left while the page was still opening."""
        self._left = True
        for kernel_id in self._kernel_ids:
            self._rendering.cancel()
            self.kernels.end(kernel_id)


class Socket(VoilaKernelWebsocketHandler):
    def on_close(self) -> None:
        super().on_close()
        if self.close_code == _GOING_AWAY:
            self.settings["visfa_kernels"].end(self.kernel_id)


class Farewell(Guarded):
    """Takes the request that a page sends as it closes."""

    def post(self, kernel_id: str) -> None:
        self.kernels.end(kernel_id)
        self.set_status(204)
