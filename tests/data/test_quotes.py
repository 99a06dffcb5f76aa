"""A stray quote never hides rows, and a cell of several lines is no fault."""

import pytest

import visfa_gpu as vf
from tests.data.logs import saved


def read(tmp_path, notes, delimiter=",", newline="\n"):
    """A log of 330 instances, with `notes` for the last 30 in a column that is not asked for."""
    rows = [[str(row), "0", notes.get(row - 300, "fine"), "quiz", "ab"[row % 2]] for row in range(330)]
    text = "".join(delimiter.join(row) + newline for row in [["id", "t", "note", "f", "y"], *rows])
    return vf.read_events(saved(tmp_path, text), instance="id", time="t", feature="f", label="y", quiet=True)


@pytest.mark.parametrize(("delimiter", "newline"), [(",", "\n"), ("\t", "\r\n"), (";", "\r")])
@pytest.mark.parametrize(
    "notes",
    [{3: '"see below', 20: '5" tall'}, {4: '"', 5: '"'}, {4: '"', 6: '"'}, {7: '"hi', 9: '"ok"'}],
    ids=str,
)
def test_stray_quotes_in_any_column_are_refused(tmp_path, notes, delimiter, newline):
    with pytest.raises(vf.VisfaError, match="never closed"):
        read(tmp_path, notes, delimiter, newline)


def test_a_quoted_note_of_several_lines_is_one_cell(tmp_path):
    assert read(tmp_path, {3: '"Dear all,\nwell done, again\n\nBye"', 9: '5" tall'}).sizes["instance"] == 330
