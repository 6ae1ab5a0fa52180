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
def search(
    text: tuple[str, ...], *, all_namespaces: bool, engine: str | None, output: str | None, no_headers: bool
) -> None:
    """Find packages in the catalogs that the namespace sees. Every word of TEXT has to match."""
    from kubectl_plugins.actions.catalog.search import search_catalogs
    from kubectl_plugins.terminal.catalog import print_packages

    found = search_catalogs(options.connected(), " ".join(text), all_namespaces=all_namespaces, engine=engine)
    print_packages(found, " ".join(text), output, no_headers=no_headers)


@op_catalog.command(
    examples=[_SHOW, ("Save its sample resources", "kubectl op-catalog show etcd --examples >etcd.yaml")]
)
@click.argument("package")
@click.option("--catalog", metavar="[NS/]NAME", help="The catalog, if several offer the package.")
@click.option("--examples", is_flag=True, help="Print only its sample resources, as YAML.")
@options.engine_option
@options.output_option("json", "yaml")
@options.common_options
def show(package: str, *, catalog: str | None, examples: bool, engine: str | None, output: str | None) -> None:
    """Show what a package offers and needs, and the command that installs it."""
    from kubectl_plugins.actions.catalog.search import show_package
    from kubectl_plugins.terminal.catalog import print_package

    print_package(show_package(options.connected(), package, catalog=catalog, engine=engine), output, examples=examples)


@op_catalog.command("list", examples=[_LIST])
@options.all_namespaces_option
@options.engine_option
@options.output_option("json", "yaml", "wide", "name")
@options.no_headers_option
@options.common_options
def list_(*, all_namespaces: bool, engine: str | None, output: str | None, no_headers: bool) -> None:
    """List the catalogs of every namespace, or of the one given, with their health."""
    from kubectl_plugins.actions.catalog.search import list_catalogs
    from kubectl_plugins.terminal.catalog import print_catalogs

    namespace = None if all_namespaces else options.given_namespace()
    print_catalogs(
        list_catalogs(options.connected(), namespace=namespace, engine=engine), output, no_headers=no_headers
    )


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
def add(*, wait: bool, timeout: float, engine: str | None, dry_run: Any, output: str | None, **asked: Any) -> int:
    """Add a catalog, or point one at another source.

    While a catalog is down, OLM installs and upgrades nothing in the namespaces that see it.
    """
    from dataclasses import replace

    from kubectl_plugins.actions.catalog.add import apply_add
    from kubectl_plugins.actions.runtime.executor import Executor
    from kubectl_plugins.actions.runtime.wait_policy import WaitPolicy
    from kubectl_plugins.model.catalog import CatalogOptions
    from kubectl_plugins.terminal.catalog import print_added
    from kubectl_plugins.terminal.console import Console

    catalog, cluster = CatalogOptions(**asked), options.connected()
    console = Console(cluster, output, dry_run=dry_run)
    executor = Executor(cluster, dry_run=dry_run, timeout=options.since_start(timeout), observer=console)
    console.announce(f"Adding catalog {catalog.name}")
    with console.explaining_failure(executor):
        change = apply_add(executor, replace(catalog, namespace=cluster.namespace), engine)
    console.print_change(change)
    if change.dry_run:
        return 0
    outcome = executor.wait(change, WaitPolicy(), to_the_end=wait)
    print_added(outcome, change.resume_command(cluster.origin), output)
    return outcome.exit_code


@op_catalog.command(examples=[("See who uses it, then remove it", "kubectl op-catalog remove team -n olm")])
@click.argument("name")
@click.option("--ignore-not-found", is_flag=True, help="Exit 0 if there is no such catalog.")
@click.option("--wait", is_flag=True, help="Wait until it is gone.")
@options.accept_data_loss_option
@options.backup_option
@options.timeout_option
@options.yes_option
@options.engine_option
@options.dry_run_option
@options.output_option("json", "yaml")
@options.common_options
def remove(name: str, *, engine: str | None, ignore_not_found: bool, **how: Any) -> int:
    """Remove a catalog. It names the operators that use it, and asks."""
    from kubectl_plugins.actions.catalog.remove import apply_remove
    from kubectl_plugins.commands.uninstall import run_removal

    return run_removal(
        lambda namespace: f"Removing catalog {name} from {namespace}",
        lambda executor: apply_remove(executor, name, None, engine, ignore_not_found=ignore_not_found),
        **how,
    )


def main() -> None:
    run(op_catalog)
