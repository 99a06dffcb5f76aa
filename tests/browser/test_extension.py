"""The JupyterLab extension: its launcher cards and right-click entries."""

import shutil

import pytest
from playwright.sync_api import expect

from tests.support.browser import JupyterLab, in_kernel, region, watched_page

FOLDER = "Zoë's data"
STUDY = """~ward "B" it's \\n.zarr"""
TABLE = """~the "best" fish's {0} $HOME.csv"""


@pytest.fixture(scope="module")
def tab(browser, simulated_study, tmp_path_factory):
    root = tmp_path_factory.mktemp("extension")
    shutil.copytree(simulated_study.path, root / FOLDER / STUDY)
    (root / FOLDER / TABLE).write_text("x,y,kind\n1,2,a\n3,4,b\n1,7,a\n9,9,b\n")
    (root / FOLDER / "plain folder").mkdir()
    (root / FOLDER / "notes.md").touch()
    with JupyterLab(root) as lab, watched_page(browser) as page:
        page.goto(lab.url)
        item(page, FOLDER).dblclick()
        expect(item(page, TABLE)).to_be_visible()
        yield page


def item(page, name):
    return page.locator(".jp-DirListing-item").filter(has=page.get_by_text(name, exact=True))


def right_click(page, name):
    item(page, name).click(button="right")
    expect(page.get_by_role("menuitem", name="Rename")).to_be_visible()
    return page.get_by_role("menuitem").filter(has_text="Open in Vi")


def notebook(page):
    return page.locator(".jp-NotebookPanel:not(.lm-mod-hidden)")


@pytest.mark.parametrize(("card", "asks"), [("ViSFA", "Drop an event log"), ("Visual GNG", "Drop a table")])
def test_a_launcher_card_opens_the_start_page_in_the_current_folder(tab, card, asks):
    tab.get_by_title("New Launcher").first.click()
    tab.locator(".jp-LauncherCard:visible").filter(has_text=card).click()
    expect(notebook(tab).get_by_text(asks)).to_be_visible()
    assert in_kernel(tab, "import pathlib; print(pathlib.Path.cwd().name)") == FOLDER


def test_a_study_opens_in_visfa(tab):
    entries = right_click(tab, STUDY)
    expect(entries).to_have_text(["Open in ViSFA"])
    entries.click()
    expect(region(notebook(tab), "Ranking")).to_contain_text("Heart rate")
    assert in_kernel(tab, "print(explorer.study.path.name)") == STUDY


def test_a_table_opens_in_visual_gng(tab):
    entries = right_click(tab, TABLE)
    expect(entries).to_have_text(["Open in Visual GNG"])
    entries.click()
    expect(region(notebook(tab), "Graph")).to_be_visible()
    expect(notebook(tab).locator(".vf-root").last).to_contain_text(TABLE)
    assert in_kernel(tab, "print(type(page.explorer).__name__)") == "VisualGNG"


@pytest.mark.parametrize("name", ["plain folder", "notes.md"])
def test_other_files_have_neither_entry(tab, name):
    expect(right_click(tab, name)).to_have_count(0)
    tab.keyboard.press("Escape")
