"""`wvl predict`: from a table to a file of predictions."""

from contextlib import ExitStack
from pathlib import Path

from wvl.evaluation.scoring import Scorer
from wvl.predictions import with_inputs
from wvl.results.runs import WORK
from wvl.tables.spreadsheet import table_writer
from wvl.tables.table import Table


def predict(scorer: Scorer, records: Table, out: Path) -> int:
    """Returns how many rows failed."""
    work = out.with_name(f"{out.name}.{WORK}")
    failed = 0
    with ExitStack() as files:
        if scorer.processes.is_main_process:
            write = files.enter_context(table_writer(out))
        for posts, answers in scorer.batches(records, work):
            write(with_inputs(answers, posts))
            failed += int((answers.error != "").sum())
    scorer.forget(work)
    return failed
