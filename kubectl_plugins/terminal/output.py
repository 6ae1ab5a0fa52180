"""Results, on stdout: lines, tables and documents."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from kubectl_plugins.support.masking import masked_object
from kubectl_plugins.support.yaml_writing import to_yaml
from kubectl_plugins.terminal.text import visible
from kubectl_plugins.terminal.ticker import giving_way

DOCUMENT_FORMATS = ("json", "yaml")


@giving_way()
def print_lines(lines: Iterable[str]) -> None:
    sys.stdout.write("".join(f"{line}\n" for line in lines))
    sys.stdout.flush()


def print_document(document: Any, output: str, *, show_secrets: bool = False) -> None:
    document = document if show_secrets else masked_object(document)
    print_lines([json.dumps(document, indent=2) if output == "json" else to_yaml(document).removesuffix("\n")])


def as_list(items: Iterable[Any]) -> dict[str, Any]:
    return {"apiVersion": "v1", "kind": "List", "items": list(items)}


def table(headers: Sequence[str], rows: Iterable[Sequence[object]], *, no_headers: bool = False) -> list[str]:
    """kubectl's look. An empty cell reads `<none>`, so that every row has every column."""
    from tabulate import simple_separated_format, tabulate

    body = [[visible("<none>" if cell in (None, "") else cell) for cell in row] for row in rows]
    # As a row like any other, since tabulate pads a column beyond the width of a real header.
    cells = body if no_headers else [list(headers), *body]
    text = tabulate(cells, tablefmt=simple_separated_format("   "), disable_numparse=True, preserve_whitespace=True)
    return text.split("\n") if text else []
