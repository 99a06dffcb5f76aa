"""What a notebook shows for a study, a run and a focus."""

import numpy as np
from bs4 import BeautifulSoup
from IPython.core.formatters import DisplayFormatter

import visfa_gpu as vf
from tests.plot.cohort import AWKWARD, build


def shown(thing):
    page = BeautifulSoup(DisplayFormatter().format(thing)[0]["text/html"], "html.parser")
    assert not page(["script", "img", "b", "h1", "svg"])
    return " ".join(page.get_text(" ").split())


def test_a_study_and_its_run(simulated_study):
    run = simulated_study.runs["bilstm"]
    study = shown(simulated_study)
    assert "1,200 (Stable: 900, Deteriorated: 300)" in study
    assert "24 steps, 0 to 23 hours" in study
    assert f"bilstm bilstm {run.default_method} {run.metrics['auroc']:.3f}" in study
    for each in (run, run.snapshots[0]):
        assert f"AUROC {each.metrics['auroc']:.3f} {each.quality().loc['auroc', 'low']:.3f} to" in shown(each)
        assert f"Random {each.faithfulness().loc['random', 'effect']:.3f}" in shown(each)


def test_a_study_with_no_run_says_how_to_make_one(tmp_path):
    assert "study.train()" in shown(vf.Study.create(tmp_path / "s.zarr", vf.datasets.synthetic(20, 4, 2)))


def test_a_focus_says_whom_it_holds_and_how_to_make_it(cohort):
    focus = cohort.run.focus(top=0.2, time=(12, 20), where={"label": "ill"})
    assert "The top 20% of events by contribution Time 5 steps, 12 to 20 hours" in shown(focus)
    assert "93 of 400 (well: 0, ill: 93, rare: 0)" in shown(focus)
    assert focus.code() in shown(focus)
    for where in (np.arange(400) < 99, {"instance": np.arange(400) < 99}):
        assert "a chosen set" in shown(cohort.run.focus(where=where))
        assert "MRN" not in shown(cohort.run.focus(where=where))


def test_names_stay_text(tmp_path):
    run = build(tmp_path, **AWKWARD).run
    assert all(
        name in shown(run.study) for name in [AWKWARD["title"], *AWKWARD["classes"], *AWKWARD["features"]]
    )
    assert AWKWARD["classes"][0] in shown(run.focus(where={"label": AWKWARD["classes"][0]}))
    assert "imported" in shown(run)
