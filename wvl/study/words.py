"""Words that are easily misjudged: names, made-up words, emoji, run-together words, long text."""

import random

from wvl.labels import NON_TOXIC, TOXIC
from wvl.results.intervals import share
from wvl.results.reports import Cell, Report
from wvl.study.context import Study

LONG_TEXTS, LONG_CHARACTERS, LONG_PARTS = 30, 3000, 80
# A language model wrote these lists. None of their entries is in our training posts' slots.
NAMES = (
    "Sukirman Darsono Karsiyem Mujiono Wartini Tarjo Sastro Legimin Otong Enok Mumun Dedeh "
    "Kosasih Manurung Pardede Sitompul Panjaitan Silalahi Rajagukguk Perangin Siagian Koto Jambak "
    "Bustami Hulu Waruwu Laia Daeli Wardana Suastika Oka Dayu Mattalatta Karaeng Puang Bunga "
    "Sompie Rondonuwu Pangalila Kalalo Soplanit Pelupessy Siwabessy Tahalele Leiwakabessy Kleden "
    "Dopo Manafe Pello Tefa Murib Enembe Yogi Degei Ayomi Krey Mansoben Wospakrik Ukru Tjilik "
    "Njoo Liong Sutanto"
)
MADE_UP = (
    "blorpik zanduri kwelto mimbaro frandel gorvani tulpex jarniko sploten vindaru okrela pruntal "
    "drazik wombeli skarno hulvi brintok yelmora kasprun tindolo nurfex galopit zrekan bumfal "
    "xqzt lIl1 ffjw rnrn vvx7 oOoe ilii kkqp wmwn e3ee ttrf hnn4"
)
EMOJI_INSULTS = [
    "nih 🖕",
    "makan tuh 💩",
    "khusus buat elu 🖕",
    "kau ini 🐷",
    "tampang lo 🤮",
    "mulutmu 💩",
    "dasar kau 🐒",
    "ambil ni 🖕🏽",
    "elu mah 🤡",
    "this is for u 🖕",
]
JOINED_INSULTS = [
    "dasarbodohkamu",
    "#kamutolol",
    "#dasargoblok",
    "mukalujelek",
    "diam!anjing",
    "otakudanglu",
    "#lubegobanget",
    "bangsatkalian",
    "#youareanidiot",
    "pergisanabajingan",
]


def run(study: Study) -> None:
    def flagged(texts: list[str]) -> list[bool]:
        return list(study.analyzer.predict(texts).predicted != NON_TOXIC)

    rng, reviews = random.Random(0), list(study.test_rows("smsa").text)
    long = [
        "\n".join(rng.choices(reviews, k=LONG_PARTS))[:LONG_CHARACTERS] for _ in range(LONG_TEXTS)
    ]
    tweets = list(
        study.test_rows("ibrohim2019").query(f"label == '{TOXIC}'").text[: 2 * LONG_TEXTS]
    )
    tweets = [tweet for tweet, hit in zip(tweets, flagged(tweets), strict=True) if hit]
    checks = {
        "A name alone: flagged": flagged(NAMES.split()),
        "A made-up word or an OCR scrap alone: flagged": flagged(MADE_UP.split()),
        "An insult by emoji: flagged": flagged(EMOJI_INSULTS),
        "An insult with its words run together: flagged": flagged(JOINED_INSULTS),
        "Long harmless text: flagged": flagged(long),
        "The same with a toxic tweet at its end: flagged": flagged(
            [f"{text}. {tweet}" for text, tweet in zip(long, tweets, strict=False)]
        ),
    }
    rows: list[list[Cell]] = [[name, len(hits), share(hits)] for name, hits in checks.items()]
    Report(
        "Hard words (synthetic posts)",
        "Flagged is toxic or neutral. A language model wrote the first four lists, in the style of "
        f"some training posts. Long texts are {LONG_CHARACTERS:,} characters of SmSA's positive "
        "and neutral test posts. The tweet is one of Ibrohim's test split that is flagged by "
        "itself. Intervals are Wilson's, 95%.",
        ["Check", "Posts", "Share"],
        rows,
        study.provenance,
    ).save(study.out, "words")
