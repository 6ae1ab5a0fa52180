"""kubectl op-status"""

from __future__ import annotations

from typing import Any

import click

from kubectl_plugins.commands import options
from kubectl_plugins.commands.parsing import Command
from kubectl_plugins.commands.running import run


@click.command(
    "op-status",
    cls=Command,
    examples=[
        ("List every operator, with the cause of each one's trouble", "kubectl op-status -A"),
        ("See what one is made of, and why it is stuck", "kubectl op-status etcd -n db"),
        ("Wait for an install that something else started", "kubectl op-status etcd -n db --version 0.9.4 --wait"),
        ("Diagnose with no cluster", "kubectl op-status -f must-gather/"),
    ],
)
@click.argument("name", required=False)
@options.all_namespaces_option
@click.option("--all-components", is_flag=True, help="With NAME, add RBAC and the other components.")
@click.option("--wait", is_flag=True, help="Wait until NAME runs, or every operator in scope.")
@click.option("--version", metavar="V", help="With NAME, count only this version as ready.")
@click.option("-w", "--watch", is_flag=True, help="Keep the view live.")
@options.patience_options
@options.dumps_option
@click.option("--dump", metavar="FILE", help="Save what was looked at, for a bug report. Env values are masked.")
@options.engine_option
@options.output_option("json", "yaml", "wide", "name")
@options.no_headers_option
@options.common_options
def op_status(**flags: Any) -> int:
    """List operators, or show what one is made of and say why it is stuck. It never writes to the cluster.

    NAME is a package, a Subscription, a CSV, package.namespace, a ClusterExtension or a KUDO Instance.

    A listing exits 0. With NAME or --wait it exits 0 if ready, 1 if unknown or not found, 3 if stuck or failed,
    4 if still progressing, and 5 if a plan needs approval.
    """
    for first, second in (("wait", "watch"), ("wait", "dumps"), ("watch", "dumps"), ("watch", "dump")):
        if flags[first] and flags[second]:
            raise click.UsageError(f"--{first} and {'-f' if second == 'dumps' else '--' + second} don't go together")
    for flag in ("version", "all_components"):
        if flags[flag] and not flags["name"]:
            raise click.UsageError(f"--{flag.replace('_', '-')} needs a NAME")
    for flag, spelling in (("name", "NAME"), ("version", "--version")):
        if flags[flag] == "":  # an unset shell variable must not turn a verdict into a listing, which exits 0
            raise click.UsageError(f"{spelling} is empty")
    from kubectl_plugins.commands.status_job import run_status

    return run_status(**flags)


def main() -> None:
    run(op_status)
