import re
from html import unescape

import numpy as np
import pytest
from made import result_folder
from scipy.stats import fisher_exact

from wvl import InputError
from wvl.explore import failures
from wvl.explore.journal import append
from wvl.explore.library import Library
from wvl.explore.notes import Note, read_notes, tag_counts
from wvl.explore.query import Query
from wvl.figures.posts import mask_handles
from wvl.views.explorer import Explorer

T, N, C = "toxic", "neutral", "non-toxic"


def opened(*folders):
    library = Library(folders)
    return [library.posts(library.run(f"my-{folder.name}"))[0] for folder in folders]


def page(library, link):
    return Explorer(library, str).page(Query.parse(link))


def test_a_link_holds_the_whole_query():
    query = Query(
        view="failures", slice="a=b&c", search="é ?", figure=("x", "y"), threshold=0.3, rates=True
    )
    assert Query.parse(query.link()) == query
    with pytest.raises(InputError, match="Threshold"):
        Query.parse("?threshold=7")


def test_filters_and_order(tmp_path):
    texts = ["Satu (a)", "dua", "tiga", "empat (A)"]
    (posts,) = opened(
        result_folder(tmp_path, [T, T, C, C], [C, T, T, N], [0.6, 0.9, 0.99, 0.7], text=texts)
    )

    def ids(**filters):
        query = Query(**{"task": "three classes"} | filters)
        return list(
            failures.select(posts, posts.judge("", query.task or None, query.threshold), query).id
        )

    assert ids() == ["p2", "p3", "p0"]
    assert ids(show="all", true=T) == ["p0", "p1"]
    assert ids(predicted=N) == ["p3"]
    assert ids(search="(a") == ["p3", "p0"]
    assert ids(least=0.65, most=0.8) == ["p3"]
    assert ids(gate="image") == ids(modalities="video") == []
    assert ids(kind="likely label error") == ["p2"]
    assert ids(task="toxic or not", threshold=0.18) == ["p2"]


def test_a_planted_weak_slice_is_found_and_noise_is_not(tmp_path):
    rng = np.random.default_rng(0)
    texts = [" ".join(f"kata{n}" for n in rng.integers(0, 80, 8)) for _ in range(600)]
    wrong = rng.random(600) < 0.1
    wrong[:30] = rng.random(30) < 0.7
    texts[:30] = [f"{text} sarkas" for text in texts[:30]]
    (posts,) = opened(result_folder(tmp_path, [T] * 600, np.where(wrong, C, T), text=texts))
    (first, *rest), tried = failures.weakest_slices(posts, posts.judge())
    table = [[part.sum(), (~part).sum()] for part in (wrong[:30], wrong[30:])]
    assert (first.name, first.posts) == ("word=sarkas", 30)
    assert first.p == pytest.approx(fisher_exact(table, alternative="greater").pvalue * tried)
    assert min(other.p for other in rest) > 0.05


def test_fixes_and_breaks(tmp_path):
    one, other = opened(
        result_folder(tmp_path / "a", [T] * 4, [T, T, C, C]),
        result_folder(tmp_path / "b", [T] * 3, [T, C, T]),
    )
    found = failures.compare(one.judge(), other.judge())
    assert {name: list(one.table.id[hits]) for name, hits in found.items()} == {
        "shared": ["p0", "p1", "p2"],
        "fixes": ["p1"],
        "breaks": ["p2"],
    }


def test_the_sample_to_code_is_seeded_and_stratified(tmp_path):
    (posts,) = opened(result_folder(tmp_path, [T] * 60 + [C] * 40, [C] * 60 + [T] * 20 + [C] * 20))
    sample, again, other = (failures.sample_failures(posts.judge(), 20, seed) for seed in (1, 1, 2))
    assert sample.true.value_counts().to_dict() == {T: 15, "not toxic": 5}
    assert list(sample.id) == list(again.id) != list(other.id)


def test_the_most_similar_post_shares_rare_words(tmp_path):
    texts = ["ini kucing oren", "ini mobil baru", "kucing oren tidur", "lain sekali"]
    (posts,) = opened(result_folder(tmp_path, [T] * 4, [T] * 4, text=texts))
    assert posts.similar(0) == [2, 1]


def test_notes_survive_a_write_that_was_cut_short(tmp_path):
    path = tmp_path / "notes.jsonl"
    append(path, Note.typed("a", "old", ""))
    append(path, Note.typed("a", " Sarcasm,slang , sarcasm", "x\ny"))
    path.write_bytes(path.read_bytes() + b'\n{"post": "b", "ta')
    append(path, Note.typed("c", "slang", ""))
    notes = read_notes(path)
    assert notes == {"a": Note("a", ("sarcasm", "slang"), "x\ny"), "c": Note("c", ("slang",))}
    assert [row[:3] for row in tag_counts(notes, "abc").rows] == [
        ["slang", 2, 2],
        ["sarcasm", 1, 2],
    ]


@pytest.mark.parametrize(
    ("file", "old", "new", "named"),
    [
        ("predictions.csv", "p_toxic", "p", "predictions.csv: p_toxic"),
        ("predictions.csv", "0.8", "high", "predictions.csv: p_toxic: 'high'"),
        ("predictions.csv", "p0,toxic", "p0,rude", "predictions.csv: predicted"),
        ("posts.csv", "p0,p0", "zz,p0", "posts.csv: id"),
        ("run.json", '"title"', '"name"', "run.json: title"),
        ("run.json", '"format_version": 2', '"format_version": 9', "run.json: format_version"),
    ],
)
def test_a_malformed_folder_names_the_file_and_the_field(tmp_path, file, old, new, named):
    path = result_folder(tmp_path, [T], [T]) / file
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=named):
        Library([tmp_path])


def test_every_cell_of_a_matrix_leads_to_that_many_posts():
    library = Library()
    for link in [
        "?view=matrix&run=held-out",
        "?view=matrix&run=examples&task=flagged+or+clean&threshold=0.3&slice=language%3Did",
    ]:
        cells = re.findall(r'href="([^"]+)" data-count="(\d+)"', page(library, link))
        assert len(cells) >= 4
        for target, count in cells:
            assert f'data-found="{count}"' in page(library, unescape(target))


def test_every_link_in_the_shipped_tables_opens():
    library = Library()
    pages = [page(library, "?view=tables"), page(library, "?view=ablations")]
    links = {unescape(link) for html in pages for link in re.findall(r'<a href="(\?[^"]+)">', html)}
    assert len(links) > 30
    for link in sorted(links)[::4]:
        assert re.search("data-count|data-found", page(library, link)), link


def test_offline_the_failures_say_so_and_the_figures_still_show():
    html = page(Library(), "?view=failures&run=held-out&source=ibrohim2019")
    assert "could not be downloaded" in html
    assert "ibrohim2019-" in html


@pytest.mark.parametrize("view", ["matrix", "failures&figure=p0", "coding"])
def test_users_text_stays_text_on_every_page(tmp_path, view):
    markup = '"><img src=x onerror=alert(1)> {{7*7}} $x$'
    result_folder(
        tmp_path,
        [T] * 12 + [C] * 12,
        [C] * 24,
        text=[markup] * 24,
        **{markup: [markup] * 12 + ["b"] * 12},
    )
    html = page(Library([tmp_path]), f"?view={view}")
    assert "<img src=x" not in html
    assert "{{7*7}}" in html


def test_a_run_with_no_labels_or_no_errors_has_a_real_empty_state(tmp_path):
    library = Library(
        [result_folder(tmp_path / "a", [""], [T]), result_folder(tmp_path / "b", [T], [T])]
    )
    assert "No post here has a label" in page(library, "?view=matrix&run=my-a")
    assert "No post passes" in page(library, "?view=failures&run=my-b")
    assert 'data-found="1"' in page(library, "?view=failures&run=my-a")
    assert "right on every one" in page(library, "?view=coding&run=my-b")


def test_handles_are_masked():
    assert mask_handles("hai @budi.s dan senja.receh_4z ya") == "hai @user dan @user ya"


def test_a_folder_from_before_reviews_opens_whole(tmp_path):
    result_folder(tmp_path, ["toxic"], ["neutral"])
    provenance = '{"checkpoint_sha256": "a", "data_sha256": {}, "command": "wvl evaluate"}'
    (tmp_path / "run.json").write_text(
        f'{{"title": "old", "provenance": {provenance}, "format_version": 1}}'
    )
    (tmp_path / "signals.csv").write_text(
        "id,alone_text,alone_image,alone_video,brief,given\np0,,,,cue,\n"
    )
    (tmp_path / "notes.jsonl").write_text(
        '\n{"post":"p0","tags":["irony"],"text":"","format_version":1}'
    )
    page = Explorer(Library([tmp_path]), str).page(Query("failures", kind="brief cue"))
    assert 'value="irony"' in page
