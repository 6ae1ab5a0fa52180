"""kubectl op-uninstall"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from kubectl_plugins.commands import options
from kubectl_plugins.commands.parsing import Command
from kubectl_plugins.commands.running import run

if TYPE_CHECKING:
    from kubectl_plugins.actions.runtime.executor import Executor
    from kubectl_plugins.actions.uninstall.removal import Removed

_NO_FILE = "\0"


@click.command(
    "op-uninstall",
    cls=Command,
    examples=[
        ("See what would go, and what would stay", "kubectl op-uninstall etcd -n db --dry-run"),
        ("Remove the operator, and keep all data", "kubectl op-uninstall etcd -n db --wait"),
        ("Remove its resources and CRDs too", "kubectl op-uninstall etcd -n db --delete-operands --delete-crds --wait"),
        ("Remove what manifests applied, and keep all else", "kubectl op-uninstall -f operator.yaml --wait"),
        ("Free a namespace that is stuck in Terminating", "kubectl op-uninstall --leftovers namespace/team-a"),
    ],
)
@click.argument("name", required=False)
@click.option(
    "-f", "--filename", "paths", multiple=True, metavar="PATH", help="Remove what a file, a folder or - applied."
)
@click.option("-k", "--kustomize", multiple=True, metavar="DIR", help="Remove what a kustomization applied.")
@click.option(
    "--leftovers", is_flag=True, help="Clear what absent operators left behind; all of it, or for one TYPE/NAME."
)
@click.option("--delete-operands", is_flag=True, help="Delete its custom resources first, where it serves them.")
@click.option("--delete-crds", is_flag=True, help="Delete its CRDs, if no resource or operator needs them.")
@click.option("--delete-group", is_flag=True, help="OLM: delete the OperatorGroup, if no other operator needs it.")
@click.option("--force", is_flag=True, help="Go ahead despite a refusal that names this flag.")
@options.data_options
@click.option(
    "--restore",
    metavar="[FILE]",
    is_flag=False,
    flag_value=_NO_FILE,
    help="Bring back what was saved, with its owners and volumes. With no file, list this cluster's backups.",
)
@click.option("--ignore-not-found", is_flag=True, help="Exit 0 if there is no such operator.")
@click.option("--wait", is_flag=True, help="Wait until everything is gone, or say what holds it.")
@options.timeout_option
@options.yes_option
@options.engine_option
@options.dry_run_option
@options.output_option("json", "yaml")
@options.common_options
def op_uninstall(
    name: str | None,
    *,
    paths: tuple[str, ...],
    kustomize: tuple[str, ...],
    leftovers: bool,
    delete_operands: bool,
    restore: str | None,
    delete_crds: bool,
    delete_group: bool,
    ignore_not_found: bool,
    engine: str | None,
    **how: Any,
) -> int:
    """Remove an operator, and no user data unless told to. It works on a broken or half-installed one too.

    It shows what will go and what will stay, then asks. Data that it deletes is first saved to a file, and the
    command that restores it is printed. Claims and their volumes stay. After an interruption, run it again to finish.

    Exits 0 when done, 1 if refused or not found, 3 if something holds the removal up, and 4 if time ran out.
    """
    from kubectl_plugins.actions.uninstall.action import apply_leftovers, apply_uninstall
    from kubectl_plugins.model.removal import UninstallOptions

    deletes = delete_operands or delete_crds or delete_group
    if (paths or kustomize) and (name is not None or leftovers or restore is not None or engine):
        raise click.UsageError("-f and -k go without NAME, --leftovers, --restore and --engine")
    if restore is not None:
        if name is not None or leftovers or deletes or engine:
            raise click.UsageError(
                "--restore goes without NAME, --leftovers, --engine and the --delete flags, except --delete-volumes"
            )
        del how["wait"]  # it always waits
        return _restore(restore, **how)
    if leftovers:
        if deletes or engine:
            raise click.UsageError("--leftovers goes without --engine and the --delete flags, except --delete-volumes")
        wanted = partial(UninstallOptions, name=name or "")
        return run_removal(
            lambda _: "Clearing leftovers",
            lambda op: apply_leftovers(op, wanted(namespace=op.cluster.namespace), ignore_not_found=ignore_not_found),
            **how,
        )
    asked = partial(
        UninstallOptions,
        name=name or "",
        engine=engine,
        delete_operands=delete_operands,
        delete_crds=delete_crds,
        delete_group=delete_group,
    )
    if paths or kustomize:
        from kubectl_plugins.actions.uninstall.manifests import remove_manifests
        from kubectl_plugins.engines.manifests.reading import read_manifests

        manifests, named = read_manifests(paths, kustomize), options.given_namespace()
        return run_removal(
            lambda _: f"Removing {', '.join((*paths, *kustomize))}",
            lambda op: remove_manifests(
                op, manifests, asked(namespace=op.cluster.namespace), named, ignore_not_found=ignore_not_found
            ),
            **how,
        )
    if name is None:
        raise click.UsageError("Missing argument 'NAME'.")
    return run_removal(
        lambda namespace: f"Removing operator {name} from {namespace}",
        lambda op: apply_uninstall(op, asked(namespace=op.cluster.namespace), ignore_not_found=ignore_not_found),
        **how,
    )


def run_removal(
    title: Callable[[str], str],
    remove: Callable[[Executor], Removed],
    *,
    wait: bool,
    timeout: float,
    yes: bool,
    dry_run: Any,
    output: str | None,
    backup: str | None,
    **consent: Any,
) -> int:
    """op-catalog removes a catalog in the same way."""
    from kubectl_plugins.model.consent import Consent
    from kubectl_plugins.terminal.uninstall import RemovalConsole

    cluster = options.connected()
    console = RemovalConsole(cluster, output, dry_run=dry_run, yes=yes)
    executor = options.executor_for(
        cluster, console, Consent(**consent), dry_run=dry_run, timeout=timeout, backup=backup
    )
    console.announce(title(cluster.namespace))
    with console.explaining_failure(executor):
        removed = remove(executor)
    change = removed.change
    console.print_change(change)
    if change.dry_run or change.not_found:
        return 0
    outcome = removed.finish(executor, to_the_end=wait)
    console.print_outcome(change, outcome)
    return outcome.exit_code


def _restore(
    path: str,
    *,
    timeout: float,
    yes: bool,
    dry_run: Any,
    output: str | None,
    backup: str | None,
    **consent: Any,
) -> int:
    from kubectl_plugins.actions.restore.action import apply_restore
    from kubectl_plugins.cluster.backups import list_backups
    from kubectl_plugins.model.consent import Consent
    from kubectl_plugins.terminal.restore import RestoreConsole, print_backups

    cluster = options.connected()
    if path == _NO_FILE:
        print_backups(list_backups(cluster), cluster.context, output)
        return 0
    console = RestoreConsole(cluster, output, dry_run=dry_run, yes=yes)
    executor = options.executor_for(
        cluster, console, Consent(**consent), dry_run=dry_run, timeout=timeout, backup=backup
    )
    console.announce(f"Restoring {path}")
    with console.explaining_failure(executor):
        change, outcome = apply_restore(executor, path)
    console.print_result(change, outcome)
    return outcome.exit_code if outcome else 0


def main() -> None:
    run(op_uninstall)
