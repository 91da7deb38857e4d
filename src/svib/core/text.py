"""Tables that read as well in a terminal as in Markdown."""

from wcwidth import ljust, width


def text_table(rows: list[list[str]]) -> str:
    widths = [max(map(width, column)) for column in zip(*rows, strict=True)]
    ruled = [rows[0], ["-" * size for size in widths], *rows[1:]]
    return "\n".join("| " + " | ".join(map(ljust, row, widths)) + " |" for row in ruled)
