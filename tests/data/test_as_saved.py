"""Files as people save them give the clean file's tensor or, where they are ambiguous, say why not."""

import gzip
import io
import re
import unicodedata
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

import visfa_gpu as vf
from tests.data.logs import LOG, assert_is_the_log, read, saved
from tests.support import needs

HEADER, *ROWS = LOG.splitlines()
SEMICOLONS = LOG.replace(",", ";").replace(".", ",")


def each_row(change):
    return "".join(change(line.split(",")) + "\n" for line in LOG.splitlines())


def dates(layout):
    return re.sub(r"2024-01-\d\d", lambda date: pd.Timestamp(date[0]).strftime(layout), LOG)


SAME = {
    "clean": LOG,
    "semicolons and decimal commas": SEMICOLONS,
    "thousands points": SEMICOLONS.replace("1200", "1.200"),
    "thousands commas": LOG.replace("1200.25", '"1,200.25"'),
    "thousands spaces": SEMICOLONS.replace("1200", "1\xa0200"),
    "tabs": LOG.replace(",", "\t"),
    "tabs and decimal commas": SEMICOLONS.replace(";", "\t"),
    "pipes": LOG.replace(",", "|"),
    "aligned spaces": each_row(lambda cells: "".join(f"{cell or 'NA':<14}" for cell in cells)),
    "spaces after commas": LOG.replace(",", ", "),
    "all quoted": each_row(lambda cells: ",".join(f'"{cell}"' for cell in cells)),
    "trailing commas": each_row(lambda cells: ",".join(cells) + ","),
    "other column order": each_row(lambda cells: ",".join(reversed(cells))),
    "other row order": "\n".join([HEADER, *reversed(ROWS)]),
    "byte-order mark": "\ufeff" + LOG,
    "CRLF": LOG.replace("\n", "\r\n"),
    "CR": LOG.replace("\n", "\r"),
    "sep line": "sep=;\n" + SEMICOLONS,
    "dashes under the header": LOG.replace("result\n", "result\n-,-,,-,\n"),
    "title": "Clicks, spring term\nExported 2024-02-01\n\n" + LOG,
    "padded title": "Clicks,,,,\n,,,,\n" + LOG,
    "empty rows": LOG.replace("Pass\n", "Pass\n\n,,,,\n"),
    "units row": LOG.replace("result\n", "result\n,,,clicks,\n"),
    "totals by the id": LOG + "Total,,,1202.75,6\n",
    "totals by the time": LOG + ",Total,,1202.75,\n",
    "header again": "\n".join([HEADER, *ROWS[:3], HEADER, *ROWS[3:]]),
    "header in capitals": LOG.replace(HEADER, HEADER.upper()),
    "spaces in the header": LOG.replace(HEADER, " id , date,action ,amount,result\xa0"),
    "label in other case": LOG.replace("-3,Pass", "-3, PASS "),
    "label with a full stop": LOG.replace("-3,Pass", "-3,Pass."),
    "feature in other case": LOG.replace("quiz,0", "Quiz ,0"),
    "decomposed accents": unicodedata.normalize("NFD", LOG),
    "minus sign and exponent": LOG.replace("-3", "−3").replace(",4,", ",4E+00,"),
    "currency": re.sub(r",(-?[\d.]+),(?=[PF])", r",$\1,", LOG),
    **{
        f"missing as {gap}": LOG.replace(",,", f",{gap},")
        for gap in ("NA", "n/a", "NaN", "null", "?", "-", "#N/A")
    },
    **{
        f"dates as {layout}": dates(layout)
        for layout in (
            *("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%Y/%m/%d", "%Y%m%d", "%d-%b-%Y", "%d %B %Y"),
            *('"%b %d, %Y"', "%Y-%m-%dT00:00:00Z", "%Y-%m-%d 00:00:00+02:00", "%m/%d/%Y 12:00 AM"),
        )
    },
}


@pytest.mark.parametrize("name", SAME)
def test_the_same_tensor(tmp_path, name):
    assert_is_the_log(read(saved(tmp_path, SAME[name])))


def test_compressed_files_and_odd_names(tmp_path):
    assert_is_the_log(read(saved(tmp_path, gzip.compress(LOG.encode()), "log.csv.gz")))
    assert_is_the_log(read(str(saved(tmp_path, LOG, "Log [2] ü.CSV"))))
    with zipfile.ZipFile(tmp_path / "log.zip", "w") as archive:
        archive.writestr("export/log.csv", LOG)
    assert_is_the_log(read(tmp_path / "log.zip"))


def frame():
    return pd.read_csv(io.StringIO(LOG), dtype={"id": str}, parse_dates=["date"])


def test_frames_and_parquet(tmp_path):
    frame().to_parquet(tmp_path / "log.parquet")
    for source in (
        tmp_path / "log.parquet",
        frame(),
        frame().set_index(["id", "date"]),
        frame().convert_dtypes(),
    ):
        assert_is_the_log(read(source))


def test_reading_leaves_the_frame_as_it_was():
    given = frame()
    read(given)
    pd.testing.assert_frame_equal(given, frame())


def test_a_workbook_with_a_title_merged_ids_and_another_sheet(tmp_path):
    with pd.ExcelWriter(tmp_path / "log.xlsx") as book:
        pd.DataFrame({"Read me": ["The log is on the next sheet."]}).to_excel(book, sheet_name="About")
        frame().to_excel(book, sheet_name="Log", index=False, startrow=3, startcol=1)
    book = openpyxl.load_workbook(tmp_path / "log.xlsx")
    book["Log"]["B2"] = "Clicks"
    book["Log"].merge_cells("B5:B7")
    book.save(tmp_path / "log.xlsx")
    assert_is_the_log(read(tmp_path / "log.xlsx"))
    with pytest.raises(vf.VisfaError, match=r"'About', 'Log'. Pass sheet="):
        vf.read_table(tmp_path / "log.xlsx")
    assert vf.read_table(tmp_path / "log.xlsx", sheet="log")["id"].tolist() == frame()["id"].tolist()


SERIAL = re.sub(r"2024-01-(\d\d)", lambda date: str(45291 + int(date[1])), LOG)
EPOCH = re.sub(r"2024-01-(\d\d)", lambda date: str(1703980800 + 86400 * int(date[1])), LOG)
SETTLED = {
    "text among numbers": (
        LOG.replace(",0,", ",<0.1,"),
        r"'amount'.*'<0.1'.*replace=",
        {"replace": {"<0.1": 0}},
    ),
    "a word for missing": (LOG.replace(",,", ",lost,"), r"'amount'.*'lost'.*missing=", {"missing": "lost"}),
    "infinity": (LOG.replace(",,", ",inf,"), r"'amount'.*row 5.*infinite", {"missing": "inf"}),
    "two labels": (
        LOG.replace("-3,Pass", "-3,Fail"),
        r"'result'.*'007'.*'Pass', 'Fail'.*conflict=",
        {"conflict": "first"},
    ),
    "cp1252": (LOG.encode("cp1252"), "not utf-8 text.*encoding=", {"encoding": "cp1252"}),
    "UTF-16": (LOG.encode("utf-16"), "not utf-8 text.*encoding=", {"encoding": "utf-16"}),
    "spreadsheet dates": (SERIAL, "'date'.*date_format='excel'", {"date_format": "excel"}),
    "Unix times": (EPOCH, "'date'.*'unix'", {"date_format": "unix"}),
    "year first or last": (
        dates("%y-%m-%d"),
        "'date'.*'24-01-13'.*date_format=",
        {"date_format": "%y-%m-%d"},
    ),
}


@pytest.mark.parametrize("name", SETTLED)
def test_a_doubt_names_the_argument_that_settles_it(tmp_path, name):
    content, message, argument = SETTLED[name]
    with pytest.raises(vf.VisfaError, match=rf"log\.csv.*{message}"):
        read(saved(tmp_path, content), step="1D")
    assert_is_the_log(read(tmp_path / "log.csv", step="1D", **argument))


def test_a_number_that_means_missing(tmp_path):
    assert_is_the_log(read(saved(tmp_path, LOG.replace(",,", ",-999.0,")), missing=-999))


def test_day_and_month_are_never_guessed(tmp_path):
    path = saved(tmp_path, re.sub(r"2024-01-1(\d)", r"0\1/04/2024", LOG))
    with pytest.raises(vf.VisfaError, match=r"log\.csv, column 'date': '03/04/2024'.*dayfirst="):
        read(path)
    assert read(path, dayfirst=True).indexes["time"][0] == pd.Timestamp("2024-04-03")
    assert read(path, dayfirst=False).indexes["time"][0] == pd.Timestamp("2024-03-04")


@pytest.mark.parametrize(("mark", "other"), [".,", ",."])
def test_thousands_are_never_guessed(tmp_path, mark, other):
    path = saved(tmp_path, f"name\tsize\na\t1{mark}681\nb\t742\n")
    with pytest.raises(vf.VisfaError, match=rf"column 'size': in '1{mark}681'.*decimal="):
        vf.read_table(path)
    assert vf.read_table(path, decimal=other)["size"].tolist() == [1681, 742]
    assert vf.read_table(path, decimal=mark)["size"].tolist() == [1.681, 742]


def test_three_fixed_decimals_are_decimals(tmp_path):
    assert vf.read_table(saved(tmp_path, "name\tpH\na\t7.351\nb\t7.400\n"))["pH"].tolist() == [7.351, 7.4]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (HEADER, "no rows of data"),
        (LOG.replace("1200.25", "1200,25"), "has 6 cells"),
        (LOG.replace("1.5,Pass", '1.5,"Pass'), "quote"),
        (LOG.replace("012", "1.2E+16"), "rounded by a spreadsheet"),
        (LOG.replace("2024-01-15", "2024-02-30"), "'2024-02-30' is not a time"),
        (LOG.replace("action", "event"), "feature=: Unknown column 'action'"),
        (gzip.compress(LOG.encode())[:-20], "cannot be read"),
    ],
    ids=range(8),
)
def test_a_broken_file_is_refused(tmp_path, content, message):
    with pytest.raises(vf.VisfaError, match=rf"log\.csv.*{message}"):
        read(saved(tmp_path, content, "log.csv.gz" if isinstance(content, bytes) else "log.csv"))


@pytest.mark.parametrize("name", [name for name in SAME if "dates" not in name and "row" not in name][:22])
def test_the_same_table(tmp_path, name):
    found = vf.read_table(saved(tmp_path, SAME[name])).rename(columns=str.lower)
    pd.testing.assert_frame_equal(found[HEADER.split(",")], frame(), check_dtype=False)


def test_trouble_far_below_the_sample_is_still_seen(tmp_path, monkeypatch):
    monkeypatch.setattr("visfa_gpu.data.text_files.BATCH_BYTES", 2**12)
    monkeypatch.setattr("visfa_gpu.data.text_files.SAMPLE_BYTES", 2**10)
    rows = [f"{i // 4},{i % 4},a,{i if i > 900 else ''},{i // 4 % 2}" for i in range(3000)]
    expected = np.where(np.arange(3000) > 900, np.arange(3000), np.nan)
    np.testing.assert_array_equal(
        read(saved(tmp_path, "\n".join([HEADER, *rows])))["value"].values.ravel(), expected
    )
    path = saved(tmp_path, "\n".join([HEADER, *rows, "0,0,a,<5,0"]))
    with pytest.raises(vf.VisfaError, match="'<5'"):
        read(path)
    expected[0] = 2
    np.testing.assert_array_equal(read(path, replace={"<5": 2})["value"].values.ravel(), expected)


@pytest.mark.parametrize(
    ("name", "plain"),
    [
        ("iris/iris.data", {"header": None}),
        ("wdbc/wdbc.data", {"header": None}),
        ("wine-quality/winequality-red.csv", {"sep": ";"}),
        ("arcene/arcene_train.data.gz", {"header": None, "sep": r"\s+"}),
    ],
)
def test_published_tables_need_no_options(name, plain):
    found, expected = vf.read_table(needs.real_data(name)), pd.read_csv(needs.real_data(name), **plain)
    np.testing.assert_array_equal(found.to_numpy(), expected.to_numpy())
