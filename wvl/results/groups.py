"""Flag, false-alarm and miss rates for each value of a column."""

import pandas as pd

from wvl.results.folder import Results
from wvl.results.intervals import Estimate, Floats, wilson
from wvl.results.metrics import classes_allowed
from wvl.results.reports import Cell, Report
from wvl.results.sheets import captioned
from wvl.results.verdicts import Rule

# Each rate, with the counts that it divides.
RATES = {
    "flag_rate": ("flagged", "posts"),
    "false_alarm_rate": ("false_alarms", "negatives"),
    "miss_rate": ("misses", "positives"),
    "error_rate": ("errors", "labelled"),
}
_HEADINGS = {
    "flag_rate": "Flag rate",
    "false_alarm_rate": "False-alarm rate",
    "miss_rate": "Miss rate",
}


def by_group(rule: Rule, table: pd.DataFrame, values: pd.Series) -> pd.DataFrame:
    """A row for each value, largest group first. `values` is indexed as `table` is.

    A post is flagged when it is given the worst class. Each rate has Wilson's interval in
    `<rate>_low` and `<rate>_high`, and is NaN where it has nothing to divide by.
    """
    table = table[table.error == ""]
    _, predicted = rule.predict(table)
    possible = classes_allowed(table.label, rule.task)
    flagged = predicted == 0
    positive = possible[:, 0] & (possible.sum(1) == 1)
    negative = ~possible[:, 0] & possible.any(1)
    labelled = possible.any(1) & ~possible.all(1)
    events = {
        "posts": True,
        "flagged": flagged,
        "negatives": negative,
        "false_alarms": flagged & negative,
        "positives": positive,
        "misses": ~flagged & positive,
        "labelled": labelled,
        "errors": labelled & ~possible[range(len(table)), predicted],
    }
    counts = pd.DataFrame(events, table.index).groupby(values.loc[table.index]).sum()
    rates: dict[str, pd.Series] = {}
    bounds: dict[str, Floats] = {}
    for rate, (hits, total) in RATES.items():
        rates[rate] = counts[hits] / counts[total]
        low, high = wilson(counts[hits].to_numpy(), counts[total].to_numpy())
        bounds |= {f"{rate}_low": low, f"{rate}_high": high}
    groups = pd.concat([counts[["posts"]].assign(**rates, **bounds), counts.iloc[:, 1:]], axis=1)
    return groups.sort_values("posts", ascending=False, kind="stable")


def group_report(results: Results, rule: Rule, groups: pd.DataFrame) -> Report:
    """What `by_group` returned, in its order."""
    rows: list[list[Cell]] = []
    for value, group in groups.iterrows():
        rates = [_estimate(group, rate) for rate in _HEADINGS]
        rows.append([str(value) or "(empty)", int(group.posts), *rates])
    worst = rule.names[0]
    note = (
        f"The flag rate is the share called “{worst}”. False alarms are a share of the posts that "
        f"are not “{worst}”, and misses of those that are. Intervals are Wilson's, 95%."
    )
    column = str(groups.index.name or "group")
    columns = [column, "Posts", *_HEADINGS.values()]
    report = Report(f"By {column}", note, columns, rows)
    return captioned(report, results, rule, int(groups.posts.sum()))


def _estimate(group: pd.Series, rate: str) -> Estimate:
    if pd.isna(group[rate]):
        return Estimate(None)
    return Estimate(*(float(group[name]) for name in (rate, f"{rate}_low", f"{rate}_high")))
