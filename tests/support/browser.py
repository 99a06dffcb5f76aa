"""Real servers and a real Chromium. A console error, or a request that leaves localhost, fails the test."""

import json
import os
import re
import secrets
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import nbformat
import psutil
from playwright.sync_api import expect, sync_playwright

from tests.support import needs

PATIENCE = 180  # seconds: enough for a loaded machine
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def until(condition, what):
    """Wait for something that happens outside the page, and return it."""
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, f"Timed out waiting for {what}"
        time.sleep(0.05)
    return result


class Server:
    """A process that prints a URL with a token. Leaving the `with` block ends it and its kernels."""

    def __init__(self, arguments, environment=None, cwd=None):
        self._folder = tempfile.TemporaryDirectory()
        self._log = Path(self._folder.name) / "log"
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [sys.executable, *map(str, arguments)],
                env={**os.environ, **(environment or {})},
                cwd=cwd,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def __enter__(self):
        try:
            until(lambda: self.urls or self.process.poll() is not None, "the server's URL")
            assert self.urls, self.output
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        left = self.kernels
        self.process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(30)
        self.process.kill()
        self.process.wait()
        for kernel in left:
            with suppress(psutil.NoSuchProcess):
                kernel.kill()
        self._folder.cleanup()

    @property
    def output(self):
        return self._log.read_text()

    @property
    def urls(self):
        return re.findall(r"http://127\.0\.0\.1:\d+\S*\?token=\S+(?=\n)", self.output)

    @property
    def url(self):
        return self.urls[0]

    @property
    def kernels(self):
        children, alive = [], []
        with suppress(psutil.NoSuchProcess):
            children = psutil.Process(self.process.pid).children()
        for child in children:
            with suppress(psutil.NoSuchProcess):
                alive += [child] * (child.status() != psutil.STATUS_ZOMBIE)
        return alive

    def interrupt(self):
        self.process.send_signal(signal.SIGINT)
        return self.process.wait(PATIENCE)


def visfa(*arguments, environment=None):
    """`visfa serve`, `visfa gng` or `visfa demo` on a free port."""
    command = "from visfa_gpu.cli import main; main()"
    return Server(["-c", command, *arguments, "--port", "0", "--no-browser"], environment)


def voila(app, environment=None, apps=None, **options):
    """`serve(app, ...)` on a free port. `apps` is a folder of notebooks to use in place of ours."""
    lines = ["import pathlib, visfa_gpu.cli.voila as launcher"]
    if apps is not None:
        lines.append(f"launcher.APPS = pathlib.Path({str(apps)!r})")
    options = {"port": 0, "browser": False, **options}
    lines.append(f"launcher.serve({app!r}, {environment or {}!r}, **{options!r})")
    return Server(["-c", "\n".join(lines)])


def write_notebook(path, *cells):
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    code = [nbformat.v4.new_code_cell(source) for source in cells]
    nbformat.write(nbformat.v4.new_notebook(cells=code, metadata={"kernelspec": kernel}), path)


class JupyterLab(Server):
    """JupyterLab on `folder`, with settings of its own."""

    def __init__(self, folder, environment=None):
        self.folder = Path(folder)
        self._token = secrets.token_hex(16)
        home = self.folder / ".jupyter"
        settings = {
            "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
            "notebook-extension/tracker": {"windowingMode": "none"},
            "docmanager-extension/plugin": {"autosave": False},
        }
        for name, values in settings.items():
            file = home / "lab" / "user-settings" / "@jupyterlab" / f"{name}.jupyterlab-settings"
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(json.dumps(values))
        options = [
            "--no-browser",
            "--allow-root",
            "--ip=127.0.0.1",
            "--port=0",
            "--expose-app-in-browser",
            "--LabApp.extension_manager=readonly",
        ]
        own = {
            "JUPYTER_CONFIG_DIR": str(home),
            "JUPYTER_RUNTIME_DIR": str(home),
            "JUPYTER_TOKEN": self._token,
        }
        super().__init__(["-m", "jupyterlab", *options], {**own, **(environment or {})}, cwd=folder)

    @property
    def urls(self):
        ports = re.findall(r"http://127\.0\.0\.1:([1-9]\d*)/lab", self.output)
        return [f"http://127.0.0.1:{port}/lab?token={self._token}" for port in ports]

    def run_notebook(self, page, *cells):
        """Open a new notebook of these cells, with the side bar closed, and run them all."""
        name = f"{secrets.token_hex(4)}.ipynb"
        write_notebook(self.folder / name, *cells)
        page.goto(self.url.replace("/lab?", f"/lab/workspaces/{name[:8]}/tree/{name}?"))
        page.wait_for_function(f"{_SESSION}?.kernel?.status === 'idle'")
        page.evaluate("jupyterapp.shell.collapseLeft()")
        page.evaluate("() => { jupyterapp.commands.execute('notebook:run-all-cells') }")


_SESSION = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session"


def in_kernel(page, code):
    """Run Python in the kernel of the notebook open in JupyterLab, and return what it prints."""
    printed, reply = page.evaluate(
        f"""async (code) => {{
            let printed = "";
            const future = {_SESSION}.kernel.requestExecute({{ code }});
            future.onIOPub = ({{ content }}) => {{ if (content.name === "stdout") printed += content.text; }};
            const reply = await future.done;
            return [printed, reply.content];
        }}""",
        code,
    )
    assert reply["status"] == "ok", f"{reply.get('ename')}: {reply.get('evalue')}"
    return printed.strip()


@contextmanager
def chromium():
    path = needs.program("chromium")
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=FLAGS)
        yield browser
        browser.close()


@contextmanager
def watched_page(browser, width=1440, height=900, **options):
    """A page in a context of its own. `assert_clean(page)` reports its faults, as does leaving the block."""
    context = browser.new_context(viewport={"width": width, "height": height}, **options)
    context.set_default_timeout(PATIENCE * 1000)
    page = context.new_page()
    page.faults = []

    def note_request(request):
        parts = urlsplit(request.url)
        if parts.scheme not in ("blob", "data", "file") and parts.hostname not in ("127.0.0.1", "localhost"):
            page.faults.append(f"request to {request.url}")

    def note_console(entry):
        if entry.type == "error":
            page.faults.append(f"console: {entry.text} at {entry.location['url']}")

    page.on("request", note_request)
    page.on("websocket", note_request)
    page.on("console", note_console)
    page.on("pageerror", lambda error: page.faults.append(f"uncaught: {error.stack or error}"))
    try:
        yield page
        assert_clean(page)
    finally:
        if not page.is_closed():
            # As a user leaves, so that Voilà ends the page's kernel.
            page.goto("about:blank")
        context.close()


def assert_clean(page):
    faults, page.faults[:] = list(page.faults), []
    assert not faults, "\n".join(faults)


def region(scope, name):
    return scope.get_by_role("region", name=name, exact=True)
