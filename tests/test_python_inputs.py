"""What a notebook hands to the analyzer."""

import gc
import io
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from made import INSULT, card
from PIL import ExifTags, Image

from wvl import InputError, Post


@pytest.mark.parametrize("missing", [None, float("nan"), np.float32("nan"), pd.NA, pd.NaT])
def test_a_missing_value_means_absent(missing):
    assert Post("halo", missing, missing, missing, missing, missing) == Post("halo")


@pytest.mark.parametrize(
    "parts", [{"text": 7}, {"text": ["a"]}, {"image": np.zeros((2, 2))}, {"video": card("")}]
)
def test_any_other_value_is_refused(parts):
    with pytest.raises(InputError, match="not "):
        Post(**parts)


def test_a_pil_image_keeps_its_rotation_and_its_file_lasts_as_long_as_the_post():
    exif, file = Image.Exif(), io.BytesIO()
    exif[ExifTags.Base.Orientation] = 6
    card("").save(file, "JPEG", exif=exif)
    post = replace(Post(image=Image.open(file)), text="halo")
    gc.collect()
    path = Path(post.image).resolve()
    with Image.open(path) as saved:
        assert saved.getexif()[ExifTags.Base.Orientation] == 6
    del post
    assert not path.exists()


def test_a_pil_image_or_bytes_is_an_image(analyzer):
    picture, file = card("selamat pagi"), io.BytesIO()
    picture.save(file, "PNG")
    images = [picture, picture.convert("CMYK"), file.getvalue(), b"no picture"]
    table = analyzer.predict(Post(image=image) for image in images)
    assert list(table.image_text) == ["selamat pagi"] * 3 + [""]
    assert list(table.error != "") == [False, False, False, True]


def test_predict_takes_strings_and_anything_else_costs_its_row(analyzer):
    expected = analyzer.predict([Post(INSULT)]).p_toxic[0]
    assert list(analyzer.predict(INSULT).p_toxic) == [expected]
    table = analyzer.predict(pd.Series([INSULT, None, 7], index=[5, 3, 1]))
    assert table.p_toxic[5] == pytest.approx(expected, abs=0.01)
    assert "empty" in table.error[3]
    assert "not int" in table.error[1]
    for call in (analyzer.predict, analyzer.analyze):
        with pytest.raises(InputError):
            call({"text": INSULT})


def test_predict_takes_a_dataframe(analyzer):
    frame = pd.DataFrame(
        {
            "id": ["a", "a", None],
            "komentar": [INSULT, pd.NA, np.nan],
            "image": [np.nan, card("selamat pagi"), None],
            "kanal": ["x", "y", None],
        },
        index=[9, 8, 7],
    )
    table = analyzer.predict(frame)
    assert list(table.index) == [9, 8, 7]
    assert list(table.id) == ["a", "a", "row 3"]
    assert list(table.image_text) == ["", "selamat pagi", ""]
    assert list(table.error != "") == [False, False, True]
    assert list(table.kanal) == ["x", "y", ""]
    assert analyzer.predict(frame[:0]).empty
    with pytest.warns(UserWarning, match="argument `media`"):
        analyzer.predict(pd.DataFrame({"a": ["halo"], "foto": ["no.png"]}), text_column="a")
