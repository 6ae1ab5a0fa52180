"""Packages and catalogs for people."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

from kubectl_plugins.plans.catalogs import Catalog, Package
from kubectl_plugins.plans.causes import listed
from kubectl_plugins.terminal.output import table
from kubectl_plugins.terminal.reports import paragraphs
from kubectl_plugins.terminal.text import visible, visible_lines

_SUMMARY_LENGTH = 80


def _installed(package: Package) -> str:
    return (
        "<unknown>"
        if package.installed_in is None
        else listed(sorted(package.installed_in), 3).replace(", ", ",") or "no"
    )


def _summary(package: Package) -> str:
    lines = (line.strip() for line in package.description.split("\n"))
    return next((line for line in lines if line and not line.startswith("#")), package.display_name)


def package_table(packages: Sequence[Package], *, wide: bool, no_headers: bool) -> list[str]:
    headers = ["NAME", "VERSION", "CHANNEL", "CATALOG", "INSTALLED", *(["ENGINE", "DESCRIPTION"] if wide else [])]
    rows = (
        [p.name, p.version, p.default_channel, p.catalog, _installed(p)]
        + ([p.engine, _summary(p)[:_SUMMARY_LENGTH]] if wide else [])
        for p in packages
    )
    return table(headers, rows, no_headers=no_headers)


def package_lines(package: Package) -> list[str]:
    facts: dict[str, Any] = {
        "name": package.name,
        "catalog": f"{package.catalog} ({package.engine})",
        "version": package.version,
        "defaultChannel": package.default_channel,
        "summary": _summary(package),
        "installed": _installed(package),
        **package.details,
    }
    tables = {key: rows for key, rows in facts.items() if rows and isinstance(rows[0], Mapping)}
    pairs = {f"{_heading(key)}:": _cell(value) for key, value in facts.items() if value and key not in tables}
    width = max(map(len, pairs))
    blocks = [[f"{heading.ljust(width)}  {visible(value)}" for heading, value in pairs.items()]]
    for key, rows in tables.items():
        lines = table(
            [_heading(column).upper() for column in rows[0]], ([_cell(row.get(c)) for c in rows[0]] for row in rows)
        )
        blocks.append([f"{_heading(key)}:", *(f"  {line}" for line in lines)])
    return paragraphs([*blocks, ["To install it:", *visible_lines(package.install_command, "  ")]])


def _heading(camel_case: str) -> str:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", camel_case)
    return words[0].upper() + words[1:]


def _cell(value: object) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(str, value))
    return "" if value is None else str(value).lower() if isinstance(value, bool) else " ".join(str(value).split())


def catalog_table(catalogs: Sequence[Catalog], *, no_headers: bool) -> list[str]:
    rows = (
        [each.namespace, each.name, each.engine, each.source, each.state, _cause(each)]
        for each in sorted(catalogs, key=lambda each: (each.engine, each.namespace, each.name))
    )
    return table(["NAMESPACE", "NAME", "ENGINE", "SOURCE", "STATE", "CAUSE"], rows, no_headers=no_headers)


def _cause(catalog: Catalog) -> str:
    finding = catalog.finding
    return (
        " ".join(f"{finding.message}{f' ({finding.evidence})' if finding.evidence else ''}".split()) if finding else ""
    )
