"""Reading a post table in all the ways in which people save one."""

import gzip
import io
import json
import re
from pathlib import Path
from zipfile import ZipFile

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made import card

from wvl import InputError
from wvl.errors import OptionError
from wvl.labels import LABELS
from wvl.media.image import is_picture
from wvl.tables.archive import unpack
from wvl.tables.opening import open_table, read_cells
from wvl.tables.options import TableOptions
from wvl.tables.splits import splits_of
from wvl.tables.spreadsheet import read_csv, table_writer, unguarded, write_csv

POSTS = pd.DataFrame(
    {
        "id": ["007", "8"],
        "text": ["NA", 'a, "b"; c\nd “é”'],
        "label": ["non-toxic", "toxic|neutral"],
    }
)
AS_TYPED = POSTS.assign(label=[" Non toxic", "Netral | TOKSIK"]).rename(
    columns={"text": " Teks", "id": "ID"}
)
CSV = POSTS.to_csv(index=False)
FORMS = {
    "commas.csv": lambda path: POSTS.to_csv(path, index=False),
    "excel.csv": lambda path: AS_TYPED.to_csv(
        path, index=False, sep=";", encoding="utf-8-sig", lineterminator="\r\n"
    ),
    "windows.csv": lambda path: POSTS.to_csv(path, index=False, sep=";", encoding="cp1252"),
    "unicode.txt": lambda path: POSTS.to_csv(path, index=False, sep="\t", encoding="utf-16"),
    "packed.csv.gz": lambda path: POSTS.to_csv(path, index=False),
    "indexed.csv": POSTS.to_csv,
    "tabs.tsv": lambda path: POSTS.to_csv(path, index=False, sep="\t"),
    "title.csv": lambda path: path.write_text(f"My posts\n\n{CSV},,\n", "utf-8"),
    "named-title.csv": lambda path: path.write_text(f"Komentar,,\nDate,2026,\n{CSV}", "utf-8"),
    "title.xlsx": lambda path: AS_TYPED.to_excel(path, index=False, startrow=2, startcol=1),
    "lines.jsonl": lambda path: POSTS.to_json(path, orient="records", lines=True),
    "lines.json": lambda path: POSTS.to_json(path, orient="records", lines=True),
    "array.json": lambda path: POSTS.to_json(path, orient="records", indent=1),
    "array.jsonl": lambda path: POSTS.to_json(path, orient="records"),
    "pasted.csv": lambda path: path.write_text(f"```csv\n{CSV}```\n", "utf-8"),
    "wrapped.json": lambda path: path.write_text(json.dumps({"data": POSTS.to_dict("records")})),
    "pandas.json": POSTS.to_json,
    "split.json": lambda path: POSTS.to_json(path, orient="split"),
    "by-id.json": lambda path: POSTS.set_index("id").to_json(path, orient="index"),
    "by-column.json": lambda path: path.write_text(json.dumps(POSTS.to_dict("list"))),
    "columns.parquet": POSTS.to_parquet,
}


def opened(source, interface="command", **options):
    return open_table(source, TableOptions.parse(options, interface))


def read(source, **options):
    return opened(source, **options).read()


@pytest.fixture
def saved(tmp_path):
    def save(content, name="a.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


def pictures(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        card("").save(folder / name, "PNG")


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_table(tmp_path, name):
    FORMS[name](tmp_path / name)
    assert read(tmp_path / name).drop(columns="error").to_dict("list") == POSTS.to_dict("list")


def test_a_dataframe_is_a_table():
    assert read(AS_TYPED).drop(columns="error").to_dict("list") == POSTS.to_dict("list")
    frame = pd.DataFrame({"tweet": ["halo", None, pd.NA], "class": [1.0, float("nan"), 0.0]})
    table = read(frame, labels={1: "toxic", 0: "non-toxic"})
    assert table[["text", "label"]].to_numpy().tolist() == [
        ["halo", "toxic"],
        ["", ""],
        ["", "non-toxic"],
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_one_accent_far_down_settles_the_encoding(saved, encoding):
    content = "text\n" + "selamat pagi semua\n" * 20_000 + "saté\n"
    assert read(saved(content.encode(encoding))).text.iloc[-1] == "saté"


@pytest.mark.parametrize(
    ("content", "name", "texts"),
    [
        ("text\nsatu, dua; tiga\n", "a.csv", ["satu, dua; tiga"]),
        ("text\nfoto, video\nhalo\nteks\n", "a.csv", ["foto, video", "halo", "teks"]),
        ("text,type\nhalo,text\nhai,video\n", "a.csv", ["halo", "hai"]),
        ("komentar,jenis,label\nhalo,teks,toxic\nhai,gambar,netral\n", "a.csv", ["halo", "hai"]),
        ("enak sekali\tpos\nkurang asin\tpos\n", "a.tsv", ["enak sekali", "kurang asin"]),
        ("a b,video,toxic\nc d,text,neutral\n", "a.csv", ["a b", "c d"]),
        ('video, foto\n"halo\n\nhai"\n', "a.txt", ["video, foto", '"halo', 'hai"']),
        ("text\nhalo\n", "a.txt", ["halo"]),
        ('["halo", "hai"]', "a.json", ["halo", "hai"]),
        ('{"text": "halo", "tags": ["a", "b"]}', "a.json", ["halo"]),
        ('{"message": "ok", "comments": [{"text": "halo"}]}', "a.json", ["halo"]),
    ],
)
def test_a_post_is_never_taken_for_the_header(saved, content, name, texts):
    assert list(read(saved(content, name)).text) == texts


QUOTING = [
    ['"Bagus" katanya', "biasa"],
    ['"dasar kamu', "pagi", "siang", 'katanya begitu"', "halo"],
    ['"dasar kamu', 'katanya begitu"'],
    ['"tidak ditutup', "pagi"],
    ['layar 14"', '"wah', 'kata "dia" tadi'],
    ['"', "pagi", '"'],
]


@pytest.mark.parametrize("texts", QUOTING)
@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("columns", [["text", "label"], ["id", "kelas", "text"]])
def test_quotation_marks_in_a_file_without_quoting_are_the_posts_own(
    saved, texts, separator, columns
):
    texts = ["pertama", *texts]
    rows = [{"id": str(n), "text": t, "label": "toxic", "kelas": "HS"} for n, t in enumerate(texts)]
    lines = [columns, *([row[column] for column in columns] for row in rows)]
    table = read(saved("".join(separator.join(line) + "\n" for line in lines)))
    assert list(table.text) == texts


@pytest.mark.parametrize(
    ("content", "texts"),
    [
        ('text,label\n"halo, semua\npagi",toxic\n', ["halo, semua\npagi"]),
        ('text,n\nhai,1\n"harga 10,000\nmurah",1\n', ["hai", "harga 10,000\nmurah"]),
        ('text\n"satu\ndua"\ntiga\n', ["satu\ndua", "tiga"]),
        ('text\n"satu\ndua"\n"a" b\n', ['"satu', 'dua"', '"a" b']),
        ('text,n\n"a, b",1\n"c,2\n"d, e",3\n', ["a, b", '"c', "d, e"]),
        ('n,text\n1,"kata "dia" tadi, ya"\n', ['kata "dia" tadi, ya']),
    ],
)
def test_quoted_cells_stay_whole_beside_stray_marks(saved, content, texts):
    assert list(read(saved(content)).text) == texts


@pytest.mark.parametrize(
    "name", ["tweet", "full_text", "Komentar", "content", "sentence", "isi_tweet", "commentText"]
)
def test_the_usual_names_are_found_and_said(saved, name):
    table = opened(saved(f"tweet_count,{name},id_str,class\n3,halo semua,0042,Toxic\n"))
    assert table.read().loc[0, ["text", "id", "label"]].tolist() == ["halo semua", "0042", "toxic"]
    assert table.notes == [f"Columns used: text = {name}, id = id_str, label = class."]


def test_a_models_answers_and_other_classes_are_not_taken_for_labels(saved):
    table = read(saved("text,predicted,category\na,toxic,neutral\nb,neutral,positive\n"))
    assert "label" not in table


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"a,b,c\nhalo,teks,x\nhai,video,y\n", "found: a, b, c.*--text-column"),
        (b"tweet,comment\nhalo,hai\n", "tweet, comment.*--text-column"),
        (b"text,label\nhalo \xf0\x9f\x98\x8d \xe9,toxic\n", "--encoding"),
        (b"text,teks\na,b\n", "two columns"),
        (b"text,label\n", "no posts"),
        (b"text,label\nhalo,0\nhai,1\n", "--label.*Yours: 0, 1"),
        (b"text,label\na,toxic\nb,toxic\nc,toxic\nd,aman\ne,aman\n", "Yours: aman"),
        (b"text,HS\nhalo,0\nhai,1\n", "no labels.*--label-column.*HS"),
        (b"id_str,komentar\n", "no posts"),
        (b"id_str,komentar\n1,\n", r"komentar \(empty\)"),
        (b"", "is empty"),
        (b"\n\n", "is empty"),
    ],
)
def test_an_ambiguous_table_names_the_cause_in_each_interfaces_words(saved, content, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        opened(saved(content)).check_labels()
    assert not re.search(r"\w=toxic", str(refusal.value))
    for interface, word in {"page": "the field", "python": "the argument"}.items():
        with pytest.raises(InputError) as refusal:
            opened(saved(content), interface).check_labels()
        assert "--" not in str(refusal.value)
        assert (word in str(refusal.value)) == isinstance(refusal.value, OptionError)


def test_the_options_settle_it(saved):
    path = saved("a,tweet,b\nпривет,x,HS\nда,y,Non_HS\n".encode("cp1251"))
    labels = "hs=toxic\nnon hs=neutral|non-toxic"
    table = opened(path, text_column="A", label_column="b", encoding="cp1251", labels=labels)
    assert list(table.read().text) == ["привет", "да"]
    assert table.label_names == {"toxic": ["HS"], "neutral|non-toxic": ["Non_HS"]}
    with pytest.raises(OptionError, match="no column named c"):
        opened(path, text_column="c", encoding="cp1251")


def test_a_list_in_a_cell_is_its_items(saved):
    lines = '{"text": "a", "labels": ["aman"]}\n{"text": "b", "labels": ["kasar", "orang"]}\n'
    table = read(saved(lines, "a.jsonl"), labels=["aman=non-toxic", "kasar, orang=toxic"])
    assert list(table.label) == ["non-toxic", "toxic"]


def test_one_mistyped_label_is_no_reason_to_refuse_the_table(saved):
    table = opened(saved("text,label\na,toxic\nb,toxci\nc,NA\nd,neutral\n"))
    table.check_labels()
    assert list(table.read().label) == ["toxic", "", "", "neutral"]
    assert list(table.read().error != "") == [False, True, False, False]
    assert "toxci" in table.notes[-1]


def test_ids_come_out_as_they_went_in_and_default_ids_count_blank_rows(saved):
    assert list(read(saved("id,text\n1E+18,a\n1E+18,b\n,c\n3,d\n")).id) == [
        "1E+18",
        "1E+18",
        "row 3",
        "3",
    ]
    lines = '{"id": 1759555332689609118, "text": "a"}\n{"id": null, "text": "b"}\n'
    assert list(read(saved(lines, "a.jsonl")).id) == ["1759555332689609118", "row 2"]
    assert list(read(saved("Title\ntext,n\na,1\n,\n\nb,2\n")).id) == ["1", "4"]


def test_every_sheet_with_the_same_header_is_read(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"column": ["text"], "meaning": ["a post"]}).to_excel(book, sheet_name="Key")
        POSTS[["text", "label"]].to_excel(book, sheet_name="Jan", index=False)
        later = pd.DataFrame({"Label": ["toxic"], "Text": ["halo"]})
        later.to_excel(book, sheet_name="Feb", index=False, startrow=2, startcol=1)
    table = opened(tmp_path / "a.xlsx")
    assert table.read()[["id", "sheet", "label"]].to_numpy().tolist() == [
        ["1", "Jan", "non-toxic"],
        ["2", "Jan", "toxic|neutral"],
        ["Feb:1", "Feb", "toxic"],
    ]
    assert table.notes[1:] == [
        "Sheets read: Jan, Feb.",
        "Sheets not read, as their columns differ: Key.",
    ]


def test_a_workbook_holds_every_cell_as_it_was(tmp_path):
    texts = ["=1+1", "007", "a\x01b\r\nc", "_x0041_", "#N/A 😂"]
    with table_writer(tmp_path / "a.xlsx") as write:
        write(pd.DataFrame({"text": texts[:2], "p": [0.5, float("nan")]}))
        write(pd.DataFrame({"text": texts[2:], "p": 1.0}))
    sheet = openpyxl.load_workbook(tmp_path / "a.xlsx").active
    assert [(cell.value, cell.data_type) for cell in sheet[2]] == [("=1+1", "s"), (0.5, "n")]
    assert list(read_cells(tmp_path / "a.xlsx").text) == texts


def test_paths_are_beside_the_table_and_a_mark_for_no_value_is_no_file(saved, tmp_path):
    table = read(saved("text,gambar\na,img\\a.png\nb,NA\nc,None\nd,-\n"))
    assert list(table.image) == [str(tmp_path / "img" / "a.png"), "", "", ""]


def test_a_column_that_names_no_file_is_a_slice(saved):
    table = opened(saved("video,text\ndQw4w9WgXcQ,halo\nhttps://a.example/x,hai\n"))
    assert list(table.read()) == ["input_video", "text", "id", "error"]
    assert "names no file" in table.notes[1]


def test_a_column_of_picture_names_is_read_or_else_named(saved, tmp_path):
    path = saved("berkas_meme,sentence\na.png,halo\nb.png,hai\nc.png,pagi\n")
    assert re.search("berkas_meme names files.*--media", opened(path).notes[1])
    pictures(tmp_path, "far/away/a.png", "far/away/b.png", "far/away/c.jpg")
    with pytest.raises(OptionError, match="none of the files"):
        opened(path, media=tmp_path / "far" / "..")
    for media in ("far", "far/away"):
        found = read(path, media=tmp_path / media).image
        assert [Path(file).exists() for file in found] == [True, True, False]
    pictures(tmp_path, "images/a.jpg", "images/b.jpg", "images/c.jpg")
    assert list(read(path).image) == [str(tmp_path / "images" / f"{n}.jpg") for n in "abc"]
    pictures(tmp_path, "other/a.jpg", "other/b.jpg", "other/c.jpg")
    with pytest.raises(OptionError, match="images and other"):
        opened(path)


def test_one_column_may_name_both_kinds_and_two_columns_need_a_choice(saved, tmp_path):
    pictures(tmp_path, "a.png", "b.png", "c.mp4")
    table = read(saved("file\na.png\nc.mp4\n"))
    names = table[["image", "video"]].map(lambda path: Path(path).name)
    assert names.to_numpy().tolist() == [["a.png", ""], ["", "c.mp4"]]
    path = saved("avatar,meme\na.png,b.png\n")
    with pytest.raises(OptionError, match=r"avatar, meme.*--image-column"):
        opened(path)
    assert read(path, image_column="meme").image[0] == str(tmp_path / "b.png")


def test_pictures_in_the_cells_themselves_are_read(tmp_path):
    picture = io.BytesIO()
    card("").save(picture, "JPEG")
    cells = [card(""), picture.getvalue(), {"bytes": picture.getvalue(), "path": None}]
    assert all(is_picture(Path(file)) for file in read(pd.DataFrame({"img": cells})).image)
    pd.DataFrame({"image": cells[2:]}).to_parquet(tmp_path / "a.parquet")
    upload = unpack(tmp_path / "a.parquet", tmp_path / "up")
    (row,) = open_table(upload, inside=tmp_path / "up")
    assert Path(row["image"]).is_relative_to(tmp_path / "up")


def test_an_uploads_media_folder_lies_inside_it(tmp_path):
    pictures(tmp_path, "outside/a.png")
    with ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("set/tables/a.csv.gz", gzip.compress(b"image_name\na.png\n"))
        archive.writestr("set/README.txt", "About this set")
        archive.write(tmp_path / "outside" / "a.png", "set/memes/a.png")
    inside = tmp_path / "up"
    upload = unpack(tmp_path / "a.zip", inside)
    (row,) = open_table(upload, TableOptions(media="set/memes"), inside)
    assert row["image"] == str(inside / "set" / "memes" / "a.png")
    for media in ("../outside", tmp_path / "outside"):
        with pytest.raises(OptionError, match="no folder"):
            open_table(upload, TableOptions(media=media), inside)


def test_a_gzip_upload_has_the_limit_of_a_zip(saved, tmp_path, monkeypatch):
    monkeypatch.setattr("wvl.tables.archive.MAX_ZIP_MEGABYTES", 1)
    with pytest.raises(InputError, match="more than 1 MB"):
        unpack(saved(gzip.compress(b"text\n" * 300_000), "a.csv.gz"), tmp_path / "up")


def test_folder_names_are_labels_and_splits(tmp_path):
    pictures(tmp_path / "set", "train/kasar/a.png", "test/aman/b.png")
    assert list(read(tmp_path / "set").folder) == ["aman", "kasar"]
    table = read(tmp_path / "set", labels=["kasar=toxic", "aman=non-toxic"])
    assert table[["split", "label"]].to_numpy().tolist() == [
        ["test", "non-toxic"],
        ["train", "toxic"],
    ]


@pytest.mark.parametrize(
    ("name", "posts", "columns"),
    [
        ("ibrohim2019/re_dataset.csv", 13169, "text = Tweet"),
        ("codemixed/test-codemixed-indojawa.tsv", 1000, "text = tweet, label = label"),
        ("multioff/Validation_meme_dataset.csv", 149, "image = image_name, text = sentence"),
        ("indomeme/test.csv", 1005, "image_text = ocr."),
        ("smsa/test_preprocess.tsv", 500, "text = column_1"),
    ],
)
def test_research_tables_open_as_published(public_data, name, posts, columns):
    table = opened(public_data / name)
    assert len(table) == posts
    assert columns in table.notes[0]


@given(cells=st.lists(st.text("=+-@'\t\r\n1a,\" "), min_size=1, max_size=5))
def test_no_cell_runs_as_a_formula_and_we_read_back_the_original(tmp_path_factory, cells):
    path = tmp_path_factory.getbasetemp() / "guarded.csv"
    write_csv(path, pd.DataFrame({"id": "x", "=cell": cells}))
    assert list(read_csv(path)["=cell"]) == cells
    for cell in pd.read_csv(path, dtype=str, keep_default_na=False)["'=cell"]:
        assert cell[:1] not in list("=+-@\t\r") or cell[1:].isdigit()
    assert list(read(path, text_column="id")["=cell"]) == [cell.strip() for cell in cells]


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
    found = read(path)
    assert list(zip(found.text.str.strip(), found.group, strict=True)) == [
        (unguarded(text.lstrip(" ")).strip(), unguarded(group.lstrip(" ")).strip())
        for text, group in rows
    ]


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("a.csv", "id,text\n1,halo\n2,satu, dua\n3,hai\n", "Row 3 has 3 cells"),
        ("a.jsonl", '{"text": "halo"}\n{"text": \n{"text": "hai"}\n', "Line 2 is not"),
        ("a.json", '[{"text": "halo"}, 7, {"text": "hai"}]', "Item 2 is not"),
        ("a.csv", "text,image\nhalo,a.csv\n,https://a.example/b.jpg\nhai,\n", "is not a file"),
        ("a.csv", "text,label\nhalo,toxic\n,toxci\nhai,neutral\n", "'toxci' is not"),
    ],
)
def test_a_bad_row_has_its_reason_and_keeps_its_place(tmp_path, name, content, reason):
    (tmp_path / name).write_text(content)
    table = read(tmp_path / name)
    assert list(zip(table.id, table.text, strict=True)) == [("1", "halo"), ("2", ""), ("3", "hai")]
    assert reason in table.error[1]
    assert table.error[0] == table.error[2] == ""


def test_own_labels_and_columns_that_collide_with_ours(tmp_path):
    (tmp_path / "a.csv").write_text(
        "text,label,Kelas,error,input_error\na,x,Not_Hate,e,f\nb,y,1.0,,\nc,z,ragu,,\n"
    )
    meanings = ["not hate=non toxic", "1=toxic", "ragu="]
    table = read(tmp_path / "a.csv", labels=meanings, label_column="kelas")
    assert list(table.label) == ["non-toxic", "toxic", ""]
    assert table.loc[0, ["input_label", "input_input_error", "input_error", "error"]].tolist() == [
        "x",
        "e",
        "f",
        "",
    ]
    with pytest.raises(InputError, match="YOURS=OURS"):
        TableOptions.parse({"labels": ["1=hate"]})


def test_jigsaws_files_are_read_as_published(tmp_path):
    (tmp_path / "train.csv").write_text("id,comment_text,toxic,insult\n0a,hello,0,0\n0b,fool,1,1\n")
    (tmp_path / "test.csv").write_text("id,comment_text\n0a,hello\n0b,fool\n0c,hm\n")
    (tmp_path / "test_labels.csv").write_text("id,toxic\n0c,-1\n0b,1\n0a,0\n")
    assert list(read(tmp_path / "train.csv").label) == ["non-toxic", "toxic|neutral"]
    test = read(tmp_path / "test.csv")
    assert (list(test.label), test.text[1]) == (["non-toxic", "toxic|neutral", ""], "fool")


def test_hateful_memes_text_is_what_the_picture_says(tmp_path):
    (tmp_path / "dev.jsonl").write_text('{"id": 42, "img": "img/42.png", "label": 0, "text": "hi"}')
    (row,) = open_table(tmp_path / "dev.jsonl")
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
