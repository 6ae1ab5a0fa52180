"""kubectl op-catalog"""

from __future__ import annotations

from typing import Any

import click

from kubectl_plugins.commands import options
from kubectl_plugins.commands.parsing import Group
from kubectl_plugins.commands.running import run

_SEARCH = ("Find packages by name, description, keyword or kind", "kubectl op-catalog search postgres")
_SHOW = ("See a package's channels, versions and APIs", "kubectl op-catalog show etcd")
_LIST = ("See which catalogs are down, and why", "kubectl op-catalog list")
_ADD = ("Add a catalog for all namespaces", "kubectl op-catalog add team registry.example.com/index:v1 -n olm --wait")


@click.group("op-catalog", cls=Group, examples=[_SEARCH, _SHOW, _LIST, _ADD])
@options.common_options
def op_catalog() -> None:
    """See what can be installed and from where, and add or remove catalogs."""


@op_catalog.command(examples=[_SEARCH, ("List everything, with descriptions", "kubectl op-catalog search -o wide")])
@click.argument("text", nargs=-1)
@options.all_namespaces_option
@options.engine_option
@options.output_option("json", "yaml", "wide", "name")
@options.no_headers_option
@options.common_options
def search(text: tuple[str, ...], **flags: Any) -> None:
    """Find packages in the catalogs that the namespace sees. Every word of TEXT has to match."""
    from kubectl_plugins.commands.catalog_job import run_search

    run_search(" ".join(text), **flags)


@op_catalog.command(
    examples=[_SHOW, ("Save its sample resources", "kubectl op-catalog show etcd --examples >etcd.yaml")]
)
@click.argument("package")
@click.option("--catalog", metavar="[NS/]NAME", help="The catalog, if several offer the package.")
@click.option("--examples", is_flag=True, help="Print only its sample resources, as YAML.")
@options.engine_option
@options.output_option("json", "yaml")
@options.common_options
def show(**flags: Any) -> None:
    """Show what a package offers and needs, and the command that installs it."""
    from kubectl_plugins.commands.catalog_job import run_show

    run_show(**flags)


@op_catalog.command("list", examples=[_LIST])
@options.all_namespaces_option
@options.engine_option
@options.output_option("json", "yaml", "wide", "name")
@options.no_headers_option
@options.common_options
def list_(**flags: Any) -> None:
    """List the catalogs of every namespace, or of the one given, with their health."""
    from kubectl_plugins.commands.catalog_job import run_list

    run_list(**flags)


@op_catalog.command(examples=[_ADD, ("Use a running server", "kubectl op-catalog add dev --address index.dev:50051")])
@click.argument("name")
@click.argument("image", required=False)
@click.option("--address", metavar="HOST:PORT", help="OLM: a catalog server that is running already.")
@click.option("--display-name", metavar="TEXT", help="OLM: the name that consoles show.")
@click.option("--wait", is_flag=True, help="Wait until it serves, or say why it can't.")
@options.timeout_option
@options.engine_option
@options.dry_run_option
@options.output_option("json", "yaml")
@options.common_options
def add(**flags: Any) -> int:
    """Add a catalog, or point one at another source.

    While a catalog is down, OLM installs and upgrades nothing in the namespaces that see it.
    """
    if bool(flags["image"]) == bool(flags["address"]):
        raise click.UsageError("give either an IMAGE or --address")
    from kubectl_plugins.commands.catalog_writes import run_add

    return run_add(**flags)


@op_catalog.command(examples=[("See who uses it, then remove it", "kubectl op-catalog remove team -n olm")])
@click.argument("name")
@click.option("--ignore-not-found", is_flag=True, help="Exit 0 if there is no such catalog.")
@click.option("--wait", is_flag=True, help="Wait until it is gone.")
@options.timeout_option
@options.yes_option
@options.engine_option
@options.dry_run_option
@options.output_option("json", "yaml")
@options.common_options
def remove(**flags: Any) -> int:
    """Remove a catalog. It names the operators that use it, and asks."""
    from kubectl_plugins.commands.catalog_writes import run_remove

    return run_remove(**flags)


def main() -> None:
    run(op_catalog)
