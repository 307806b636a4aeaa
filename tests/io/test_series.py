import numpy as np
import pytest

from ommatid import InputError
from ommatid.io.series import read_graph, read_series


@pytest.fixture
def table(tmp_path):
    def write(text, name="series.csv"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    ("times", "following"),
    [
        ("0 0.1 0.3 0.4", 0.5),
        ("2024-02-25 2024-02-26 2024-02-28 2024-02-29", "2024-03-01"),
        ("20231229 20231230 20240101 20240102", "2024-01-03"),
        ("01.02.2024 02.02.2024 04.02.2024 05.02.2024", "2024-02-06"),
        ("30/01/2024 31/01/2024 02/02/2024 03/02/2024", "2024-02-04"),
        ("1/30/24 1/31/24 2/2/24 2/3/24", "2024-02-04"),
        ("2023-11 2023-12 2024-02 2024-03", "2024-04-01"),
        ("2023-12-31 2024-01-31 2024-03-31 2024-04-30", "2024-05-31"),
        ("23:50 23:55 00:05 00:10", "00:15:00"),
        (
            "2024-03-31T00:00+01:00 2024-03-31T01:00+01:00 2024-03-31T04:00+02:00 2024-03-31T05:00+02:00",
            "2024-03-31T06:00:00+02:00",
        ),
    ],
)
def test_times_with_a_missing_row(table, times, following):
    series = read_series(table("time,a\n" + "".join(f"{time},{i}\n" for i, time in enumerate(times.split()))))
    np.testing.assert_array_equal(series.values[:, 0], [0, 1, np.nan, 2, 3])
    assert series.timeline.after(1) == (pytest.approx(following) if following == 0.5 else following)


@pytest.mark.parametrize(
    "text",
    [
        "time,a,b\n1,1.5,\n2,1200,4\n",
        "Voltages, run 3\n\nB;Time (s);A [V]\nn/a;1;1,5\n4;2;1.200\n;;\n",
        ",time,a,b\n0,1,1.5,NaN\n1,2,1200,4\n",
        "Zeit\ta\tb\n1\t1.5\t\n2\t1200\t4\n",
        "Date,Time,a,b\n2024-01-01,23:30,1.5,\n2024-01-02,00:00,1200,4\n",
    ],
)
def test_forms_of_one_table(table, text):
    np.testing.assert_array_equal(read_series(table(text), ["a", "b"], only=True).values, [[1.5, np.nan], [1200, 4]])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("time,a,b\n1,1,1\n3,1,1\n2,1,1\n", "line 4: the time 2 after 3 runs backwards"),
        ("time,a,b\n1,1,1\n1,1,1\n", "line 3.*repeated"),
        ("time,a,b\n1,1,1\n2,1,1\n3.5,1,1\n4.5,1,1\n", "line 4.*usual step"),
        ("time,a,b\n1,1,1\n2,1,1\n9e9,1,1\n", "line 4.*gap"),
        ("time,a,b\n01/01/24,1,1\n01/02/24,1,1\n01/03/24,1,1\n", "day or the month first"),
        ("time,a,b\n1,1,1\n2,inf,1\n", "line 3: a is 'inf'"),
        ("a,b\n1,1\n2,1\n", "no time column"),
        ("time,a,a,b\n1,1,1,1\n2,1,1,1\n", "two columns called a"),
        ("time,a,c\n1,1,1\n2,1,1\n", "edges.csv, line 3: the node 'b' is unknown"),
    ],
)
def test_bad_tables(table, text, cause):
    with pytest.raises(InputError, match=cause):
        read_graph(table(text), table("Source;Target\n\nA;b\n", "edges.csv"))
