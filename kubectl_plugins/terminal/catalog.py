"""Packages and catalogs for people."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from kubectl_plugins.actions.runtime.wait_loop import Outcome
from kubectl_plugins.model.catalog import Catalog, Package, SearchResult
from kubectl_plugins.model.finding import State
from kubectl_plugins.model.wording import listed
from kubectl_plugins.support.errors import Error
from kubectl_plugins.support.yaml_writing import to_yaml
from kubectl_plugins.terminal import narration
from kubectl_plugins.terminal.output import DOCUMENT_FORMATS, as_list, print_document, print_lines, table
from kubectl_plugins.terminal.reports import as_under_way, paragraphs, print_report
from kubectl_plugins.terminal.text import visible, visible_lines

_WIDEST_FACT = 100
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
        [package.name, package.version, package.default_channel, package.catalog, _installed(package)]
        + ([package.engine, _summary(package)[:_SUMMARY_LENGTH]] if wide else [])
        for package in packages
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
    blocks = [[line for heading, value in pairs.items() for line in _fact(heading.ljust(width + 2), visible(value))]]
    for key, rows in tables.items():
        lines = table(
            [_heading(column).upper() for column in rows[0]],
            ([_cell(row.get(column)) for column in rows[0]] for row in rows),
        )
        blocks.append([f"{_heading(key)}:", *(f"  {line}" for line in lines)])
    return paragraphs([*blocks, ["To install it:", *visible_lines(package.install_command, "  ")]])


def _fact(heading: str, value: str) -> list[str]:
    lines = textwrap.wrap(value, _WIDEST_FACT, break_long_words=False, break_on_hyphens=False)
    return [(" " * len(heading) if index else heading) + line for index, line in enumerate(lines)]


def _heading(camel_case: str) -> str:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", camel_case)
    return words[0].upper() + words[1:]


def _cell(value: object) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(str, value))
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    return " ".join(str(value).split())


def catalog_table(catalogs: Sequence[Catalog], *, no_headers: bool) -> list[str]:
    rows = (
        [catalog.namespace, catalog.name, catalog.engine, catalog.source, catalog.state, _cause(catalog)]
        for catalog in sorted(catalogs, key=lambda catalog: (catalog.engine, catalog.namespace, catalog.name))
    )
    return table(["NAMESPACE", "NAME", "ENGINE", "SOURCE", "STATE", "CAUSE"], rows, no_headers=no_headers)


def _cause(catalog: Catalog) -> str:
    finding = catalog.finding
    return (
        " ".join(f"{finding.message}{f' ({finding.evidence})' if finding.evidence else ''}".split()) if finding else ""
    )


def print_packages(found: SearchResult[Package], text: str, output: str | None, *, no_headers: bool) -> None:
    _print(found, output, lambda: package_table(found.items, wide=output == "wide", no_headers=no_headers))
    if not found.items:
        narration.note(f'No package matches "{text}".' if text else "No packages found.")


def print_package(found: SearchResult[Package], output: str | None, *, examples: bool) -> None:
    if not (examples or output):
        _print(found, None, lambda: paragraphs(map(package_lines, found.items)))
        return
    only, *others = found.items
    if others:
        raise Error(
            f"{only.name} is in {listed(package.catalog for package in found)}", fix="Choose one with --catalog."
        )
    if not examples:
        print_document(only.to_dict(), output or "yaml")
    elif not only.examples:
        raise Error(f"package {only.name} has no sample resources that can be read")
    elif output == "json":
        print_document(as_list(only.examples), output)
    else:
        print_lines(f"---\n{to_yaml(example)}".removesuffix("\n") for example in only.examples)


def print_catalogs(found: SearchResult[Catalog], output: str | None, *, no_headers: bool) -> None:
    _print(found, output, lambda: catalog_table(found.items, no_headers=no_headers))
    if not found.items:
        narration.note("No catalogs found.")


def print_added(outcome: Outcome, resume_command: str, output: str | None) -> None:
    report = outcome.report
    print_report(as_under_way(report) if outcome.under_way and not output else report, output)
    if report.state is not State.READY:
        narration.note("The catalog stays. To wait until it serves:")
        narration.note(f"  {resume_command}")


def _print(
    found: SearchResult[Package] | SearchResult[Catalog], output: str | None, lines: Callable[[], list[str]]
) -> None:
    if output in DOCUMENT_FORMATS:
        print_document(
            as_list(item.to_dict() for item in found.items) | {"notSearched": list(found.unsearched)}, output
        )
    elif found.items:
        print_lines((visible(item.name) for item in found.items) if output == "name" else lines())
    for sentence in found.unsearched:
        narration.note(f"Not searched: {sentence}")
