"""What people call the columns that we read."""

import re

from wvl.post import CHANNELS
from wvl.tables.options import TableOptions

CONTENT = ["image", "video", *CHANNELS]
_OURS = ["id", *CONTENT, "label", "split", "group", "source", "image_caption", "video_caption"]
# A column with one of these names is taken at its word.
EXACT = {name: name for name in _OURS} | {"teks": "text", "gambar": "image"}


def _names(*lines: str) -> frozenset[str]:
    return frozenset(" ".join(lines).split())


# A column with one of these is taken where its values fit and no other column's do.
USUAL = {
    "text": _names(
        "text texts full_text tweet tweets comment comments comment_text content sentence post",
        "message body review chat utterance test_case selftext text_display text_original",
        "teks komentar komen isi kalimat konten pesan ulasan cuitan twit postingan",
    ),
    "image": _names(
        "images img image_name image_path image_file image_filename img_name img_path",
        "file file_name filename file_path filepath path media picture photo meme",
        "foto nama_file berkas",
    ),
    "video": _names("videos video_name video_path video_file video_filename clip"),
    "image_text": _names("ocr ocr_text text_ocr"),
    "speech": _names("transcript transcription transkrip"),
    "id": _names("id_str tweet_id comment_id post_id case_id status_id message_id review_id cid"),
    "label": _names(
        "labels class category annotation gold gold_label label_gold true_label final_label",
        "toxicity toxic is_toxic hs hate hate_speech target y folder kelas kategori anotasi",
    ),
}
# These are the post's text only in a table that holds nothing else of the post.
LAST_RESORT = _names("caption title description judul deskripsi")


def name_key(name: str) -> str:
    """`Full Text`, `full-text` and `fullText` as `full_text`."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name.strip())
    return re.sub(r"[\s_-]+", "_", spaced.lower())


def role_of(name: str, options: TableOptions) -> str:
    """Which of our columns a name would stand for, if any."""
    key = name_key(name)
    for role, asked in options.columns.items():
        if key == name_key(asked):
            return role
    if key in EXACT:
        return EXACT[key]
    return next((role for role, names in USUAL.items() if key in names), "")


def mentions_text(name: str) -> bool:
    """Such as `isi_tweet` or `Customer Review`."""
    is_short = len(name.split()) <= 2
    return is_short and not USUAL["text"].isdisjoint(re.split(r"[_./]", name_key(name)))
