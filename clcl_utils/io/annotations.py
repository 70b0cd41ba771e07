"""Texts with a list of labelled spans, as doccano, Prodigy and Label Studio export them."""

from typing import Any

import pandas as pd

from .cells import is_blank, parse_literal
from .tagged import Record

_ANNOTATION_COLUMNS = ("spans", "label", "labels", "entities", "annotations")


def flatten_label_studio_tasks(cells: pd.DataFrame) -> list[tuple[int, Record]] | None:
    """Return the tasks of Label Studio's full JSON export as flat records, or None for any other table."""
    if "annotations" not in cells or "data" not in cells or not isinstance(cells["data"].iloc[0], dict):
        return None
    records = []
    for number, task in zip(cells.index, cells.to_dict("records"), strict=True):
        annotations = []
        for submission in task["annotations"] or []:
            if submission.get("was_cancelled"):
                continue
            values = [result.get("value", {}) for result in submission.get("result", [])]
            choices = [choice for value in values for choice in value.get("choices", [])]
            annotations += [{"labels": choices} | value for value in values if "start" in value]
            if choices and not any("start" in value for value in values):
                records.append((number, {"id": task.get("id", "")} | task["data"] | {"label": choices}))
        if annotations or not records or records[-1][0] != number:
            records.append((number, {"id": task.get("id", "")} | task["data"] | {"annotations": annotations}))
    return records


def _is_annotation(item: Any) -> bool:
    if isinstance(item, dict):
        return any(key in item for key in ("start", "start_offset", "spans"))
    return isinstance(item, list | tuple) and len(item) == 3 and isinstance(item[2], str) and type(item[0]) is int


def _holds_annotations(cell: Any) -> bool:
    if isinstance(cell, str) and not any(character in cell for character in "\"'"):
        return False
    items = parse_literal(cell)
    return isinstance(items, list) and bool(items) and all(map(_is_annotation, items))


def _convert_annotation(annotation: Any, text: Any) -> Record:
    """Return the cells that one annotation contributes to its row."""
    if not isinstance(annotation, dict):
        annotation = dict(zip(("start", "end", "label"), annotation, strict=True))
    if "spans" in annotation:
        return dict(annotation)
    start = annotation.get("start", annotation.get("start_offset"))
    end = annotation.get("end", annotation.get("end_offset"))
    if isinstance(text, str) and isinstance(start, int) and isinstance(end, int) and 0 <= start < end:
        if annotation.get("text", text[start:end]) != text[start:end]:
            # A browser counts UTF-16 code units, of which an emoji has two.
            code_units = text.encode("utf-16-le")
            prefix = code_units[: 2 * start].decode("utf-16-le", "replace")
            if text.startswith(annotation["text"], len(prefix)):
                start = len(prefix)
                end = start + len(annotation["text"])
        selection = text[start:end]  # A selection with the mouse often includes a space.
        start += len(selection) - len(selection.lstrip())
        end -= len(selection) - len(selection.rstrip())
    label = annotation.get("label") or annotation.get("labels")
    return {"spans": [(start, end)], "label": label} if label else {"spans": [(start, end)]}


def expand_annotations(table: pd.DataFrame) -> tuple[pd.DataFrame, int]:
    """Give each annotated span its own row, with the columns `spans` and `label`.

    A span that Prodigy's `answer` rejects or ignores gets no label.

    Args:
        table: Cells with a `text` column. Without a column of annotation lists, it is returned unchanged.

    Returns:
        The expanded table, whose index repeats the row numbers, and the number of texts without an annotation.

    Raises:
        ValueError: Every list in `spans` is empty.
    """
    candidates = [name for name in _ANNOTATION_COLUMNS if name in table]
    column = next((name for name in candidates if any(map(_holds_annotations, table[name]))), None)
    if column is None:
        if "spans" in table and all(cell == [] for cell in table["spans"]):
            raise ValueError("no text has an annotated span.")
        return table, 0

    numbers = []
    rows = []
    unmarked_text_count = 0
    for number, record in zip(table.index, table.to_dict("records"), strict=True):
        cell = record.pop(column)
        if is_blank(cell) or parse_literal(cell) == []:
            unmarked_text_count += 1
            continue
        targets = [{"spans": cell}]  # A malformed cell is reported by the validation of `spans`.
        if _holds_annotations(cell):
            targets = [_convert_annotation(annotation, record["text"]) for annotation in parse_literal(cell)]
        for target in targets:
            row = record | target
            if row.get("accept") and not row.get("label"):
                row["label"] = row["accept"]
            if row.get("answer") in ("reject", "ignore"):
                row["label"] = ""
            numbers.append(number)
            rows.append(row)
    expanded = pd.DataFrame(rows, index=numbers, dtype=object)
    return expanded.where(expanded.notna(), ""), unmarked_text_count
