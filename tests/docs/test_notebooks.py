"""The example notebooks run, show their figures, and say only what their results bear out."""

import os
from textwrap import dedent

import nbformat
import pytest
from nbclient import NotebookClient

from tests.docs.snippets import ROOT

NOTEBOOKS = sorted(ROOT.glob("examples/*.ipynb"))

# The statements in each notebook's text, in their order. They run in its kernel, after its last cell.
CLAIMS = {
    "oulad": """
        assert study.data["value"].shape == (1884, 180, 12)
        compared = study.compare()
        assert compared["auroc"].between(0.86, 0.94).all(), compared
        assert compared["auroc_low"].max() < compared["auroc_high"].min()
        effects = bilstm.faithfulness()
        assert effects.loc["contribution", "low"] > effects.loc["random", "effect"], effects

        sizes = focus.rank()["contribution"]
        assert sizes.index[0] == "homepage" and "forumng" in sizes.index[:3], sizes
        assert sizes[["glossary", "dataplus"]].sum() < 0.02 * sizes.sum()
        leads = focus.grid(features=["homepage"]).sel({"class": "Fail", "feature": "homepage"})["difference"]
        assert leads["bin_label"][0] == "0" and leads[0] > 0 and leads[0] == leads.max(), leads

        clicks = data["value"].sel(feature="homepage")
        assert (clicks == 0).mean() > 0.5
        assert clicks[data["label"] == "Fail"].mean() < clicks[data["label"] == "Pass"].mean()
        for run in (lstm, bilstm):
            mask = run.focus(method="attention").mask.values
            assert mask[:, 90:].sum() > 0.5 * mask.sum() and (clicks.values[mask] == 0).mean() > 0.5
            found = rows[f"{run.name}: denoised"]
            largest = found["members"].to_series().groupby(found["label"].values).max()
            assert (largest / found["with_values"].to_series()).min() > 0.5
        gain = bilstm.history["auroc"] - 0.5
        assert gain.loc[:5].max() > 0.9 * gain.max()

        days = proposal["time"][1] - proposal["time"][0] + 1
        assert days * len(proposal["features"]) < 0.5 * 180 * 12, proposal
        assert abs(smaller.metrics["auroc"] - bilstm.metrics["auroc"]) < 0.03
        assert Path("figure-4.pdf").read_bytes().startswith(b"%PDF")
    """,
    "icu": """
        assert round(run.quality().loc["accuracy", "baseline"], 2) == 0.86
        assert 0.82 < run.metrics["auroc"] < 0.88, run.metrics
        effect = run.faithfulness()["effect"]
        assert effect["contribution"] > max(1.5 * effect["random"], effect["attention"]), effect
        order = list(focus.rank().index)
        assert order[0] == "GCS" and {"Urine", "BUN"} <= set(order[:5]), order

        leads = focus.grid(features=["GCS", "Urine", "BUN"])["difference"].sel({"class": "Died"}).to_pandas()
        low, high = leads.iloc[:, 0], leads.ffill(axis=1).iloc[:, -1]
        assert min(low["GCS"], low["Urine"], high["BUN"]) > 0 > max(high["GCS"], high["Urine"], low["BUN"])
        dead = focus.mask.values[data["label"] == "Died"]
        assert dead[:, 24:].sum() > dead[:, :24].sum()

        gcs = data["value"].sel(feature="GCS")
        medians = gcs.where(focus.mask.values).groupby(data["label"]).median(...).to_series()
        assert medians["Survived"] - medians["Died"] >= 3, medians
        assert gcs[missed.selected].median() > gcs[foreseen.selected].median() + 1
        assert "Findings" in Path("icu.html").read_text()
    """,
    "own-model": """
        assert "500 " in run.metrics.covers and run.metrics["auroc"] > 0.9, run
        assert set(focus.rank().index[:2]) == set(planted["features"])
        assert in_window > 0.5, in_window
        by_hour = focus.mask.values.sum(axis=0)
        assert by_hour[:3].mean() > by_hour.mean()
        own = patterns.sel(cluster=patterns["label"] == "Deteriorated", time=slice(first, last), quantile=0.5)
        slow, fast = sorted(own["band"].median(["feature", "time"]).values)
        assert slow < 70 and fast > 95, (slow, fast)
    """,
    "iris": """
        assert pieces.loc["setosa"].max() == pieces[pieces.loc["setosa"].idxmax()].sum() == 50, pieces
        assert pieces.loc[["versicolor", "virginica"], 0].min() >= 45, pieces
        petals = prototypes["petal length (cm)"]
        assert petals[small].max() < petals.drop(small).min()
        assert silhouettes.idxmax() == 2
        assert three.loc["setosa"].max() >= 49 and 100 < three.max(axis=1).sum() < 145, three
    """,
}


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_it_runs_and_its_statements_hold(path, furnish, tmp_path):
    notebook = nbformat.read(path, as_version=4)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs or cell.execution_count for cell in code), "Commit it without outputs"
    furnish("\n".join(cell.source for cell in code))
    notebook.cells.append(nbformat.v4.new_code_cell(dedent(CLAIMS[path.stem])))

    client = NotebookClient(notebook, timeout=900, startup_timeout=180, store_widget_state=False)
    try:
        client.execute(cwd=tmp_path, env={**os.environ, "VISFA_EXAMPLE_DATA": str(tmp_path)})
    finally:
        # To look at, when a statement no longer holds.
        nbformat.write(notebook, tmp_path / path.name)
    for cell in code:
        assert not [output.text for output in cell.outputs if output.get("name") == "stderr"], cell.source
        if cell.source.splitlines()[-1].startswith(("vf.plot.", "figure")) and "save" not in cell.source:
            assert "image/png" in cell.outputs[-1].data, cell.source
