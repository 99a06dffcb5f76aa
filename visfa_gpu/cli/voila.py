"""Serve the notebooks in apps/ with Voilà: offline, behind a token, with a kernel for each open tab."""

import asyncio
import errno
import html
import logging
import os
import re
import secrets
import shutil
import signal
import socket
import tempfile
import threading
import webbrowser
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import tornado.httpserver
import tornado.web
from traitlets.config import Config
from voila.app import Voila
from voila.configuration import VoilaConfiguration
from voila.shutdown_kernel_handler import VoilaShutdownKernelHandler
from voila.static_file_handler import AllowListFileHandler
from voila.tornado.kernel_websocket_handler import VoilaKernelWebsocketHandler

from visfa_gpu.cli import handlers
from visfa_gpu.errors import VisfaError, unknown, whole_number

_PACKAGE = Path(__file__).parents[1]
# Inside the package in a wheel, beside it in a checkout.
APPS = _PACKAGE / "apps" if (_PACKAGE / "apps").is_dir() else _PACKAGE.parent / "apps"

_USUAL_PORT = 8866
_ABANDONED_SECONDS = 300


def serve(
    app: str | Sequence[str],
    environment: Mapping[str, str],
    port: int | None = None,
    browser: bool = True,
    host: str = "127.0.0.1",
    prefix: str = "/",
    max_kernels: int = 8,
) -> None:
    """Serve one app or several until Ctrl-C, and print each one's URL with its token.

    An app is a notebook's name in apps/. Its kernels get `environment` and start in a folder of their
    own, so paths must be absolute. Without a `port`, 8866 or else any free one is taken.
    """
    names = [app] if isinstance(app, str) else list(app)
    known = sorted(notebook.stem for notebook in APPS.glob("*.ipynb"))
    for name in names:
        if name not in known:
            raise unknown("app", name, known)
    if not re.fullmatch(r"[\w/~@.-]*", prefix, re.ASCII) or {".", ".."} & set(prefix.split("/")):
        raise VisfaError(f"The prefix must be a plain path such as /team/visfa; got {prefix!r}.")
    whole_number("max_kernels", max_kernels)
    listener = _bind(host, port)
    os.environ.update(environment)
    with tempfile.TemporaryDirectory(prefix="visfa-") as folder, suppress(KeyboardInterrupt):
        base_url = "/".join(["", *filter(None, prefix.split("/")), ""])
        asyncio.run(_run(names, Path(folder), listener, host, base_url, max_kernels, browser))


def _bind(host: str, port: int | None) -> socket.socket:
    if not host:
        raise VisfaError("The host is empty. Leave out --host, or give 0.0.0.0 for every address.")
    if port is not None and not 0 <= port <= 65535:
        raise VisfaError(f"The port must be from 0 to 65535; got {port}.")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, _USUAL_PORT if port is None else port), family=family)
    except OSError as error:
        if error.errno != errno.EADDRINUSE:
            raise VisfaError(f"Cannot listen on {host}: {error.strerror}. Check --host and --port.") from None
        if port is None:
            return _bind(host, 0)
        raise VisfaError(f"Port {port} is in use. Choose another with --port, or leave it out.") from None


def _voila(root: Path, connections: Path, base_url: str, token: str) -> Any:
    config = Config()
    config.VoilaConfiguration.allow_template_override = "NO"
    config.VoilaConfiguration.show_tracebacks = True
    config.VoilaConfiguration.extension_allowlist = [
        "anywidget",
        "visfa-gpu",
        "@jupyter-widgets/jupyterlab-manager",
        "@voila-dashboards/widgets-manager8",
    ]
    # With no folder to search, the only kernel is this interpreter's.
    config.KernelSpecManager.kernel_dirs = []
    config.MappingKernelManager.transport_encryption = "auto"
    # For a tab that went without saying so. A connected one is never culled.
    config.MappingKernelManager.cull_idle_timeout = _ABANDONED_SECONDS
    config.MappingKernelManager.cull_interval = 30
    # A busy machine can need more than the usual minute to start several kernels.
    config.VoilaExecutor.startup_timeout = config.MappingKernelManager.kernel_info_timeout = (
        _ABANDONED_SECONDS
    )
    logging.getLogger("tornado").setLevel(logging.ERROR)
    voila = Voila(
        config=config,
        log_level=logging.ERROR,
        root_dir=str(root),
        connection_dir=str(connections),
        base_url=base_url,
        token=token,
    )
    # In place of Voila.initialize, which would run a voila.py found in the working folder.
    voila.voila_configuration = VoilaConfiguration(parent=voila)
    voila.setup_template_dirs()
    voila.template_paths.insert(0, str(APPS / "template"))
    voila.notebook_path = str(root / "unused.ipynb")
    return voila


def _routes(voila: Any, apps: Mapping[str, str]) -> list[Any]:
    """Voilà's routes for scripts and kernels, and one for each app. None leads to a user's file."""
    ours = {VoilaKernelWebsocketHandler: handlers.Socket, VoilaShutdownKernelHandler: handlers.Farewell}
    # The last route renders Voilà's one notebook; the apps take its place.
    *theirs, (_, _, page) = voila.init_handlers()
    routes: list[Any] = []
    for pattern, handler, *arguments in theirs:
        if handler in ours:
            routes.append((pattern, ours[handler]))
        elif issubclass(handler, tornado.web.StaticFileHandler) and handler is not AllowListFileHandler:
            routes.append((pattern, type(handler.__name__, (handlers.Guarded, handler), {}), *arguments))
        elif "/api/kernels/" in pattern:
            routes.append((pattern, handler))
    for path, name in apps.items():
        notebook = {**page, "notebook_path": f"{name}.ipynb"}
        routes.append((re.escape(path.rstrip("/")) + "/?", handlers.Page, notebook))
    return routes


async def _run(
    names: list[str],
    folder: Path,
    listener: socket.socket,
    host: str,
    base_url: str,
    max_kernels: int,
    browser: bool,
) -> None:
    root = folder / "root"
    root.mkdir()
    token = secrets.token_hex(24)
    voila = _voila(root, folder, base_url, token)
    settings = voila.init_settings()
    kernels = handlers.Kernels(voila.kernel_manager, max_kernels)
    paths = [base_url, *(base_url + name for name in names[1:])]
    for name in names:
        shutil.copy(APPS / f"{name}.ipynb", root)
    application = tornado.web.Application(
        _routes(voila, dict(zip(paths, names, strict=True))),
        **settings,
        default_handler_class=handlers.NotFound,
        visfa_kernels=kernels,
    )
    server = tornado.httpserver.HTTPServer(application)
    listener.setblocking(False)
    server.add_socket(listener)

    stopped = asyncio.Event()
    loop = asyncio.get_running_loop()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(stopped.set))

    shown = socket.gethostname() if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    urls = [f"http://{shown}:{listener.getsockname()[1]}{path}?token={token}" for path in paths]
    for name, url in zip(names, urls, strict=True):
        print(f"{name}: {url}", flush=True)
    print("Press Ctrl-C to stop.", flush=True)
    if browser:
        _open_in_browser(urls[0], folder / "open.html")

    await stopped.wait()
    server.stop()
    await kernels.end_all()


def _open_in_browser(url: str, page: Path) -> None:
    # Through a private file, since other users of the machine can read a browser's command line.
    page.write_text(f'<meta http-equiv="refresh" content="0;url={html.escape(url)}">')
    threading.Thread(target=webbrowser.open, args=(page.as_uri(),), daemon=True).start()
