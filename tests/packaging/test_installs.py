"""A wheel, and an install from git, each work from an empty folder with no Node and no network."""

import json
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.packaging.declared import PROJECT, ROOT
from tests.support import needs
from tests.support.browser import Server, chromium, region, until, watched_page

OFFLINE = """
import sys

def refuse(event, arguments):
    if event == "socket.connect" and isinstance(arguments[1], tuple) and arguments[1][0] != "127.0.0.1":
        raise SystemExit(f"Tried to reach {arguments[1]}")

sys.addaudithook(refuse)
"""
EXTENSION = "share/jupyter/labextensions/visfa-gpu"


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as a clone would have it, without what git ignores."""
    git, folder = needs.program("git"), tmp_path_factory.mktemp("repository")
    for name in run(git, "ls-files", "-zco", "--exclude-standard", cwd=ROOT).split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    author = ["-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"]
    for step in (["init"], ["add", "."], [*author, "commit", "--no-verify", "-m", "Snapshot"]):
        run(git, *step, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    """Built from the source archive, which must therefore be complete too."""
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, repository)
    return next(folder.glob("*.whl"))


def environment_with_our_dependencies(folder):
    """A new environment that sees this one's libraries, but not the checkout."""
    venv.create(folder, symlinks=True)
    packages = next(folder.glob("lib/*/site-packages"))
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    (packages / "sitecustomize.py").write_text(OFFLINE)
    theirs, ours = (Path(prefix, "share", "jupyter") for prefix in (sys.prefix, folder))
    (ours / "labextensions").mkdir(parents=True)
    for path in [theirs / "voila", theirs / "nbconvert", *(theirs / "labextensions").iterdir()]:
        if path.name != "visfa-gpu":
            shutil.copytree(path, ours / path.relative_to(theirs))
    (folder / "bin" / "git").symlink_to(needs.program("git"))
    return folder / "bin"


def test_the_wheel_holds_every_file_that_runs(repository, wheel):
    with zipfile.ZipFile(wheel) as archive:
        shipped = {name for name in archive.namelist() if ".dist-info/" not in name}
    homes = {
        "visfa_gpu": "visfa_gpu",
        "apps": "visfa_gpu/apps",
        "js/labextension": f"visfa_gpu-{PROJECT['version']}.data/data/{EXTENSION}",
    }
    assert shipped == {
        f"{home}/{path.relative_to(repository / source)}"
        for source, home in homes.items()
        for path in (repository / source).rglob("*")
        if path.is_file()
    }
    for ending in ("/py.typed", ".cu", "/report.html", ".ipynb", ".j2", "/start.js", "/remoteEntry.js"):
        assert any(name.endswith(ending) for name in shipped), ending


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    """The first install builds the example here, and the second finds it."""
    return tmp_path_factory.mktemp("cache")


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_runs_the_demo(source, repository, wheel, cache, tmp_path):
    scripts, empty = environment_with_our_dependencies(tmp_path / "environment"), tmp_path / "empty"
    empty.mkdir()
    variables = {"PATH": str(scripts), "PYTHONPATH": "", "VISFA_CACHE": str(cache), "HOME": str(tmp_path)}
    wanted = wheel if source == "wheel" else f"git+{repository.as_uri()}"
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--ignore-installed", "--no-compile"]
    run(scripts / "python", "-m", "pip", "install", *offline, wanted, env=variables, cwd=empty)
    where = run(scripts / "python", "-c", "import visfa_gpu; print(visfa_gpu.__file__)", cwd=empty)
    assert Path(where.strip()).is_relative_to(scripts.parent)
    manifest = json.loads((scripts.parent / EXTENSION / "package.json").read_text())
    assert (scripts.parent / EXTENSION / manifest["jupyterlab"]["_build"]["load"]).is_file()

    become = ["-c", "import os, sys; os.execv(sys.argv[1], sys.argv[1:])"]
    command = [*become, scripts / "visfa", "demo", "--port", "0", "--no-browser"]
    was_built = any(cache.glob("*.zarr"))
    with Server(command, variables, empty) as server, chromium() as browser, watched_page(browser) as page:
        until(lambda: len(server.urls) == 2, "both links")
        assert ("Building" in server.output) != was_built
        page.goto(server.urls[0])
        expect(region(page, "Patterns").locator("[data-cluster]").first).to_be_visible()
        expect(region(page, "Ranking")).to_contain_text("Heart rate")
        page.goto(server.urls[1])
        expect(region(page, "Graph").locator("canvas").first).to_be_visible()
        assert "Tried to reach" not in server.output
    assert not list(empty.iterdir())
