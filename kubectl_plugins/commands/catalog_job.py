"""op-catalog's search, show and list."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from kubectl_plugins.commands import options
from kubectl_plugins.engines import catalogs
from kubectl_plugins.errors import Error
from kubectl_plugins.files import to_yaml
from kubectl_plugins.plans.catalogs import Catalog, Found, Package
from kubectl_plugins.plans.causes import listed
from kubectl_plugins.terminal import narration
from kubectl_plugins.terminal.catalogs import catalog_table, package_lines, package_table
from kubectl_plugins.terminal.output import DOCUMENT_FORMATS, as_list, print_document, print_lines
from kubectl_plugins.terminal.reports import paragraphs
from kubectl_plugins.terminal.text import visible

T = TypeVar("T", Package, Catalog)


def run_search(text: str, *, all_namespaces: bool, engine: str | None, output: str | None, no_headers: bool) -> None:
    cluster = options.connected()
    found = catalogs.search(cluster, text, None if all_namespaces else cluster.namespace, engine)
    _print(found, output, lambda: package_table(found.items, wide=output == "wide", no_headers=no_headers))
    if not found.items:
        narration.note(f'No package matches "{text}".' if text else "No packages found.")


def run_show(*, package: str, catalog: str | None, examples: bool, engine: str | None, output: str | None) -> None:
    cluster = options.connected()
    found = catalogs.show(cluster, package, cluster.namespace, catalog, engine)
    if not (examples or output):
        _print(found, None, lambda: paragraphs(map(package_lines, found.items)))
        return
    if len(found.items) > 1:
        raise Error(f"{package} is in {listed(each.catalog for each in found.items)}", fix="Choose one with --catalog.")
    (only,) = found.items
    if not examples:
        print_document(only.to_dict(), output or "yaml")
    elif not only.examples:
        raise Error(f"package {package} has no sample resources that can be read")
    elif output == "json":
        print_document(as_list(only.examples), output)
    else:
        print_lines(f"---\n{to_yaml(example)}".removesuffix("\n") for example in only.examples)


def run_list(*, all_namespaces: bool, engine: str | None, output: str | None, no_headers: bool) -> None:
    namespace = None if all_namespaces else options.connection_flags().get("namespace")
    found = catalogs.list_catalogs(options.connected(), namespace, engine)
    _print(found, output, lambda: catalog_table(found.items, no_headers=no_headers))
    if not found.items:
        narration.note("No catalogs found.")


def _print(found: Found[T], output: str | None, lines: Callable[[], list[str]]) -> None:
    if output in DOCUMENT_FORMATS:
        print_document(
            as_list(item.to_dict() for item in found.items) | {"notSearched": list(found.unsearched)}, output
        )
    elif found.items:
        print_lines((visible(item.name) for item in found.items) if output == "name" else lines())
    for sentence in found.unsearched:
        narration.note(f"Not searched: {sentence}")
