"""Predictions made elsewhere, in as little as one column of scores, brought to our columns."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from wvl.errors import InputError
from wvl.labels import LABELS, NON_TOXIC, PROBABILITY_COLUMNS, TOXIC, is_label, parse_label
from wvl.predictions import COLUMNS, INPUT_COLUMNS, plain_class
from wvl.tables.meanings import label_key
from wvl.tables.names import name_key

_ALIASES = {
    "predicted": ["prediction", "pred", "y_pred", "predicted_label", "prediksi"],
    "label": ["true", "y_true", "true_label", "gold"],
    "text": ["teks"],
}
_SCORES = ["p_toxic", "score", "skor", "probability", "prob", "proba", "toxicity", "y_score", "p"]
_YES, _NO = ["1", "true", "yes"], ["0", "false", "no"]  # whether the score's class is true


def as_predictions(
    cells: pd.DataFrame, name: str, meanings: Mapping[str, str], score_column: str | None = None
) -> tuple[pd.DataFrame, dict[str, str]]:
    """The cells under our column names and labels, and the file's own names for those labels.

    `meanings` maps the file's labels to ours, and `name` is the file's, for messages.
    """
    table = cells.rename(columns=_our_names(cells))
    known = dict.fromkeys(_YES, TOXIC) | dict.fromkeys(_NO, NON_TOXIC)
    known |= {label_key(theirs): ours for theirs, ours in meanings.items()}
    if "id" not in table:
        table["id"] = [str(row + 1) for row in range(len(table))]
    if "error" not in table:
        table["error"] = ""

    typed: dict[str, str] = {}
    for column in ("predicted", "label"):
        if column in table:
            found = {x: _meaning(x, known, name, column) for x in table[column].unique()}
            table[column] = table[column].map(found)
            typed |= found
    if score_column or not set(PROBABILITY_COLUMNS) <= set(table):
        table = _with_probabilities(table, name, known, score_column)
    if "predicted" in table:
        table["predicted"] = table.predicted.map(plain_class)
    else:
        best = table[PROBABILITY_COLUMNS].apply(_numbers).fillna(0).to_numpy().argmax(1)
        table["predicted"] = np.where(table.error == "", np.array(LABELS)[best], "")

    names: dict[str, list[str]] = {}
    for theirs, ours in typed.items():
        names.setdefault(ours, []).append(theirs)
    return table, own_names(names)


def own_names(typed: Mapping[str, list[str]]) -> dict[str, str]:
    """For each of our labels, what the user calls it, where that is something else.

    A translation of ours, such as `toksik`, is kept only in a table of two classes.
    """
    labels = {ours: names for ours, names in typed.items() if ours}
    same = label_key if len(labels) <= 2 else parse_label
    found = {}
    for ours, names in labels.items():
        distinct = list({label_key(name): name for name in reversed(names)}.values())[::-1]
        if any(same(name) != same(ours) for name in distinct):
            found[ours] = " / ".join(distinct)
    return found


def meanings_of(label_names: Mapping[str, str]) -> dict[str, str]:
    """The reverse of `own_names`."""
    return {name: ours for ours, names in label_names.items() for name in names.split(" / ")}


def _our_names(cells: pd.DataFrame) -> dict[str, str]:
    keys = {name_key(str(column)): str(column) for column in cells}
    found = {}
    for ours in dict.fromkeys([*COLUMNS, *INPUT_COLUMNS, "label"]):
        present = [keys[key] for key in (ours, *_ALIASES.get(ours, [])) if key in keys]
        if present and ours not in cells:
            found[present[0]] = ours
    return found


def _meaning(label: str, known: Mapping[str, str], name: str, column: str) -> str:
    ours = parse_label(known.get(label_key(label), label.strip()))
    if ours and not is_label(ours):
        raise InputError(
            f"{name}: {column}: {label[:30]!r} is not toxic, neutral or non-toxic. Say what each "
            "label means (YOURS=OURS), or match the file to a run that has it: see `wvl import`."
        )
    return ours


def _with_probabilities(
    table: pd.DataFrame, name: str, known: Mapping[str, str], asked: str | None
) -> pd.DataFrame:
    """From one score. A row without it is one that the model failed on."""
    column = asked or _score_column(table, name, known)
    if column not in table:
        raise InputError(f"{name} has no column named {column}.")
    scores, is_blank = _numbers(table[column]), table[column].str.strip() == ""
    bad = table[~scores.between(0, 1) & ~is_blank & (table.error == "")]
    if len(bad):
        raise InputError(
            f"{name}: {column}: {bad[column].iloc[0]!r} (id {bad.id.iloc[0]}) is not a number "
            "from 0 to 1."
        )
    if _class_named(column, known) == NON_TOXIC:
        scores = 1 - scores
    if "predicted" in table:
        _check_direction(scores, table.predicted.map(plain_class), name, column)
    errors = table.error.mask(is_blank & (table.error == ""), "The file has no score for it.")
    return table.drop(columns=column).assign(
        p_toxic=scores, p_neutral=0.0, p_non_toxic=1 - scores, error=errors
    )


def _score_column(table: pd.DataFrame, name: str, known: Mapping[str, str]) -> str:
    """The one that is named as a score or after the toxic class, or else the only one of shares."""
    if "p_toxic" in table:
        return "p_toxic"
    taken = [*COLUMNS, *INPUT_COLUMNS, "label"]
    others = [str(column) for column in table if column == "p_non_toxic" or column not in taken]
    shares = [column for column in others if _holds_shares(table[column])]
    for candidates in (
        [column for column in shares if _class_named(column, known) == TOXIC],
        [column for column in others if name_key(column) in _SCORES],
        shares,
    ):
        if len(candidates) == 1:
            return candidates[0]
    raise InputError(
        f"{name} needs one column with each post's probability of being toxic, from 0 to 1. Name "
        f"it `score`. Its columns: {', '.join(map(str, table.columns[:20]))}."
    )


def _class_named(column: str, known: Mapping[str, str]) -> str:
    """The class of `p_hate`, `prob_0` or `hate`, if `known` or we have that label."""
    prefix, _, rest = name_key(column).partition("_")
    label = rest if prefix in _SCORES and rest else column
    ours = parse_label(known.get(label_key(label), label))
    return plain_class(ours) if is_label(ours) else ""


def _check_direction(scores: pd.Series, predicted: pd.Series, name: str, column: str) -> None:
    """A score may be the confidence in the predicted label, or the other class's probability."""
    flagged, others = scores[predicted == TOXIC], scores[predicted == NON_TOXIC]
    is_confidence = scores.min() >= 0.5 and flagged.min() < others.max()
    if is_confidence or flagged.mean() < others.mean():
        raise InputError(
            f"{name}: {column} does not rise with the predictions of toxic. It must be the "
            "probability of toxic, not the confidence in whichever label was predicted."
        )


def _holds_shares(cells: "pd.Series[str]") -> bool:
    numbers = _numbers(cells[cells.str.strip() != ""])
    return bool(numbers.between(0, 1).all() and (numbers % 1 != 0).any())


def _numbers(cells: pd.Series) -> "pd.Series[float]":
    """A spreadsheet may write a decimal comma."""
    return pd.to_numeric(cells.astype(str).str.replace(",", "."), errors="coerce")
