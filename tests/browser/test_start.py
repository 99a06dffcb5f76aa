"""The start page under Voilà, from a file to a finding."""

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import visfa_gpu as vf
from tests.support.browser import Server, region, watched_page
from tests.support.logs import course_log

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def uploads(tmp_path_factory):
    return tmp_path_factory.mktemp("served") / "visfa-uploads"


@pytest.fixture(scope="module")
def server(uploads):
    command = ["-m", "visfa_gpu.cli", "serve", "--port", "0", "--no-browser", "--max-upload", "8"]
    with Server(command, cwd=uploads.parent) as running:
        yield running


@pytest.fixture(scope="module")
def tab(server, browser):
    """One kernel for all the tests, since starting one is most of their cost."""
    with watched_page(browser) as page:
        page.goto(server.url)
        yield page


@pytest.fixture
def page(tab):
    tab.wait_for_selector(".vf-root[data-stage]")
    while not tab.locator("[data-stage=choose]").count():
        stage = tab.locator("[data-stage]").get_attribute("data-stage")
        tab.get_by_role("button", name="Other data" if stage == "exploring" else "Back").click()
        expect(tab.locator(f"[data-stage={stage}]")).to_have_count(0)
    return tab


def upload(page, tool, name, content):
    button = page.get_by_role("button", name=tool, exact=True)
    button.click()
    expect(button).to_have_attribute("aria-pressed", "true")
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Choose a file").click()
    chooser.value.set_files({"name": name, "mimeType": "text/csv", "buffer": content.encode()})


def test_from_an_unclear_upload_to_patterns(page, uploads):
    log = course_log().replace("quiz", MARKUP)
    dated = log.assign(day=log["day"].map(lambda day: f"{day + 1:02}/03/2024"))
    upload(page, "ViSFA", "Zoë's log.csv", dated.to_csv(index=False))
    expect(region(page, "Preview").get_by_role("cell", name=MARKUP).first).to_be_visible()
    expect(page.get_by_label("Outcome", exact=True)).to_have_value("result")
    train, result = page.get_by_role("button", name="Train"), region(page, "Result")
    expect(result).to_contain_text("Still to choose")
    expect(train).to_be_disabled()

    page.get_by_label("The values are").select_option("counts")
    expect(result.get_by_role("alert")).to_contain_text("could be day/month or month/day")
    result.get_by_label("03/04 means").select_option("day")
    expect(result).to_contain_text("120 instances x 10 steps x 3 features")
    expect(page.get_by_label("Class to explain")).to_have_value("fail")

    page.evaluate("""() => {
        window.drawn = new Set();
        const curve = document.querySelector(".start-curve");
        new MutationObserver(() => curve.checkVisibility() && drawn.add(+curve.dataset.epochs))
            .observe(curve, { attributes: true });
    }""")
    train.click()
    expect(page.get_by_role("progressbar", name="Progress")).to_be_visible()
    expect(region(page, "Patterns").locator("[data-cluster]").first).to_be_visible()
    expect(region(page, "Ranking").get_by_role("button", name="forum")).to_have_attribute(
        "aria-pressed", "true"
    )

    study = vf.Study.open(uploads / "Zoë's log.zarr")
    stored = study.data["value"].sel(feature=["forum", MARKUP, "video"])
    np.testing.assert_array_equal(stored, log["clicks"].to_numpy().reshape(120, 10, 3))
    drawn = page.evaluate("[...drawn]")
    assert len(drawn) > 3
    assert max(drawn) == len(study.runs["bilstm"].history)

    page.get_by_role("button", name="Other data").click()
    expect(region(page, "Ranking")).to_have_count(0)
    region(page, "Earlier studies").get_by_role("button", name="Zoë's log").click()
    expect(region(page, "Ranking")).to_contain_text("forum")


def test_a_table_of_several_parts_arrives_whole_and_opens_in_visual_gng(page, uploads):
    rng = np.random.default_rng(0)
    table = (
        pd.DataFrame(rng.normal(size=(20_000, 10))).add_prefix("x").assign(kind=["wild", "farmed"] * 10_000)
    )
    content = table.to_csv(index=False)
    assert len(content) > 3_000_000
    upload(page, "Visual GNG", "fish.csv", content)
    expect(page.get_by_text("20,000 rows")).not_to_have_count(0)
    expect(region(page, "Graph")).to_contain_text("farmed")
    assert (uploads / "fish.csv").read_text() == content


def test_an_unclear_table_is_settled_on_the_page(page):
    upload(page, "Visual GNG", "dated.csv", "when,x,y\n03/04/2020,1,2\n04/05/2020,3,4\n05/06/2020,1,7\n")
    region(page, "Result").get_by_label("03/04 means").select_option("month")
    expect(region(page, "Graph")).to_be_visible()


def test_a_dropped_file_over_the_limit_is_refused(page, uploads):
    transfer = page.evaluate_handle("""() => {
        const transfer = new DataTransfer();
        transfer.items.add(new File([new Uint8Array(8_000_001)], "big.csv"));
        return transfer;
    }""")
    page.locator(".start-zone").dispatch_event("drop", {"dataTransfer": transfer})
    expect(page.get_by_role("alert")).to_contain_text("big.csv is 9 MB, and the upload limit is 8 MB")
    expect(page.get_by_role("progressbar", name="Upload")).to_have_count(0)
    assert not (uploads / "big.csv").exists()
