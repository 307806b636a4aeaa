import numpy as np
import pytest

from ommatid import InputError
from ommatid.io.tables.csv_files import read_table
from ommatid.io.tables.writing import write_columns, write_table


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "table.csv").write_text(text, encoding="utf-8")
        return read_table(tmp_path / "table.csv", {"a", "b"}.__contains__, "a and b")

    return read


@pytest.mark.parametrize("word", ["ΔT", "细胞核", "傷", "клетка", "Größe", "Ã©"])
def test_valid_utf8_is_utf8(read, word):
    assert read("a,b\n" + f"chip_0.png,{word}\n" * 5).rows[0].cells[1] == word


@pytest.mark.parametrize(
    ("text", "column"),
    [
        ("a,b\n1.234,1\n2.345,2\n", [1.234, 2.345]),
        ("a;b\n1.234;1\n2.345;2\n", [1.234, 2.345]),
        ("a;b\n1,234;1\n2,345;2\n", [1.234, 2.345]),
        ("a;b\n1.234;1,5\n2.5;2\n", [1.234, 2.5]),
        ("a;b\n1,234;1.5\n2,5;2\n", [1.234, 2.5]),
        ("a;b\n1.234;1.5\n2,5;2\n", [1234, 2.5]),
        ("a;b\n1.234;1.200,5\n965;2\n", [1234, 965]),
        ("a\tb\n1.234\t1\n1.234.567\t2\n", [1234, 1234567]),
        ('a,b\n"1,234",1.5\n965,2\n', [1234, 965]),
        ("a,b\n(1.5),1\n2-,2\n", [-1.5, -2]),
        ("a,b\n\u22121.5,1\n\uff0d\uff12\uff0e\uff15,2\n", [-1.5, -2.5]),
    ],
)
def test_each_column_has_its_own_form(read, text, column):
    np.testing.assert_array_equal(read(text).numbers([0])[:, 0], column)


@pytest.mark.parametrize(
    "text",
    [
        "a;b\n1.234;1,5\n2.345;2\n",
        "a;b\n1,234;1.5\n2,345;2\n",
        "a;b\n1.234;1\n965;2\n",
        "a\tb\n1,234\t1\n2,345\t2\n",
        "a;b\n1.234;1\n2.5;2\n2,5;3\n",
    ],
)
def test_what_stays_ambiguous_is_refused(read, text):
    with pytest.raises(InputError, match=r"line 2: '1.234' may have a decimal (point|comma) or a thousands"):
        read(text).numbers([0, 1])


def test_a_power_is_no_digit(read):
    with pytest.raises(InputError, match="not a number"):
        read("a,b\n10²,1\n").numbers([0])


def test_columns_are_written_as_rows_are(tmp_path):
    columns = [np.array(["=a", 'b,"c"', ""]), np.array([1, 2**60, -3]), np.array([0.1, np.nan, 1e20])]
    columns += [np.array([True, False, True]), np.float32([1.5, np.inf, 1 / 3])]
    beginnings, owners = [["-x", 1.5], ["y\nz", ""]], np.array([1, 0, 1])
    write_columns(tmp_path / "fast.csv", list("ABCDEFG"), beginnings, [(owners, columns)])
    rows = zip(owners, *(column.tolist() for column in columns), strict=True)
    write_table(tmp_path / "slow.csv", [list("ABCDEFG"), *([*beginnings[owner], *row] for owner, *row in rows)])
    assert (tmp_path / "fast.csv").read_bytes() == (tmp_path / "slow.csv").read_bytes()
