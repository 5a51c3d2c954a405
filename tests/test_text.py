import pytest
from hypothesis import given
from hypothesis import strategies as st

from wvl.media.reading import Line, Script
from wvl.media.text import clean, split_words

DAMAGE = [r"\x61", r"\x20", r"\xf0\x9f\x98\x82", r"\n", "&#97;", "ðŸ˜‚", "a", " "]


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
        r"bod\u006fh",
        "bod&#111;h",
    ],
)
def test_disguises_are_undone(disguise):
    assert clean(f"kamu {disguise}!") == "kamu bodoh"


@pytest.mark.parametrize(
    "text",
    [
        "covid19",
        "3hari",
        "5orang",
        "jam7",
        "umur3tahun",
        "10rb",
        "anak2",
        "anj*ng",
        "you're",
        "apa?",
        "привет",
        "你好",
    ],
)
def test_ordinary_words_stay(text):
    assert clean(text) == text


@pytest.mark.parametrize(
    ("text", "cleaned"),
    [
        ("diam!anjing pergi!bodoh", "diam anjing pergi bodoh"),
        ("anj!ng s!alan baj!ngan 4njing 0tak", "anjing sialan bajingan anjing otak"),
        (r"lihat https:\/\/a.example\/x ini\nsaja", "lihat ini saja"),
        (r"sedih \xf0\x9f\x98\xad\xf0\x9f lucu \ud83d\ude02", "sedih 😭 lucu 😂"),
        ("it&#39;s ok &amp;amp; fine", "it's ok fine"),
        ("itâ€™s ðŸ˜‚ cafÃ© não", "it's 😂 cafe nao"),
    ],
)
def test_what_typing_and_scraping_did_to_a_text_is_undone(text, cleaned):
    assert clean(text) == cleaned


def test_links_mentions_markup_and_excess_emoji_go():
    text = "@budi [b]lihat[/b] https://a.example/x?y=1 &amp; #HariLibur 😂😂😂😂"
    assert clean(text) == "lihat hari libur 😂"


@given(st.text() | st.text("ab01 .*@#?!😂\n'") | st.lists(st.sampled_from(DAMAGE)).map("".join))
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
