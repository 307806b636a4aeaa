"""A plate's layout, as people save it."""

import pytest

from ommatid import InputError
from ommatid.io.tables.layouts import read_layout
from ommatid.io.tables.wells import well_key

DOSES = {"A01": 0, "A02": 0.5, "B01": 10, "B02": 2.5}


def read(tmp_path, text):
    (tmp_path / "dose.csv").write_text(text, encoding="utf-8")
    return {well_key(row.well): row.values for row in read_layout(tmp_path / "dose.csv")}


@pytest.mark.parametrize(
    "text",
    [
        "well,dose\nA01,0\nA02,0.5\nB01,10\nB02,2.5\n",
        "\ufeffPlate 7\n\ndose;Well ID\n0;a1\n0,5;a2\n;\n10;b-1\n2,5;r02c02\n",
        "Row\tColumn\tdose\nA\t1\t0\nA\t2\t0.5\n2\t1\t10\n2\t2\t2.5\n",
        ",1,2\nA,0,0.5\nB,10,2.5\nTotal,10,11\n",
        "dose;01;02;03\na;0;0,5;\nb;10;2,5;\nc;;;\n",
        "My plate\n\ndose\n1\t2\nA\t0\t0.5\nB\t10\t2.5\n",
    ],
)
def test_lists_and_grids_give_the_same_wells(tmp_path, text):
    assert read(tmp_path, text) == {well: {"dose": dose} for well, dose in DOSES.items()}


def test_several_grids_are_several_fields_and_codes_stay_text(tmp_path):
    wells = read(tmp_path, "drug,1,2\nA,none,007\n\ndose,1,2\nA,NA,3\n")
    assert wells == {"A01": {"drug": "none", "dose": ""}, "A02": {"drug": "007", "dose": 3}}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name,dose\nA1,0\n", "a column called well"),
        ("row,dose\nA,0\n", "both a row and a column"),
        ("well,dose,dose\nA1,0,1\n", "same heading"),
        ("well,dose\n", "no well|no rows"),
        (",1,2\nA,0,0,5\n", "under no column"),
        (",1,2\nA,0,1\nA,2,3\n", "twice"),
        (",1,2\nA,0,1\n,1,2\nA,2,3\n", "second grid"),
    ],
)
def test_what_is_unclear_is_refused(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text)
