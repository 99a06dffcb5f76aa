"""Tables as people have them, on their way into the explorer."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from sklearn.datasets import load_iris
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import scale

from tests.support.needs import real_data
from visfa_gpu import VisfaError, VisualGNG
from visfa_gpu.cli import main, voila
from visfa_gpu.widgets.gng import app

IRIS = load_iris(as_frame=True).data.set_axis(["a", "b", "c", "d"], axis=1)
SPECIES = pd.Series(np.repeat(["setosa", "versicolor", "virginica"], 50), name="species")


def grown_over(gng):
    return gng._exploration.table.matrix


def gene_counts(seed=0):
    """Three groups of 20 samples that differ in 5% of 2,000 genes, and tenfold in depth of sequencing."""
    random = np.random.default_rng(seed)
    group = np.arange(60) % 3
    shifts = random.normal(0, 1.5, (3, 2000)) * (random.random((3, 2000)) < 0.05)
    means = np.exp(random.normal(3, 1.5, 2000) + shifts[group] + random.uniform(-1.2, 1.2, (60, 1)))
    samples = [f"S{number}" for number in range(60)]
    counts = pd.DataFrame(random.poisson(means * random.gamma(5, 0.2, means.shape)), samples)
    return counts.add_prefix("gene"), pd.Series(
        np.array(["liver", "lung", "skin"])[group], samples, name="tissue"
    )


def test_says_what_it_did_with_each_column():
    table = IRIS.assign(
        patient_id=np.arange(150) * 7,
        visit=np.arange(1001, 1151),
        name=[f"plant {number}" for number in range(150)],
        site=["north", " south", None] * 50,
        constant=3.0,
        empty=np.nan,
        seen=pd.date_range("2020-01-01", periods=150),
        typed=["1,200.5", "n/a", *map(str, range(147)), "<0.1"],
        species=SPECIES,
    )
    table.loc[:4, "b"] = np.nan
    before = table.copy()
    gng = VisualGNG(table, label="species").fit()
    assert gng.notes.to_dict() == {
        "a": "standardised",
        "b": "standardised; 5 missing filled with the mean",
        "c": "standardised",
        "d": "standardised",
        "patient_id": "left out: it identifies rows",
        "visit": "left out: it identifies rows",
        "name": "left out: it identifies rows",
        "site": "text, as 2 yes-or-no features; 50 missing filled with the mean",
        "constant": "left out: the same in every row",
        "empty": "left out: empty",
        "seen": "left out: dates",
        "typed": "text read as numbers, with '<0.1' as missing; standardised; 2 missing filled with the mean",
        "species": "the label: only for colour",
    }
    assert list(gng.prototypes()) == ["a", "b", "c", "d", "typed", "site = north", "site = south"]
    assert np.allclose(grown_over(gng)[:, :4], np.nan_to_num(scale(table[list("abcd")])), atol=1e-6)
    assert gng.prototypes()["typed"].max() == pytest.approx(1200.5)
    pd.testing.assert_frame_equal(table, before)


@given(st.sampled_from([1e-200, 1e-3, 1, 1e200]), st.sampled_from([0, 1e8]))
def test_the_units_of_a_column_change_only_the_prototypes(factor, offset):
    gng = VisualGNG(IRIS.assign(a=(IRIS["a"] + offset) * factor), max_units=6).fit()
    assert np.allclose(grown_over(gng), scale(IRIS), atol=1e-5)
    means = IRIS["a"].groupby(gng.predictions()["unit"]).mean()
    assert np.allclose(gng.prototypes()["a"] / factor - offset, means, atol=0.1)


def test_every_kind_of_table_gives_the_same_numbers(tmp_path):
    import dask.dataframe
    import pyarrow

    IRIS.to_csv(tmp_path / "plain.csv")
    IRIS.to_csv(tmp_path / "bare.txt", sep=" ", header=False, index=False)
    IRIS.to_csv(tmp_path / "german.csv", sep=";", decimal=",", index=False, encoding="utf-8-sig")
    IRIS.to_parquet(tmp_path / "iris.parquet")
    array = IRIS.to_numpy()
    kinds = [array, array.tolist(), array.astype(object), csr_array(array), IRIS.to_records(index=False)]
    kinds += [
        IRIS.astype(str),
        IRIS.convert_dtypes(),
        pyarrow.table(IRIS),
        dask.dataframe.from_pandas(IRIS, 2),
    ]
    for table in (*kinds, *tmp_path.iterdir()):
        assert np.allclose(grown_over(VisualGNG(table)), scale(IRIS), atol=1e-6), type(table)
    assert VisualGNG(np.ma.masked_equal(array, 7.9)).notes[0].endswith("1 missing filled with the mean")


def test_a_file_takes_the_readers_options(tmp_path):
    path = tmp_path / "coded.csv"
    IRIS.assign(a=IRIS["a"].mask(IRIS.index < 3, -999), ward=np.arange(150) % 3).to_csv(path, index=False)
    notes = VisualGNG(path, missing=[-999], text="Ward").notes
    assert notes["a"].endswith("3 missing filled with the mean") and notes["ward"].startswith("text, as 3")
    with pytest.raises(VisfaError, match="missing= says how to read a file"):
        VisualGNG(IRIS, missing=[-999])


def test_columns_and_scale():
    gng = VisualGNG(IRIS.assign(id=range(150)), columns=["id", "c"], scale="none")
    assert np.allclose(
        grown_over(gng), np.column_stack([IRIS["c"] - IRIS["c"].mean(), np.arange(150) - 74.5])
    )
    assert gng.notes["a"] == "left out: not chosen"


@pytest.mark.parametrize(
    "label", ["species", "SPECIES ", 4, -1, SPECIES.sample(frac=1, random_state=0), list(SPECIES)], ids=type
)
def test_the_label_colours_units_and_takes_no_part_in_the_growth(label):
    gng = VisualGNG(IRIS.join(SPECIES) if np.isscalar(label) else IRIS, label=label).fit()
    assert np.array_equal(grown_over(gng), grown_over(VisualGNG(IRIS)))
    majority = pd.crosstab(gng.predictions()["unit"], SPECIES).idxmax(axis=1)
    assert gng.units()["label"].tolist() == majority.tolist()


def test_rows_with_no_value_are_pointed_out():
    table = IRIS.assign(site=["north", "south", None] * 50).reindex(range(153))
    assert VisualGNG(table).latest("table")["remarks"][0].startswith("3 of the rows have no value")


def test_the_command_refuses_a_bad_table_before_it_serves(tmp_path, monkeypatch, capsys):
    path = tmp_path / "table.csv"
    path.write_text("a,b\n1,2\n3,broken\n5,6\n7,1\n")
    served = {}
    monkeypatch.setattr(voila, "serve", lambda name, environment, *_: served.update(environment))
    for options, status, message in [
        ([], 2, "--missing 'broken'"),
        (["--missing", "broken", "--max-units", "1"], 2, "2 or more"),
        (["--missing", "broken", "--columns", "b"], 0, ""),
    ]:
        monkeypatch.setattr("sys.argv", ["visfa", "gng", str(path), *options])
        with pytest.raises(SystemExit) as stop:
            main()
        assert stop.value.code == status and message in capsys.readouterr().err
        assert bool(served) == (status == 0)
    monkeypatch.setenv("VISFA_GNG", served["VISFA_GNG"])
    assert app.page().notes.tolist() == [
        "left out: not chosen",
        "standardised; 1 missing filled with the mean",
    ]


def test_a_label_of_many_numbers_is_cut_into_bands():
    assert len(VisualGNG(IRIS, label="a").fit().units()["label"].cat.categories) == 5


@pytest.mark.parametrize(
    ("values", "names"),
    [
        (range(150), ["0 to 29", "30 to 59", "60 to 89", "90 to 119", "120 to 149"]),
        (range(202400, 202550), [f"{start} to {start + 29}" for start in range(202400, 202550, 30)]),
        ([0] * 125 + list(range(1, 26)), ["0", "1 to 25"]),
        ([100] * 125 + list(range(25)), ["0 to 24", "100"]),
    ],
)
def test_bands_are_named_by_the_values_in_them(values, names):
    gng = VisualGNG(IRIS, label=list(values))
    assert list(gng.units()["label"].cat.categories) == names
    for value, code in zip(values, gng._exploration.table.classes.codes, strict=True):
        assert float(names[code].split()[0]) <= value <= float(names[code].split()[-1])


@pytest.mark.parametrize(
    ("ids", "column"),
    [(np.arange(150)[::-1], "plant"), (np.arange(150)[::-1], "id"), (np.repeat([3, 1, 2], 50), "Plant")],
)
def test_a_label_by_ids_is_not_matched_to_row_numbers(ids, column):
    label = SPECIES.groupby(ids).first().rename_axis("plant")
    classes = VisualGNG(IRIS.assign(**{column: ids}), label)._exploration.table.classes
    assert [classes.names[code] for code in classes.codes] == SPECIES.tolist()


def test_dates_are_left_out_however_they_are_held():
    days = pd.date_range("2020-01-01", periods=10).repeat(15)
    dates = {"iso": days.astype(str), "vague": days.strftime("%d/%m/%Y"), "date": days.date}
    table = IRIS.assign(**dates, period=days.to_period("D"))
    assert set(VisualGNG(table).notes[4:]) == {"left out: dates"}
    for name in ("iso", "date", "period"):
        chosen = VisualGNG(table, columns=name, scale="none")
        assert np.allclose(grown_over(chosen)[:, 0], np.arange(150) // 15 - 4.5)


@pytest.mark.parametrize("heading", ["", "Geneid", "gene"])
def test_genes_named_by_numbers_are_no_sample(tmp_path, heading):
    counts = gene_counts()[0].T[:50].set_axis(range(7000, 7350, 7))
    counts.to_csv(tmp_path / "counts.csv", index_label=heading)
    gng = VisualGNG(tmp_path / "counts.csv", transpose=True).fit()
    assert list(gng.predictions().index) == list(counts.columns)
    assert list(gng.notes.index) == list(counts.index)


def test_one_unit_can_be_selected_by_its_number():
    gng = VisualGNG(IRIS)
    gng.select(1)
    assert gng.selected_units.tolist() == [1]


@pytest.mark.parametrize("seed", range(3))
def test_raw_gene_counts_keep_their_clusters(seed):
    counts, tissue = gene_counts(seed)

    def agreement(gng):
        gng.fit().kmeans(3)
        return adjusted_rand_score(tissue, gng.predictions()["cluster"])

    gng = VisualGNG(counts.assign(dose=np.linspace(-1, 1, 60)))
    assert agreement(gng) == 1
    assert gng.notes[["gene0", "dose"]].tolist() == ["log counts per million", "standardised"]
    per_million = 1e6 * counts.div(counts.sum(axis=1), axis=0)
    assert np.median(gng.prototypes().mean()[:2000] / per_million.mean()) == pytest.approx(1, abs=0.2)
    assert agreement(VisualGNG(counts, scale="standard")) < 0.5


def test_wide_tables_that_are_not_counts_are_standardised():
    random = np.random.default_rng(0)
    genotypes = pd.DataFrame(random.integers(0, 3, (40, 300))).assign(age=random.integers(20, 80, 40))
    for table in (genotypes, random.gamma(2, 50, (40, 300)), random.poisson(50, (40, 20))):
        assert set(VisualGNG(table).notes) == {"standardised"}


def test_genes_as_rows(tmp_path):
    counts, tissue = gene_counts()
    expected = VisualGNG(counts, tissue).fit()
    locus = {"Chr": "chr1", "Start": range(2000), "End": range(9, 2009), "Strand": "+", "Length": 9}
    counts.T.assign(**locus).to_csv(tmp_path / "counted.tsv", sep="\t", index_label="Geneid")
    pd.concat([tissue, counts], axis=1).T.to_csv(tmp_path / "labelled.csv")
    for table, label in [
        (counts.T, tissue),
        (tmp_path / "counted.tsv", tissue[::-1]),
        (tmp_path / "labelled.csv", "tissue"),
    ]:
        gng = VisualGNG(table, label, transpose=True).fit()
        pd.testing.assert_frame_equal(gng.predictions(), expected.predictions(), check_index_type=False)
        pd.testing.assert_frame_equal(gng.units(), expected.units())
        assert list(gng.prototypes()) == list(expected.prototypes())


@pytest.mark.parametrize(
    ("name", "label", "shape"),
    [
        ("wine-quality/winequality-red.csv", "quality", (1599, 11)),
        ("wine-quality/winequality-white.csv", "quality", (4898, 11)),
        ("wdbc/wdbc.data", "column 2", (569, 30)),
        ("iris/iris.data", "column 5", (150, 4)),
        ("arcene/arcene_train.data.gz", None, (100, 9920)),
    ],
)
def test_real_files_open_and_run_as_they_are(name, label, shape):
    gng = VisualGNG(real_data(name), label).fit()
    assert (len(gng.predictions()), gng.prototypes().shape[1]) == shape
    assert gng.status == "done" and gng.units()["rows"].min() >= 1
    if "wdbc" in name:
        gng.kmeans(2)
        diagnosis = pd.read_csv(real_data(name), header=None)[1]
        assert adjusted_rand_score(diagnosis, gng.predictions()["cluster"]) > 0.6


def test_all_of_arcene():
    table, labels = (
        np.concatenate([np.loadtxt(real_data(f"arcene/arcene_{part}.{kind}")) for part in ("train", "valid")])
        for kind in ("data.gz", "labels")
    )
    gng = VisualGNG(table, labels).fit()
    assert table.shape == (200, 10_000)
    voted = gng.units()["label"].astype(float).to_numpy()[gng.predictions()["unit"]]
    assert (voted == labels).mean() > 0.8  # The larger class is 0.56.


@pytest.mark.parametrize(
    ("table", "arguments", "message"),
    [
        (IRIS[:0], {}, "no rows"),
        (IRIS[:1], {}, "only one row"),
        (IRIS[[]], {}, "No column can be used"),
        (
            pd.DataFrame({"id": range(20), "x": 1}),
            {},
            "'id' is left out: it identifies rows; 'x' is left out",
        ),
        (IRIS.assign(c=IRIS["c"].mask(IRIS.index == 7, -np.inf)), {}, "'c' has an infinite value, in row 7"),
        (IRIS.astype(str).replace("7.9", "inf"), {}, "'a' has an infinite value, in row 131"),
        (IRIS * 1e40, {"scale": "none"}, "'a' is too large"),
        (IRIS - 1, {"scale": "log"}, "'d' has values below 0"),
        (IRIS, {"scale": "robust"}, "Unknown scale"),
        (IRIS, {"label": "aa"}, "Did you mean 'a'"),
        (IRIS, {"label": [1, 2]}, "150 rows"),
        (IRIS, {"label": SPECIES.add_prefix("row")}, "nothing in common"),
        (IRIS, {"columns": ["a", "z"]}, "Unknown column 'z'"),
        (IRIS, {"columns": [True, True, False, True]}, "Unknown column 'True'"),
        (IRIS, {"transpose": "yes"}, "True or False"),
        (IRIS, {"max_units": 1}, "max_units must be"),
        (IRIS, {"max_unit": 5}, "Did you mean 'max_units'"),
        ([[1, 2], [3]], {}, "differ in length"),
        (None, {}, "got NoneType"),
        ("absent.csv", {}, "absent.csv"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_named(table, arguments, message):
    with pytest.raises(VisfaError, match=message):
        VisualGNG(table, **arguments)


def test_record_numbers_are_ids_and_amounts_are_not():
    distinct = np.random.default_rng(0).permutation(150) * 7
    notes = VisualGNG(IRIS.assign(mrn=distinct, SEQN=distinct, paid=distinct, lipid=distinct)).notes
    assert [name for name, note in notes.items() if "left out" in note] == ["mrn", "SEQN"]
