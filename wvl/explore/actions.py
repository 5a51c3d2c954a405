"""What a user can do to a run from the page. Each action names its address and its post."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import pandas as pd
from pydantic import BaseModel

from wvl.errors import InputError
from wvl.explore import samples
from wvl.explore.journal import append, check_typed, editing, merged_text
from wvl.explore.library import Library
from wvl.explore.notes import edit_tags, edit_text, parse_tags
from wvl.explore.query import Query
from wvl.explore.review.decisions import CAPTIONS, Reviews, Step
from wvl.explore.review.queue import reviewable
from wvl.explore.selection import Selection
from wvl.explore.slices import name_slice, remove_slice
from wvl.labels import LABELS


class Form(BaseModel, extra="allow"):
    """The fields that the page sends. Each action reads those that it needs."""

    post: str = ""  # its link id
    fingerprint: str = ""
    field: str = ""
    value: str = ""
    seen: list[str] = []  # the values that the field has shown since it was last saved
    label: str = ""
    name: str = ""
    target: str = ""  # a run's key or a job's name


@dataclass(frozen=True)
class Done:
    address: str = ""  # to show next, if it is another
    message: str = ""


def under_review(library: Library, query: Query) -> Selection:
    """A run has one queue, whatever its slice. A public run is opened one data set at a time."""
    chosen = Selection(library, query)
    if chosen.run.manifest.public or not chosen.query.source:
        return chosen
    return Selection(library, replace(chosen.query, source="", slice=""))


def edit(library: Library, query: Query, form: Form) -> Done:
    """A post's tags, note or caption. What another window added meanwhile stays."""
    selection = Selection(library, query)
    post = selection.post(form.post, form.fingerprint)
    if form.field == "tags":
        edit_tags(selection.run.notes, post, form.value, form.seen)
    elif form.field == "note":
        edit_text(selection.run.notes, post, form.value, form.seen)
    elif form.field in CAPTIONS:
        _edit_caption(selection, post, form)
    else:
        raise InputError(f"A post has no field {form.field}.")
    if query.view == "coding":
        samples.keep(selection.run.samples, samples.of_selection(selection))
    return Done()


def _edit_caption(selection: Selection, post: pd.DataFrame, form: Form) -> None:
    check_typed(form.value)
    with editing:
        written = Reviews.read(selection.run.reviews).captions(post, form.field)
        text = merged_text(written.get(post.index[0], ""), form.seen, form.value)
        append(selection.run.reviews, _step("caption", post, **{form.field: text}))


def tag_all(library: Library, query: Query, form: Form) -> Done:
    selection = Selection(library, query)
    if not parse_tags(form.name):
        raise InputError("Type a tag first.")
    edit_tags(selection.run.notes, selection.answers.loc[selection.found], form.name)
    return Done(message=f"Posts tagged: {len(selection.found):,}.")


def untag_all(library: Library, query: Query, form: Form) -> Done:
    selection, tags = Selection(library, query), set(parse_tags(form.name))
    tagged = [row for row, note in selection.notes.items() if tags & set(note.tags)]
    rows = selection.found.intersection(tagged)
    edit_tags(selection.run.notes, selection.answers.loc[rows], "", seen=[form.name])
    return Done(message=f"Posts that lost the tag: {len(rows):,}.")


def save_slice(library: Library, query: Query, form: Form) -> Done:
    selection = Selection(library, query)
    name = name_slice(selection.run.slices, form.name, selection.query)
    return Done(selection.query.unfiltered(slice=name, show=query.show).link())


def forget_slice(library: Library, query: Query, form: Form) -> Done:
    remove_slice(library.run(query.run).slices, query.slice)
    return Done(query.link(slice=""))


def send_to_review(library: Library, query: Query, form: Form) -> Done:
    selection = Selection(library, query)
    append(selection.run.reviews, _step("send", selection.post(form.post, form.fingerprint)))
    return Done(query.link(view="review", item=form.post))


def decide(library: Library, query: Query, form: Form) -> Done:
    """Store a label, and go on to the next post that has none."""
    selection = under_review(library, query)
    post = selection.post(form.post, form.fingerprint)
    if form.label not in LABELS:
        raise InputError("Choose a label.")
    append(selection.run.reviews, _step("decide", post, label=form.label, blind=query.blind))
    reviews, table = Reviews.read(selection.run.reviews), selection.posts.table
    queue, decided = reviewable(selection.posts, reviews), reviews.decided(table)
    later = queue[queue.index(post.index[0]) + 1 :] if post.index[0] in queue else []
    following = next((table.link_id[row] for row in later if row not in decided), "")
    return Done(query.link(item=following, post=""))


def undo(library: Library, query: Query, form: Form) -> Done:
    """Take back the decision on the post that the page named, and show that post."""
    selection = under_review(library, query)
    post = selection.post(form.target)
    decision = Reviews.read(selection.run.reviews).decided(post).get(post.index[0])
    if decision:
        append(selection.run.reviews, Step("undo", decision.post, fingerprint=decision.fingerprint))
    return Done(query.link(item=form.target))


def _step(action: str, post: pd.DataFrame, **fields: object) -> Step:
    named = {"post": post.id.iloc[0], "fingerprint": post.fingerprint.iloc[0]}
    return Step(**{"action": action, **named, **fields})


ACTIONS: dict[str, Callable[[Library, Query, Form], Done]] = {
    "edit": edit,
    "tag-all": tag_all,
    "untag-all": untag_all,
    "save-slice": save_slice,
    "forget-slice": forget_slice,
    "send": send_to_review,
    "decide": decide,
    "undo": undo,
}
