import pytest

from rig._errors import RigError
from rig._file import table as module
from rig._file.table import read_table


@pytest.fixture
def read(tmp_path):
    def read(text):
        path = tmp_path / "data.csv"
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return read_table(path)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "t,q1\n0,1.5\n0.125,-2\n",
        "\ufeffT , Q1 \r\n0 , 1.5\r\n0.125 , -2",
        "t,q1\r0,1.5\r0.125,-2\r",
        "t;q1\n0;1,5\n0,125;-2\n",
        "sep=;\nt;q1;\n0;1,5;\n;;\n0,125;−2;\n",
        "t\tq1\n0\t1,5\n0,125\t-2\n",
        "t|q1\n0|1.5\n1.25e-1|-2\n",
        "  t      q1\n  0     1.5 \n  0.125  -2\n",
        "t q1\n0 1,5\n0,125 -2\n",
        '"t","q1"\n"0","1,5"\n"0,125","-2"\n',
        "Swing test; second try, 3 May\nRate,1000\n\nt,q1\n0,1.5\n\n,\n0.125,-2\n\n",
        "Swing test,,\nt,q1,note\n0,1.5,a; b; c\n0.125,-2\n",
        "# by hand\nt,q1\n% start\n0,1.5\n// then\n0.125,-2\n",
        "# t q1\n0.0e+00 1.5e+00\n1.25e-01 -2.0e+00\n",
        ",t,q1\n0,0,1.5\n1,0.125,-2\n",
        'when,q1,note,t\n2024-05-03 12:00:00,1.5,"a,\n""b""",0\n2024-05-03 12:00:01,-2,1 2,0.125\n',
        "t,q1,\n0,1.5,let go here\n0.125,-2,\n",
        b"t,q1,note\n0,1.5,5 \xb0C\n0.125,-2,\n",
    ],
)
def test_each_way_of_saving_reads_the_same(read, text):
    table = read(text)
    assert (list(table.column("t")), list(table.column(" Q1"))) == ([0, 0.125], [1.5, -2])
    assert (table.unit("t"), len(table), "q1" in table, "q2" in table) == ("", 2, True, False)


@pytest.mark.parametrize(
    "text",
    [
        "time (ms),tau1 [N m],q(1)\n1,2,3\n",
        "time,tau1,q(1)\nms,N m,-\n1,2,3\n",
        "Title\ntime;tau1;q(1)\n[ms];(N m);\n1;2;3\n",
        "time (ms) tau1[N m] q(1)\n1 2 3\n",
    ],
)
def test_units_are_split_off(read, text):
    table = read(text)
    assert table.names == ["time", "tau1", "q(1)"]
    assert [table.unit(name) for name in table.names] == ["ms", "N m", ""]
    assert list(table.column("tau1 [N m]")) == [2]


def test_case_tells_columns_apart_only_where_it_must(read):
    table = read("t,v,V\n0,1,2\n")
    assert [table.column(name)[0] for name in "TvV"] == [0, 1, 2]


def test_rows_know_their_lines(read):
    assert list(read('Title\n\nt,note\n0,"a\nb"\n# c\n\n1,d\n').lines) == [4, 8]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("t,q_1\n0,1\n", "no column 'q1'. Did you mean 'q_1'"),
        ("t,q1,q1\n0,1,2\n", "columns 2 and 3"),
        ("t,q1\n0,n/a\n1,2\n2,3\n", "line 2, column 'q1': 'n/a' is not"),
        ("t,q1\n0,1\n1,NaN\n2,inf\n", r"line 3, column 'q1': 'NaN'.*1 more"),
        ("t,q1\n0,1\n1,1_0\n", "line 3, column 'q1': '1_0'"),
        ("t,q1\n0,1\n1\n", "line 3, column 'q1': the cell is empty"),
        ("q1,t\n1,0\n#N/A,1\n", "line 3, column 'q1': '#N/A'"),
        ("t,q1\n0,1\nt,q1\n1,2\n2,3\n", "line 3, column 'q1': 'q1'"),
        ("t;q1\n0;1,234\n1;12\n", "line 2.*may mean 1.234 or 1234"),
        ("t;q1\n0,5;1.234\n1;12\n", "line 2.*may mean 1.234 or 1234"),
        ("t,q1\n0,1\n0,5,1,5\n", "line 3: 4 cells stand under 2"),
        ("t,q1,note\n0,1,a\n0,5,1,b\n", "line 3: 4 cells stand under 3"),
        ("t q1 v1\n0 1 2\n1   2\n", "line 3: 2 cells stand under 3"),
        ('t,q1,note\n0,1,"open\n1,2,\n', "line 2.*quotation"),
        ("0,1\n1,2\n", "no column names above line 1"),
        ("t,q1\n", "no rows of numbers"),
        ("", "no rows of numbers"),
        ("t,q1\n0,1\n".encode("utf-16"), "CSV UTF-8"),
        pytest.param("1" * 2_000_000, "not CSV", id="one endless line"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(read, text, message):
    with pytest.raises(RigError, match=f"data.csv.*{message}"):
        read(text).column("q1")


def test_a_missing_or_huge_file_is_refused(read, tmp_path, monkeypatch):
    with pytest.raises(RigError, match=r"none.csv: No such file"):
        read_table(tmp_path / "none.csv")
    monkeypatch.setattr(module, "MAX_LINES", 2)
    assert len(read("t,q1\n0,1\n")) == 1
    with pytest.raises(RigError, match="over the limit of 2 lines"):
        read("t,q1\n0,1\n1,2\n")
    monkeypatch.setattr(module, "MAX_BYTES", 8)
    with pytest.raises(RigError, match=r"over the limit of .* GB"):
        read("t,q1\n0,1\n")


def test_rows_past_the_sample_are_read(read):
    table = read("t;q1\n" + "".join(f"{k};{k}\n" for k in range(3000)) + "3000;0,5\n")
    assert list(table.column("q1")) == [*range(3000), 0.5]
    assert table.lines[-1] == 3002
