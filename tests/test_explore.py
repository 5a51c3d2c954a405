"""The explorer's logic and its pages, with no browser and no model."""

import re
import shutil
import time
from dataclasses import replace
from html import unescape
from io import BytesIO

import numpy as np
import pandas as pd
import pytest
from made import MANIFEST, card, result_folder
from PIL import Image
from scipy.stats import fisher_exact
from sklearn.metrics import confusion_matrix

import wvl
from wvl import InputError
from wvl.corpus.drawing import drawn_picture
from wvl.evaluation.training_posts import TRAINING_POSTS, write_training_posts
from wvl.explore import failures, samples
from wvl.explore.actions import ACTIONS, Form
from wvl.explore.atlas import clusters_of, map_of
from wvl.explore.downloads import csv_file
from wvl.explore.jobs import Job, Plan
from wvl.explore.library import Library
from wvl.explore.media import as_scored
from wvl.explore.notes import tag_counts
from wvl.explore.query import Query
from wvl.explore.selection import Selection
from wvl.explore.workspace import Workspace
from wvl.figures.posts import mask_handles, posts_figure
from wvl.model.config import checkpoint_digest
from wvl.results.reports import Report
from wvl.results.runs import ModelSource
from wvl.views.explorer import TABS, draw

T, N, C = "toxic", "neutral", "non-toxic"


def page(library, link):
    return draw(Workspace(library), link).html


def finished_page(library, link):
    """Once the work in the background is done."""
    while "data-running" in page(library, link):
        time.sleep(0.05)
    return page(library, link)


def ids(library, **filters):
    selection = Selection(library, Query(**filters))
    return list(selection.answers.link_id[selection.found])


def act(library, action, link="", **fields):
    query = Selection(library, Query.parse(link)).query
    if "post" in fields:
        fields["fingerprint"] = Selection(library, query).post(fields["post"]).fingerprint.iloc[0]
    return ACTIONS[action](library, query, Form(**fields))


def counted_links(html):
    return [
        (unescape(a), int(n)) for a, n in re.findall(r'href="([^"]+)" data-count="(\d+)"', html)
    ]


@pytest.fixture
def varied(tmp_path):
    """Sixty posts on two subjects, from three sites, with two raters who sometimes disagree."""
    rng = np.random.default_rng(0)
    labels = rng.choice([T, C], 60)
    subjects = [["kucing", "ikan", "susu", "bulu"], ["bola", "gol", "wasit", "liga"]]
    texts = [" ".join(rng.choice(subjects[n % 2], 3)) + f" no{n}" for n in range(60)]
    columns = {"site": rng.choice(["x", "a=b", ""], 60), "one": labels, "two": [T] * 60}
    said, sure = rng.choice([T, C], 60), rng.uniform(0.6, 1, 60)
    return Library([result_folder(tmp_path / "run", labels, said, sure, text=texts, **columns)])


def test_a_link_holds_the_whole_query():
    query = Query("failures", slice="a=b&c", search="é ?", ticked=("x", "y"), threshold=0, seed=0)
    assert Query.parse(query.link()) == query
    with pytest.raises(InputError, match="Threshold"):
        Query.parse("?threshold=7")


def test_filters_and_order(tmp_path):
    texts = ["Satu (a)", "dua", "tiga", "empat (A)"]
    result_folder(tmp_path, [T, T, C, C], [C, T, T, N], [0.6, 0.9, 0.99, 0.7], text=texts)
    library = Library([tmp_path])
    assert ids(library) == ["p2", "p0"]
    assert ids(library, task="three classes") == ["p2", "p3", "p0"]
    assert ids(library, show="misses") == ["p0"]
    assert ids(library, show="all", true=T) == ["p0", "p1"]
    assert ids(library, show="all", search="(a") == ["p0", "p3"]
    assert ids(library, show="all", pattern="^(DUA|tiga)$") == ["p2", "p1"]
    assert ids(library, least=0.65, most=0.9) == ["p0"]
    assert ids(library, gate="image") == ids(library, modalities="video") == []
    assert ids(library, kind="confident error") == ["p2"]
    assert ids(library, threshold=0.18) == ["p2"]
    assert "pattern could not be read" in page(library, "?view=failures&pattern=(")


def test_search_finds_any_phrase_that_the_list_shows(tmp_path):
    result_folder(tmp_path, [T], [C], text=["İki  baris\nkedua\u00a0ΟΔΟΣ"])
    predictions = pd.read_csv(tmp_path / "predictions.csv").assign(image_text="TERCETAK di sini")
    predictions.to_csv(tmp_path / "predictions.csv", index=False)
    library = Library([tmp_path])
    shown = unescape(re.search('class="excerpt">(.*?)<', page(library, "?view=failures"))[1])
    assert shown == "İki baris kedua ΟΔΟΣ / TERCETAK di sini"
    for start in range(0, len(shown) - 9, 4):
        assert ids(library, search=shown[start : start + 10]) == ["p0"]


def test_weak_slices_tell_false_alarms_from_misses_and_skip_function_words(tmp_path):
    rng = np.random.default_rng(0)
    texts = [" ".join(f"kata{n}" for n in rng.integers(0, 80, 8)) for _ in range(1200)]
    wrong = rng.random(1200) < 0.1
    wrong[:30] = rng.random(30) < 0.7
    texts[:30] = [f"{text} yang sarkas" for text in texts[:30]]
    labels = np.repeat([T, C], 600)
    said = np.where(wrong, np.repeat([C, T], 600), labels)
    selection = Selection(Library([result_folder(tmp_path, labels, said, text=texts)]), Query())
    weakest = failures.weakest_slices(selection.posts, selection.verdicts)
    first, *rest = weakest["misses"].slices
    table = [[part.sum(), (~part).sum()] for part in (wrong[:30], wrong[30:600])]
    expected = fisher_exact(table, alternative="greater").pvalue * weakest["misses"].tried
    assert (first.name, first.posts, first.p) == ("word=sarkas", 30, pytest.approx(expected))
    assert min(other.p for other in rest + weakest["false alarms"].slices) > 0.05


def test_two_runs_are_compared_on_the_posts_that_they_share(tmp_path):
    library = Library(
        [
            result_folder(tmp_path / "a", [T] * 4, [T, T, C, C]),
            result_folder(tmp_path / "b", [T] * 3, [T, C, T]),
            result_folder(tmp_path / "c", [T] * 3, [T, C, T], text=["x", "y", "z"]),
        ]
    )
    assert ids(library, against="my-b", show="fixes") == ["p1"]
    assert ids(library, against="my-b", show="breaks") == ["p2"]
    assert "fixes 1 and breaks 1" in page(library, "?view=compare&run=my-a&against=my-b")
    unrelated = page(library, "?view=compare&run=my-a&against=my-c")
    assert 'role="alert"' in unrelated
    assert "McNemar" not in unrelated


def test_a_comparison_in_a_slice_and_one_whose_figures_follow(tmp_path, monkeypatch):
    monkeypatch.setattr("wvl.views.tabs.measuring.LARGE_COMPARISON", 0)
    posts = {"text": ["aa", "bb", "cc", "dd"], "site": ["x", "x", "y", "y"]}
    backwards = {name: values[::-1] for name, values in posts.items()}
    library = Library(
        [
            result_folder(tmp_path / "a", [T] * 4, [T, C, T, C], **posts),
            result_folder(tmp_path / "b", [T] * 4, [C] * 4, **backwards),
        ]
    )
    assert ids(library, against="my-b", show="fixes", slice="site=y") == ["p2"]
    link = "?view=compare&run=my-a&against=my-b&slice=site=y"
    assert re.findall('class="excerpt">(.*?)<', page(library, link)) == ["cc"]
    assert "Macro-F1" in finished_page(library, link)


def test_the_sample_to_code_is_seeded_and_stratified(tmp_path):
    result_folder(tmp_path, [T] * 60 + [C] * 40, [C] * 60 + [T] * 20 + [C] * 20)
    judged = Selection(Library([tmp_path]), Query()).verdicts.table
    sample, again, other = (samples.draw(judged[judged.wrong], 20, seed) for seed in (1, 1, 2))
    assert sample.true.value_counts().to_dict() == {T: 15, C: 5}
    assert list(sample.id) == list(again.id) != list(other.id)


def test_a_sample_is_stored_with_its_tags(varied):
    def shown(link):
        return re.findall(r'data-post="(\w+)"', page(varied, link))

    coded = shown("?view=coding&size=5&seed=7")
    act(varied, "edit", "?view=coding&size=5&seed=7", post=coded[0], field="tags", value="irony")
    assert shown("?view=coding&seed=8") != coded
    assert shown("?view=coding") == coded
    assert "1 of the 5 sampled failures are tagged" in page(varied, "?view=coding")
    assert ids(varied, tag="irony") == ids(varied, search="Iron") == coded[:1]


def test_the_nearest_training_posts_are_shown_to_the_owner_alone(tmp_path, tiny_checkpoint):
    checkpoint = shutil.copytree(tiny_checkpoint, tmp_path / "mine")
    trained = {"id": ["t1", "t2"], "text": ["kucing oren", "mobil baru"], "label": [N, C]}
    write_training_posts(checkpoint / TRAINING_POSTS, pd.DataFrame(trained))
    provenance = replace(MANIFEST.provenance, checkpoint_sha256=checkpoint_digest(checkpoint))
    manifest = replace(MANIFEST, provenance=provenance, model=ModelSource(name=str(checkpoint)))
    library = Library([result_folder(tmp_path / "run", [T], [C], 0.8, manifest, text=["kucing"])])
    link = "?view=failures&training=1"
    assert "kucing oren" in finished_page(library, link)
    assert "mobil baru" not in finished_page(library, link)
    assert "kucing oren" not in draw(Workspace(library, shared=True), link).html


def test_the_most_similar_post_shares_rare_words(tmp_path):
    texts = ["ini kucing oren", "ini mobil baru", "kucing oren tidur", "lain sekali"]
    library = Library([result_folder(tmp_path, [T] * 4, [T] * 4, text=texts)])
    assert Selection(library, Query()).posts.similar(0) == [2, 1]


def test_edits_from_two_windows_merge_and_survive_a_write_that_was_cut_short(varied):
    def edit(field, value, *seen):
        act(varied, "edit", post="p0", field=field, value=value, seen=list(seen))
        note = Selection(varied, Query()).notes[0]
        return note.tags, note.text

    edit("note", "first", "")
    journal = varied.run("").notes
    journal.write_bytes(journal.read_bytes() + b'\n{"post": "p0", "ta')
    assert edit("tags", " Sarcasm,slang , sarcasm", "") == (("sarcasm", "slang"), "first")
    assert edit("tags", "irony", "")[0] == ("sarcasm", "slang", "irony")
    assert edit("tags", "slang", "sarcasm, slang")[0] == ("irony", "slang")
    assert edit("note", "other window", "")[1] == "first\nother window"
    for _ in range(2):  # its answer was lost, so it is sent again
        assert edit("note", "other window, more", "other window")[1] == "first\nother window, more"
    counts = tag_counts(Selection(varied, Query()).notes, [0, 1])
    assert [row[:3] for row in counts.rows] == [["irony", 1, 1], ["slang", 1, 1]]


def test_all_filtered_posts_are_tagged_and_exported_at_once(varied):
    link, found = "?view=failures&run=my-run&search=kucing", ids(varied, search="kucing")
    act(varied, "edit", post=found[0], field="note", value="=1+1")
    act(varied, "tag-all", link, name="Pets")
    assert ids(varied, show="all", tag="pets") == found
    table = pd.read_csv(BytesIO(csv_file(Workspace(varied), Query.parse(link), "posts")))
    assert (list(table.id), set(table.tags), table.note[0]) == (found, {"pets"}, "'=1+1")
    act(varied, "untag-all", link, name="pets")
    assert ids(varied, show="all", tag="pets") == []


def test_a_named_slice_feeds_the_metrics(varied):
    address = act(varied, "save-slice", "?column=one&differs=two", name="disputed").address
    address = act(varied, "save-slice", address + "&pattern=bola|gol", name="on sport").address
    table = varied.run("").table
    table = table[(table.one != table.two) & table.text.str.contains("bola|gol")]
    html = page(varied, Query.parse(address).link(view="matrix"))
    expected = confusion_matrix(table.label, table.predicted, labels=[T, C])
    assert [count for _, count in counted_links(html)] == list(expected.ravel())
    assert "on sport" in page(varied, "?view=groups&by=my+slice")
    with pytest.raises(InputError, match="already"):
        act(varied, "save-slice", "?search=a", name="disputed")


@pytest.mark.parametrize(
    "link",
    [
        "?view=matrix&run=held-out",
        "?view=matrix&run=examples&task=flagged+or+clean&threshold=0.3&slice=language%3Did",
        "?view=matrix&search=left+over+from+another+tab",
        "?view=groups&by=site&threshold=0.2",
    ],
)
def test_every_count_leads_to_that_many_posts(varied, link):
    cells = counted_links(page(varied, link))
    assert len(cells) >= 4
    for target, count in cells:
        assert len(Selection(varied, Query.parse(target)).found) == count


def test_a_lasso_and_a_cluster_lead_to_their_posts(varied):
    selection = Selection(varied, Query())
    places = map_of(selection.posts).result()
    clusters = clusters_of(selection.posts, selection.rule).result()
    middle = places.x.median()
    area = f"-999,-999,{middle},-999,{middle},999,-999,999"
    assert set(ids(varied, show="all", area=area)) == {
        f"p{n}" for n in places.index[places.x < middle]
    }
    assert 'data-found="30"' in page(varied, f"?view=map&area={area}")
    sizes = [len(ids(varied, cluster=str(number))) for number in clusters.table.index]
    assert sizes == list(clusters.table.posts)
    assert sum(sizes) == len(ids(varied))


def test_the_word_table_finds_a_planted_word_and_leads_to_its_errors(tmp_path):
    texts = [f"kata{n % 7} {'pisang' if n % 5 == 0 else 'mangga'}" for n in range(100)]
    said = [T if "pisang" in text else C for text in texts]
    library = Library([result_folder(tmp_path, [C] * 100, said, text=texts)])
    link, word = re.search(
        r'<td class=""><a href="([^"]+)">(\w+)', page(library, "?view=drivers")
    ).groups()
    assert word == "pisang"
    assert 'data-found="20"' in page(library, unescape(link))


def test_every_link_in_the_shipped_tables_opens(monkeypatch):
    monkeypatch.setattr("wvl.results.intervals.RESAMPLES", 10)
    library = Library()
    ablations = [key for key, report in library.reports.items() if report.kind == "ablation"]
    tabs = ["?view=tables", *(f"?view=ablations&table={key}" for key in ablations)]
    html = "".join(page(library, tab) for tab in tabs)
    links = {unescape(link) for link in re.findall(r'<a href="(\?[^"]+)">', html)}
    assert len(links) > 100
    for link in sorted(links):
        assert re.search("data-count|data-found", page(library, link)), link


def test_a_stored_reliance_table_shows_with_its_run_and_leads_to_the_flips(tmp_path):
    result_folder(tmp_path / "run", [T] * 3, [T] * 3)
    result_folder(tmp_path / "reliance" / "variants" / "no-text", [T] * 3, [T, C, C])
    links = [{}, {"run": "no-text", "against": "../../run"}]
    report = Report("Reliance", "", ["Posts"], [["As they are"], ["No text"]], links=links)
    report.save(tmp_path / "reliance" / "variants", "reliance")
    library = Library(study=tmp_path)
    link = re.search(r'href="([^"]+)">No text', page(library, "?view=probes&run=run"))[1]
    assert 'data-found="2"' in page(library, unescape(link))
    assert "No text" not in page(library, "?view=probes&run=reliance/variants/no-text")


def test_a_probes_flipped_posts_stand_side_by_side(tmp_path):
    run = wvl.evaluate(
        pd.DataFrame({"text": ["pisang enak", "mangga enak"], "label": C}),
        tmp_path / "run",
        lambda texts: [float("pisang" in text) for text in texts],
    )
    run.probe(replace={"pisang": "jeruk"}, out=tmp_path / "probe")
    library = Library([tmp_path / "run", tmp_path / "probe"])
    html = page(library, "?view=compare&run=my-probe&against=my-run")
    assert re.findall('class="excerpt">(.*?)<', html) == ["pisang enak", "jeruk enak"]


def test_a_damaged_upload_is_named_and_hides_no_other(tmp_path):
    folders = [result_folder(tmp_path / name, [T], [T]) for name in ("a", "b", "c")]
    (tmp_path / "a" / "run.json").write_text("{")
    (tmp_path / "b" / "predictions.csv").write_text("id\np0\n")
    html = page(Library().of_visitor(folders, None), "?view=data")
    assert html.count("cannot be opened") == 2
    assert 'data-id="upload-c"' in html


def test_offline_the_tabs_open_on_synthetic_posts_and_say_so():
    library = Library()
    opening = draw(Workspace(library), "?view=matrix")
    assert opening.address == "?view=matrix&run=examples"
    assert "Synthetic posts." in opening.html
    html = page(library, "?view=failures&run=held-out&source=ibrohim2019")
    assert "could not be downloaded" in html
    assert "Synthetic" not in html


def test_a_probe_of_synthetic_posts_is_marked_too(tmp_path):
    job = Job.create(
        result_folder(tmp_path / "a", [T], [T]), Plan("probe", "", {}, "?run=examples")
    )
    library = Library().of_visitor([job.folder], None)
    assert "Synthetic posts." in draw(Workspace(library, jobs=[job]), "?view=matrix").html
    assert "Synthetic posts." not in page(library, "?view=matrix")


def test_with_the_public_data_they_open_on_real_posts_with_their_pictures(public_data):
    library = Library()
    library.public.folder = public_data
    assert "run=held-out&source=ibrohim2019" in draw(Workspace(library), "?view=matrix").address
    selection = Selection(library, Query(run="held-out", source="harmeme"))
    listed = as_scored(selection, selection.answers.link_id.iloc[0])
    assert (listed.post.image.is_file(), listed.differences) == (True, ())


def test_a_composed_post_shows_its_drawn_picture_or_why_its_photo_is_missing(tmp_path):
    parts = ["image=drawn-test-0", "image=coco-1"]
    public = replace(MANIFEST, public=True)
    result_folder(tmp_path, [T] * 2, [C] * 2, manifest=public, source="pairs", parts=parts)
    library = Library([tmp_path])
    listed = as_scored(Selection(library, Query()), "p0")
    assert Image.open(listed.post.image).tobytes() == drawn_picture("drawn-test-0").tobytes()
    assert "kind=picture" in page(library, "?view=failures&post=p0")
    assert "coco-1 is not on this machine" in page(library, "?view=failures&post=p1")


def test_a_listed_post_says_how_it_differs_from_what_was_scored(tmp_path):
    card("satu").save(picture := tmp_path / "a.png")
    library = Library([result_folder(tmp_path / "run", [T], [T], image=[str(picture)])])

    def differences(selection, post):
        return " ".join(as_scored(selection, post).differences)

    selection = Selection(library, Query())
    assert differences(selection, "p0") == ""
    card("dua").save(picture)
    assert "has changed since" in differences(selection, "p0")
    picture.unlink()
    assert "scored with a picture, which is missing" in differences(selection, "p0")
    memes = Selection(library, Query(run="held-out", source="harmeme"), download=True)
    assert "could not be downloaded" in differences(memes, memes.answers.link_id.iloc[0])


@pytest.mark.parametrize(
    ("file", "old", "new", "named"),
    [
        ("predictions.csv", "p_toxic", "p", "predictions.csv: p_toxic"),
        ("predictions.csv", "0.8", "high", "predictions.csv: p_toxic: 'high'"),
        ("predictions.csv", "p0,toxic", "p0,rude", "predictions.csv: predicted"),
        ("posts.csv", "p0,p0", "zz,p0", "posts.csv: id"),
        ("run.json", '"title"', '"name"', "run.json: title"),
        ("run.json", '"format_version": 2', '"format_version": 3', "run.json: format_version"),
    ],
)
def test_a_malformed_folder_names_the_file_and_the_field(tmp_path, file, old, new, named):
    path = result_folder(tmp_path, [T], [T]) / file
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=named):
        Library([tmp_path])


def test_users_text_stays_text_in_every_tab(tmp_path):
    markup = "\"'><img src=x onerror=alert(1)> {{7*7}} $x$"
    columns = {"text": [f"{markup} {n}" for n in range(24)], markup: [markup] * 12 + ["b"] * 12}
    library = Library([result_folder(tmp_path / "run", [T] * 12 + [C] * 12, [C] * 24, **columns)])
    act(library, "tag-all", name=markup)
    act(library, "send", post="p0")
    map_of(Selection(library, Query()).posts).result()
    query = Query(against="my-run", ticked=("p0",), drawn=True, search=markup, runs=("my-run",))
    pages = {view: page(library, query.link(view=view)) for view in TABS}
    assert [view for view in TABS if "<img src=x" in pages[view]] == []
    assert all("{{7*7}}" in pages[view] for view in ("groups", "failures", "coding", "review"))


def test_every_tab_has_a_real_empty_state(tmp_path):
    unlabelled, right = (tmp_path / "a", tmp_path / "b")
    library = Library([result_folder(unlabelled, [""], [T]), result_folder(right, [T], [T])])
    for run in ("my-a", "my-b"):
        assert [v for v in TABS if "Start again" in page(library, f"?view={v}&run={run}")] == []
    assert "No post here has a label" in page(library, "?view=matrix&run=my-a")
    assert "No post passes" in page(library, "?view=failures&run=my-b")
    assert 'data-found="1"' in page(library, "?view=failures&run=my-a")
    assert "right on every one" in page(library, "?view=coding&run=my-b")
    assert "There is no run named" in page(library, "?view=matrix&run=gone")


def test_the_posts_figure_masks_handles_and_drops_empty_columns(varied):
    assert mask_handles("hai @budi.s dan senja.receh_4z ya") == "hai @user dan @user ya"
    svg = posts_figure(Selection(varied, Query()).answers.head(2))
    assert [title for title in ("Text", "Image", "Video", "Label") if f">{title}<" in svg] == [
        "Text",
        "Label",
    ]
