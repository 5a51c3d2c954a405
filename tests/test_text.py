import pytest
from hypothesis import given
from hypothesis import strategies as st

from wvl.media.reading import Line, Script
from wvl.media.text import clean, split_words


@pytest.mark.parametrize(
    "disguise",
    [
        "BODOH",
        "b0d0h",
        "b o d o h",
        "b.o.d.o.h",
        "booodooohhh",
        "𝓫𝓸𝓭𝓸𝓱",
        "ʙᴏᴅᴏʜ",
        "ⓑⓞⓓⓞⓗ",
        "ｂｏｄｏｈ",
        "bоdоh",
        "bo\u200bdoh",
        "b̶o̶d̶o̶h̶",
        "*bodoh*",
    ],
)
def test_disguises_are_undone(disguise):
    assert clean(f"kamu {disguise}!") == "kamu bodoh"


@pytest.mark.parametrize(
    "text", ["covid19", "10rb", "anak2", "anj*ng", "you're", "apa?", "привет", "你好"]
)
def test_ordinary_words_stay(text):
    assert clean(text) == text


def test_links_mentions_markup_and_excess_emoji_go():
    text = "@budi [b]lihat[/b] https://a.example/x?y=1 &amp; #HariLibur 😂😂😂😂"
    assert clean(text) == "lihat hari libur 😂"


@given(st.text() | st.text("ab01 .*@#?!😂\n'"))
def test_every_word_keeps_its_place(text):
    end = 0
    for word in split_words(text):
        assert text[word.start : word.end] == word.text
        assert word.clean.strip()
        assert word.start >= end
        end = word.end


def test_a_word_gets_its_share_of_its_line():
    script = Script.of_lines([Line("halo"), Line("abcd efghi", (0.0, 0.2, 1.0, 0.4), (3, 3))])
    last = script.words[-1]
    assert script.text[last.start : last.end] == "efghi"
    assert (last.box, last.seconds) == ((0.5, 0.2, 1.0, 0.4), 3)
