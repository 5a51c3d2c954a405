import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wvl import InputError
from wvl.data.spreadsheet import read_csv, write_csv
from wvl.data.table import check_labels, read_table

POSTS = pd.DataFrame(
    {"id": ["007", "8"], "text": ["NA", 'a, "b"; c\nd é'], "label": ["non-toxic", "toxic|neutral"]}
)
AS_TYPED = POSTS.assign(label=[" Non toxic", "Netral | TOKSIK"]).rename(
    columns={"text": " Teks", "id": "ID"}
)
FORMS = {
    "commas.csv": lambda path: POSTS.to_csv(path, index=False),
    "excel.csv": lambda path: AS_TYPED.to_csv(
        path, index=False, sep=";", encoding="utf-8-sig", lineterminator="\r\n"
    ),
    "tabs.tsv": lambda path: POSTS.to_csv(path, index=False, sep="\t"),
    "title.csv": lambda path: path.write_text(
        "My posts\n\n" + POSTS.to_csv(index=False) + ",,\n", "utf-8"
    ),
    "title.xlsx": lambda path: AS_TYPED.to_excel(path, index=False, startrow=2, startcol=1),
    "lines.jsonl": lambda path: POSTS.to_json(path, orient="records", lines=True),
    "columns.parquet": POSTS.to_parquet,
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_table(tmp_path, name):
    FORMS[name](tmp_path / name)
    assert read_table(tmp_path / name).to_dict("list") == POSTS.to_dict("list")


def test_a_lone_column_keeps_its_commas_and_paths_are_beside_the_table(tmp_path):
    (tmp_path / "a.csv").write_text("text\nsatu, dua; tiga\n")
    assert list(read_table(tmp_path / "a.csv").text) == ["satu, dua; tiga"]
    (tmp_path / "a.csv").write_text("gambar\nimg\\a.png\n")
    assert list(read_table(tmp_path / "a.csv").image) == [str(tmp_path / "img" / "a.png")]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"tweet,label\nhalo,toxic\n", "--text-column"),
        (b"text,label\ncaf\xe9,toxic\n", "--encoding"),
        (b"text,label\nsatu, dua,toxic\n", "row 2 has 3 cells"),
        (b'text,label\n"satu,toxic\ndua,toxic\n', "quote"),
        (b"text,teks\na,b\n", "two columns"),
        (b"text,label\n", "no posts"),
        (b"text,label\nhalo,1\n", "--label '1=toxic'"),
        (b"text\nhalo\n", "no labels"),
        (b"", "no column"),
    ],
)
def test_an_ambiguous_table_names_the_cause(tmp_path, content, cause):
    (tmp_path / "a.csv").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        check_labels(read_table(tmp_path / "a.csv"), "a.csv")


def test_the_options_settle_it(tmp_path):
    (tmp_path / "a.csv").write_bytes(b"Tweet,label\ncaf\xe9,1\n")
    table = read_table(tmp_path / "a.csv", "tweet", "cp1252", {"1": "toxic"})
    assert table[["text", "label"]].to_numpy().tolist() == [["café", "toxic"]]


@given(cells=st.lists(st.text("=+-@'\t\r\n1a,\" "), min_size=1, max_size=5))
def test_no_cell_runs_as_a_formula_and_we_read_back_the_original(tmp_path_factory, cells):
    path = tmp_path_factory.getbasetemp() / "guarded.csv"
    write_csv(path, pd.DataFrame({"id": "x", "=cell": cells}))
    assert list(read_csv(path)["=cell"]) == cells
    for cell in pd.read_csv(path, dtype=str, keep_default_na=False)["'=cell"]:
        assert cell[:1] not in list("=+-@\t\r") or cell[1:].isdigit()
