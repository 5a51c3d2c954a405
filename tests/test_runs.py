"""Result folders: fingerprints, and other models' predictions."""

import pandas as pd
from made import result_folder

from wvl.results.fingerprints import fingerprints
from wvl.results.folder import Results


def test_a_fingerprint_follows_the_content_and_nothing_else(tmp_path):
    for name, content in {"a.png": b"one", "copy.png": b"one", "b.png": b"two"}.items():
        (tmp_path / name).write_bytes(content)

    def of(**post):
        return fingerprints(pd.DataFrame([post]), tmp_path)[0]

    assert of(id="1", text="café\r\nenak ", label="toxic") == of(id="2", text="cafe\u0301\nenak")
    assert of(image="a.png") == of(image="copy.png", image_text="as read this time")
    different = [
        of(text="halo"),
        of(text="Halo"),
        of(image_text="halo"),
        of(speech="halo"),
        of(image="a.png"),
        of(image="b.png"),
        of(video="a.png"),
        of(text="halo", image="a.png"),
    ]
    assert len(set(different)) == len(different)
    assert of(id="1") == ""


def test_a_run_remembers_the_file_that_it_scored(tmp_path):
    picture = tmp_path / "a.png"
    picture.write_bytes(b"one")
    folder = result_folder(tmp_path / "run", ["toxic"], ["toxic"], image=[str(picture)])
    before = Results.read(folder).table.fingerprint[0]
    picture.write_bytes(b"two")
    assert Results.read(folder).table.fingerprint[0] == before
    result_folder(folder, ["toxic"], ["toxic"], image=[str(picture)])
    assert Results.read(folder).table.fingerprint[0] != before


def test_a_format_1_run_gets_the_fingerprints_that_a_new_one_stores(released, tmp_path):
    old = Results.read(released / "results" / "evaluated").table
    folder = result_folder(tmp_path / "new", old.label, old.predicted, text=old.text)
    stored = pd.read_csv(folder / "posts.csv", dtype=str).fingerprint
    assert list(old.fingerprint) == list(stored)
    assert old.fingerprint.nunique() == 42
