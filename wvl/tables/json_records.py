"""The posts of a JSON file, in each of the shapes that scrapers, data sets and pandas write."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from wvl.tables.cells import Unreadable
from wvl.tables.names import CONTENT, role_of
from wvl.tables.options import TableOptions

Item = dict[str, Any] | Unreadable


def of_lines(lines: Iterable[str]) -> Iterator[Item]:
    """JSON Lines. A broken line costs its own row."""
    for number, line in enumerate(lines, 1):
        try:
            item = json.loads(line.strip().removesuffix(",") or "{}")
        except ValueError:
            item = None
        yield _record(item, f"Line {number}")


def of_document(text: str, options: TableOptions) -> list[Item] | None:
    """None where the text is JSON Lines."""
    try:
        document = json.loads(text)
    except json.JSONDecodeError as error:
        if error.msg == "Extra data":
            return None
        raise ValueError(f"its JSON is broken in line {error.lineno}") from error
    items = _items_in(document, options) if isinstance(document, dict) else document
    if not isinstance(items, list):
        raise ValueError("its JSON is not one array of posts")
    return [_record(item, f"Item {number}") for number, item in enumerate(items, 1)]


def _items_in(document: dict[str, Any], options: TableOptions) -> list[Any] | None:
    if {"columns", "data"} <= document.keys() <= {"columns", "data", "index"}:
        return [dict(zip(document["columns"], row, strict=True)) for row in document["data"]]
    values = list(document.values())
    arrays = [value for value in values if isinstance(value, list)]
    of_objects = [array for array in arrays if any(isinstance(item, dict) for item in array)]
    content = [value for name, value in document.items() if role_of(name, options) in CONTENT]
    if len(of_objects) == 1 and "text" not in document:  # as in {"data": [...]}
        return of_objects[0]
    if all(isinstance(value, dict) for value in values):
        if content:
            return _rows_of(document)
        return [{"id": key} | record for key, record in document.items()]
    if len(arrays) == len(values) > 1 and content and len(set(map(len, arrays))) == 1:
        return _rows_of({name: dict(enumerate(column)) for name, column in document.items()})
    if any(isinstance(value, str) for value in content):  # a lone post
        return [document]
    return arrays[0] if len(arrays) == 1 else None


def _rows_of(columns: dict[str, dict[Any, Any]]) -> list[dict[str, Any]]:
    """Each column has its cells by row."""
    rows = dict.fromkeys(row for column in columns.values() for row in column)
    return [{name: column.get(row) for name, column in columns.items()} for row in rows]


def _record(item: Any, place: str) -> Item:
    if isinstance(item, str):
        return {"text": item}
    return item if isinstance(item, dict) else Unreadable(f"{place} is not a JSON object.")
