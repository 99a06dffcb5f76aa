"""The main job on real data: `visfa serve` on the OULAD study."""

from playwright.sync_api import expect

from tests.support import browser as support
from tests.support.dashboard import (
    Dashboard,
    assert_grid_drawn,
    assert_patterns_drawn,
    assert_ranking_drawn,
    assert_tidy,
)


def test_changing_the_focus_and_opening_a_pattern_draws_what_python_computes(oulad_study, page):
    focus = oulad_study.runs["bilstm"].focus(top=0.2, where={"code_module": "BBB"})
    ranking = focus.rank()
    feature = ranking.index[1]
    with support.visfa("serve", oulad_study.path) as server:
        page.goto(server.url)
        dash = Dashboard(page).ready()
        assert dash.left == 1884
        assert_tidy(dash)
        dash.press("Percentile 80–90")
        with dash.changing():
            dash["Attributes"].get_by_role("button", name=": BBB").click()
        dash.press(feature, "Matrix grid")

        assert dash.left == focus.selected.sum()
        assert_ranking_drawn(dash, ranking)
        assert_grid_drawn(dash, focus.grid())
        assert_patterns_drawn(dash, focus.patterns(feature))
        expect(dash["Patterns"].locator(".vf-sentences")).to_have_text(focus.describe(feature))
        expect(dash["Patterns"]).to_contain_text(f"{feature} (clicks)")
        page.goto("about:blank")
