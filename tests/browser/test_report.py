"""The report, opened from disk as a colleague would."""

import pytest

from tests.plot.cohort import AWKWARD, build

# Each piece of text in a figure that reaches past the figure's edge.
CUT_OFF = """() => [...document.querySelectorAll("svg text")].filter((text) => {
    const inner = text.getBoundingClientRect(), outer = text.closest("svg").getBoundingClientRect();
    const past = [outer.left - inner.left, inner.right - outer.right, outer.top - inner.top];
    past.push(inner.bottom - outer.bottom);
    return text.textContent.trim() && Math.max(...past) > 3;
}).map((text) => text.textContent)"""


def opened(page, path):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri(), wait_until="load")
    assert requests == [path.as_uri()]


@pytest.mark.parametrize("study", ["oulad_study", "five_class_study"])
def test_it_opens_offline_and_fits_the_page(page, request, tmp_path, study):
    focus = request.getfixturevalue(study).runs["bilstm"].focus()
    opened(page, focus.report(tmp_path / "it's a finding.html"))
    assert page.get_by_role("heading", level=3).all_inner_texts() == list(focus.rank().index[:3])
    figures = [figure.bounding_box() for figure in page.locator("figure svg").all()]
    assert len(figures) == 6
    assert all(box["width"] > 400 and box["height"] > 200 for box in figures)
    assert page.evaluate(CUT_OFF) == []
    page.set_viewport_size({"width": 420, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 420


def test_names_stay_text(page, tmp_path):
    run = build(tmp_path, **AWKWARD).run
    page.on("dialog", lambda dialog: page.faults.append(f"a script ran: {dialog.message}"))
    focus = run.focus(top=0.5, where={"label": AWKWARD["classes"][:2]})
    opened(page, focus.report(tmp_path / "report.html", AWKWARD["features"], stage="focus"))
    assert page.locator("script, img, b, i").count() == 0
    assert page.get_by_role("heading", level=1).all_inner_texts() == [AWKWARD["title"]]
    assert page.get_by_role("heading", level=3).all_inner_texts() == AWKWARD["features"]
    assert AWKWARD["classes"][0] in page.locator("header").inner_text()
    drawn = page.locator("svg text").all_text_contents()
    assert set(drawn) >= {*AWKWARD["features"], *AWKWARD["classes"][:2]}
    assert page.evaluate(CUT_OFF) == []
