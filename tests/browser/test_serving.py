"""The server: its token, its kernels, and how it starts and stops."""

import shutil
import socket
import urllib.error
import urllib.request
from contextlib import ExitStack
from urllib.parse import urlsplit

import psutil
import pytest
from playwright.sync_api import expect

from tests.support.browser import region, until, visfa, voila, watched_page, write_notebook
from visfa_gpu.cli import handlers
from visfa_gpu.cli import voila as launcher
from visfa_gpu.errors import VisfaError

COUNTER = """
import ipywidgets
button = ipywidgets.Button(description="0")
button.on_click(lambda _: setattr(button, "description", str(int(button.description) + 1)))
button
"""


@pytest.fixture(scope="module")
def apps(tmp_path_factory):
    """Apps that start far sooner than the real ones."""
    folder = tmp_path_factory.mktemp("apps")
    shutil.copytree(launcher.APPS / "template", folder / "template")
    write_notebook(folder / "counter.ipynb", COUNTER)
    write_notebook(folder / "endless.ipynb", "import time; time.sleep(3600)")
    return folder


@pytest.fixture(scope="module")
def server(apps):
    with voila(["counter", "endless"], apps=apps, prefix="team/visfa", max_kernels=2) as running:
        until(lambda: len(running.urls) == 2, "both links")
        yield running
        assert "Traceback" not in running.output


def fetch(url):
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as reply:
            return reply.status, reply.read().decode()
    except urllib.error.HTTPError as error:
        with error:
            return error.code, error.read().decode()


def counter(page, count):
    return page.get_by_role("button", name=str(count), exact=True)


def no_kernel_is_left(server):
    until(lambda: not server.kernels, "the kernels to end")


def test_only_this_machine_can_connect(server):
    sockets = psutil.Process(server.process.pid).net_connections()
    assert {each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN} == {"127.0.0.1"}


def test_a_page_works_under_a_prefix_and_all_that_it_loads_needs_the_token(server, browser):
    asked = []
    with watched_page(browser) as page:
        page.on("request", lambda request: asked.append((request.method, request.url)))
        page.goto(server.url)
        counter(page, 0).click()
        expect(counter(page, 1)).to_be_visible()
        loaded = {url.split("?")[0] for method, url in asked if method == "GET" and url.startswith("http")}
        assert len(loaded) > 5
        for url in loaded:
            assert urlsplit(url).path.startswith("/team/visfa/")
            assert fetch(url)[0] == 403, url
    no_kernel_is_left(server)


def test_nothing_is_drawn_before_the_widgets_have_their_state(server, browser):
    with watched_page(browser) as page:
        # Voilà sets this name as it starts to draw.
        page.add_init_script("""Object.defineProperty(window, "jupyterapp", {
            set(app) { window.hadState = app.widgetManager.restoredStatus },
        })""")
        page.goto(server.url)
        expect(counter(page, 0)).to_be_visible()
        assert page.evaluate("hadState") is True
    no_kernel_is_left(server)


def test_a_wrong_token_gets_a_sentence_and_no_kernel(server):
    address = server.url.split("?")[0]
    for url in (address, f"{address}?token=", f"{address}?token=wrong", f"{address}endless"):
        assert fetch(url) == (403, handlers.NO_TOKEN)
    assert not server.kernels


def test_even_the_token_opens_no_file(server):
    address, token = server.url.split("?")
    for path in ("counter.ipynb", "voila/files/counter.ipynb", "voila/tree", "api/contents"):
        assert fetch(f"{address}{path}?{token}")[0] == 404
    assert not server.kernels


def test_kernels_are_capped_and_a_reload_at_the_cap_works(server, browser):
    with watched_page(browser) as first, watched_page(browser) as second:
        for page in (first, second):
            page.goto(server.url)
            counter(page, 0).click()
        assert fetch(server.url) == (503, handlers.FULL)
        assert len(server.kernels) == 2
        second.reload()
        expect(counter(second, 0)).to_be_visible()
        expect(counter(first, 1)).to_be_visible()
    no_kernel_is_left(server)


def test_a_tab_that_closes_without_a_word_ends_its_kernel(server, browser):
    with watched_page(browser) as page:
        page.goto(server.url)
        expect(counter(page, 0)).to_be_visible()
        page.close(run_before_unload=False)
        no_kernel_is_left(server)


def test_a_visitor_who_leaves_while_the_page_opens_leaves_no_kernel(server, browser):
    with watched_page(browser) as page:
        page.goto(server.urls[1], wait_until="commit")
        page.wait_for_selector("#jupyter-config-data", state="attached")
        assert len(server.kernels) == 1
    no_kernel_is_left(server)


def test_ctrl_c_ends_the_kernels_and_leaves_nothing(apps, browser, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with voila("counter", apps=apps) as server, watched_page(browser) as page:
        page.goto(server.url)
        expect(counter(page, 0)).to_be_visible()
        (kernel,) = server.kernels
        # Unencrypted, a kernel's messages could be read by other users of the machine.
        (connection,) = tmp_path.glob("visfa-*/kernel-*.json")
        assert "curve_secretkey" in connection.read_text()
        assert server.interrupt() == 0
        assert not kernel.is_running()
        assert server.output.splitlines()[1:] == ["Press Ctrl-C to stop."]
        assert not list(tmp_path.glob("visfa-*"))
        page.goto("about:blank")
        page.faults.clear()  # It has lost its server.


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(VisfaError, match=f"Port {port} is in use. Choose another with --port"):
            launcher.serve("visfa", {}, port, browser=False)


def test_the_usual_port_gives_way_to_a_free_one(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        monkeypatch.setattr(launcher, "_USUAL_PORT", taken.getsockname()[1])
        bound = launcher._bind("127.0.0.1", None)
        with bound:
            assert bound.getsockname()[1] != taken.getsockname()[1]


@pytest.mark.parametrize("prefix", ["a b", "a?b", "a/../b", "http://127.0.0.1/a"])
def test_a_prefix_must_be_a_plain_path(prefix):
    with pytest.raises(VisfaError, match="prefix must be a plain path"):
        launcher.serve("visfa", {}, 0, browser=False, prefix=prefix)


def test_five_visitors_each_have_their_own_dashboard_and_leave_no_kernel(simulated_study, browser):
    features = list(simulated_study.data["feature"].values[:5])
    with visfa("serve", simulated_study.path) as server:
        with ExitStack() as stack:
            pages = [stack.enter_context(watched_page(browser)) for _ in features]
            for page in pages:
                page.goto(server.url, wait_until="commit")
            rankings = [region(page, "Ranking") for page in pages]
            for ranking, feature in zip(rankings, features, strict=True):
                ranking.get_by_role("button", name=feature, exact=True).click()
            # A row is pressed only once the kernel has answered with that feature's patterns.
            for ranking, feature in zip(rankings, features, strict=True):
                expect(ranking.locator("[aria-pressed=true]")).to_have_attribute("aria-label", feature)
            assert len(server.kernels) == 5
        no_kernel_is_left(server)
        assert server.interrupt() == 0
        assert "Traceback" not in server.output


def test_a_study_that_has_gone_is_named_on_the_page(page, tmp_path):
    with voila("visfa", {"VISFA_STUDY": str(tmp_path / "<b>gone.zarr")}) as server:
        page.goto(server.url)
        expect(page.get_by_role("alert")).to_contain_text("<b>gone.zarr")
        page.goto("about:blank")
