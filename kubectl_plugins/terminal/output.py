"""Results, on stdout: lines, tables and documents."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from kubectl_plugins.support.yaml_writing import to_yaml
from kubectl_plugins.terminal.text import visible

DOCUMENT_FORMATS = ("json", "yaml")


def print_lines(lines: Iterable[str]) -> None:
    sys.stdout.write("".join(f"{line}\n" for line in lines))
    sys.stdout.flush()


def print_document(document: Any, output: str) -> None:
    print_lines([json.dumps(document, indent=2) if output == "json" else to_yaml(document).removesuffix("\n")])


def as_list(items: Iterable[Any]) -> dict[str, Any]:
    return {"apiVersion": "v1", "kind": "List", "items": list(items)}


def table(headers: Sequence[str], rows: Iterable[Sequence[object]], *, no_headers: bool = False) -> list[str]:
    """kubectl's look. An empty cell reads `<none>`, so that every row has every column."""
    body = [[visible("<none>" if cell in (None, "") else cell) for cell in row] for row in rows]
    cells = body if no_headers else [list(headers), *body]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["   ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
