"""Helpers for the tests of reading and writing files."""


def write_file(directory, content, name="mine.csv", encoding="utf-8"):
    path = directory / name
    path.write_bytes(content.encode(encoding))
    return path


def get_targets(usages):
    """Return each row's target, with " | " between its pieces."""
    rows = zip(usages.text, usages.spans, strict=True)
    return [" | ".join(text[start:end] for start, end in spans) for text, spans in rows]
