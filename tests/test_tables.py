import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wvl import InputError
from wvl.labels import LABELS
from wvl.tables.splits import splits_of
from wvl.tables.spreadsheet import read_csv, unguarded, write_csv
from wvl.tables.table import Table, parse_label_map, read_table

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
    assert read_table(tmp_path / name).drop(columns="error").to_dict("list") == POSTS.to_dict(
        "list"
    )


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
        Table(tmp_path / "a.csv").check_labels()


def test_the_options_settle_it(tmp_path):
    (tmp_path / "a.csv").write_bytes(b"Tweet,label\ncaf\xe9,1\n")
    table = Table(tmp_path / "a.csv", "tweet", "cp1252", {"1": "toxic"}).read()
    assert table[["text", "label"]].to_numpy().tolist() == [["café", "toxic"]]


@given(cells=st.lists(st.text("=+-@'\t\r\n1a,\" "), min_size=1, max_size=5))
def test_no_cell_runs_as_a_formula_and_we_read_back_the_original(tmp_path_factory, cells):
    path = tmp_path_factory.getbasetemp() / "guarded.csv"
    write_csv(path, pd.DataFrame({"id": "x", "=cell": cells}))
    assert list(read_csv(path)["=cell"]) == cells
    for cell in pd.read_csv(path, dtype=str, keep_default_na=False)["'=cell"]:
        assert cell[:1] not in list("=+-@\t\r") or cell[1:].isdigit()
    assert list(Table(path, "id").read()["=cell"]) == [cell.strip() for cell in cells]


CELLS = st.text(st.sampled_from([*"ab07NA é,;|\t\n\"'<😂"]), max_size=8)


@given(
    rows=st.lists(st.tuples(CELLS.filter(str.strip), CELLS), min_size=1, max_size=4),
    separator=st.sampled_from(",;\t"),
    ending=st.sampled_from(["\n", "\r\n"]),
    above=st.sampled_from(["", "\ufeff", "Teks\n\n", "Posts, 2026; all\n"]),
)
def test_any_saved_csv_gives_its_cells_back(tmp_path_factory, rows, separator, ending, above):
    table = pd.DataFrame(rows, columns=["TEXT ", "group"])
    saved = table.to_csv(index=False, sep=separator, lineterminator=ending)
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes((above + saved).encode())
    read = read_table(path)
    assert list(zip(read.text.str.strip(), read.group, strict=True)) == [
        (unguarded(text.lstrip(" ")).strip(), unguarded(group.lstrip(" ")).strip())
        for text, group in rows
    ]


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("a.csv", "id,text\n1,halo\n2,satu, dua\n3,hai\n", "Row 3 has 3 cells"),
        ("a.jsonl", '{"text": "halo"}\n{"text": \n{"text": "hai"}\n', "Line 2 is not"),
        ("a.csv", "text,image\nhalo,\n,https://a.example/b.jpg\nhai,\n", "is not a file"),
    ],
)
def test_a_bad_row_has_its_reason_and_keeps_its_place(tmp_path, name, content, reason):
    (tmp_path / name).write_text(content)
    table = read_table(tmp_path / name)
    assert list(zip(table.id, table.text, strict=True)) == [("1", "halo"), ("2", ""), ("3", "hai")]
    assert reason in table.error[1]
    assert table.error[0] == table.error[2] == ""


def test_own_labels_and_columns_that_collide_with_ours(tmp_path):
    (tmp_path / "a.csv").write_text(
        "text,label,Kelas,error,input_error\na,x,Not_Hate,e,f\nb,y,1.0,,\nc,z,ragu,,\n"
    )
    meanings = parse_label_map(["not hate=non toxic", "1=toxic", "ragu="])
    table = Table(tmp_path / "a.csv", label_map=meanings, label_column="kelas").read()
    assert list(table.label) == ["non-toxic", "toxic", ""]
    assert table.loc[0, ["input_label", "input_input_error", "input_error", "error"]].tolist() == [
        "x",
        "e",
        "f",
        "",
    ]
    with pytest.raises(InputError, match="YOURS=OURS"):
        parse_label_map(["1=hate"])


def test_jigsaws_files_are_read_as_published(tmp_path):
    (tmp_path / "train.csv").write_text("id,comment_text,toxic,insult\n0a,hello,0,0\n0b,fool,1,1\n")
    (tmp_path / "test.csv").write_text("id,comment_text\n0a,hello\n0b,fool\n0c,hm\n")
    (tmp_path / "test_labels.csv").write_text("id,toxic\n0c,-1\n0b,1\n0a,0\n")
    assert list(read_table(tmp_path / "train.csv").label) == ["non-toxic", "toxic|neutral"]
    test = read_table(tmp_path / "test.csv")
    assert (list(test.label), test.text[1]) == (["non-toxic", "toxic|neutral", ""], "fool")


def test_hateful_memes_text_is_what_the_picture_says(tmp_path):
    (tmp_path / "dev.jsonl").write_text('{"id": 42, "img": "img/42.png", "label": 0, "text": "hi"}')
    (row,) = Table(tmp_path / "dev.jsonl")
    image = str(tmp_path / "img" / "42.png")
    assert row == {
        "id": "42",
        "image": image,
        "label": "neutral|non-toxic",
        "image_text": "hi",
        "error": "",
    }


@given(sizes=st.lists(st.integers(1, 3), min_size=40, max_size=80))
def test_a_split_is_70_15_15_and_parts_no_group_or_copy(sizes):
    groups = [n for n, size in enumerate(sizes) for _ in range(size)]
    rows = pd.DataFrame({"group": map(str, groups), "label": [LABELS[n % 3] for n in groups]})
    rows["text"] = [f"nomor {n}" for n in [*range(len(rows) - 1), 0]]
    splits = splits_of(rows)
    assert (splits.groupby(rows.group).nunique() == 1).all()
    assert splits.iloc[0] == splits.iloc[-1]
    assert [(splits == name).sum() for name in ("val", "test")] == pytest.approx(
        [0.15 * len(rows)] * 2, abs=5
    )
    assert set(rows.label[splits == "test"]) == set(LABELS)
