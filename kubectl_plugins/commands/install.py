"""kubectl op-install"""

from __future__ import annotations

from typing import Any

import click

from kubectl_plugins.commands import options
from kubectl_plugins.commands.parsing import Command, Names
from kubectl_plugins.commands.running import run
from kubectl_plugins.urls import without_credentials


def _environment(_: click.Context, __: click.Parameter, entries: tuple[str, ...]) -> dict[str, str | None] | None:
    variables: dict[str, str | None] = {}
    for entry in entries:
        name, equals, value = entry.partition("=")
        if not (name.rstrip("-") and (equals or name.endswith("-"))):
            raise click.BadParameter("write K=V to set a value, or K- to remove it")
        variables[name if equals else name[:-1]] = value if equals else None
    return variables or None


def _config(_: click.Context, __: click.Parameter, path: str | None) -> dict[str, Any] | None:
    if path is None:
        return None
    from kubectl_plugins.files import FileError, read_document

    config = read_document(path)
    if not isinstance(config, dict):
        fix = "It should hold what goes under a Subscription's spec.config. To clear that, write {}."
        raise FileError(path, "it is empty" if config is None else "it is not a YAML map", fix=fix)
    return config


def _or_none(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> tuple[str, ...] | None:
    return given or None


def _parameters(context: click.Context, option: click.Parameter, entries: tuple[str, ...]) -> dict[str, Any] | None:
    parameters = _environment(context, option, entries)
    for name, value in (parameters or {}).items():
        if value == "":  # most often a shell variable that isn't set
            raise click.BadParameter(f'{name} is empty. Remove it with {name}-, or write {name}: "" in a file for -P')
    return parameters


@click.command(
    "op-install",
    cls=Command,
    examples=[
        ("Install, and exit 0 only once it runs", "kubectl op-install cert-manager -n operators --wait"),
        ("Pin a version, approving each hop that leads there", "kubectl op-install etcd -n db --version 0.9.4 --wait"),
        ("See what the pending upgrade would change and break", "kubectl op-install etcd -n db --diff"),
        ("Set one variable and remove another", "kubectl op-install etcd -n db --env LOG=debug --env TRACE- --wait"),
        ("Install or upgrade a chart", "kubectl op-install kedacore/keda -n keda --values keda.yaml --wait"),
        ("Install or update a KUDO package", "kubectl op-install ./kafka -n data -p BROKER_COUNT=5 --wait"),
        ("See what would be written", "kubectl op-install etcd -n db --create-namespace --dry-run -o yaml"),
    ],
)
@click.argument("package")
@click.option("--version", metavar="V", help="Install this version, and stay on it. OLM v1 takes a range.")
@click.option("--channel", metavar="C", help="The channel [default: the package's].")
@click.option("--catalog", metavar="[NS/]NAME", help="The catalog, if several offer the package.")
@click.option("--create-namespace", is_flag=True, help="Create the namespace if it is missing.")
@click.option(
    "--approval",
    type=click.Choice(["automatic", "manual"], case_sensitive=False),
    help="OLM: how plans get approved. automatic removes a pin.",
)
@click.option("--approve", is_flag=True, help="OLM: approve the pending plan.")
@click.option("--approve-shared", is_flag=True, help="OLM: approve a plan that changes other operators too.")
@click.option("--make-namespace-manual", is_flag=True, help="OLM: accept that its neighbours will need approvals too.")
@click.option("--target-namespaces", type=Names(), help="OLM: the namespaces that the operator is to watch.")
@click.option("--watch-all-namespaces", is_flag=True, help="OLM: the operator is to watch every namespace.")
@click.option(
    "--env", multiple=True, metavar="K=V", callback=_environment, help="OLM: set a variable; K- removes it. Repeatable."
)
@click.option(
    "--config", metavar="FILE", callback=_config, help="OLM: the Subscription's spec.config, as YAML; - for stdin."
)
@click.option("--service-account", metavar="SA", help="OLM v1: the account to install with, where it needs one.")
@click.option("--instance", metavar="NAME", help="KUDO: the Instance [default: PACKAGE-instance].")
@click.option(
    "-p",
    "--parameter",
    "parameters",
    multiple=True,
    metavar="K=V",
    callback=_parameters,
    help="KUDO: set a parameter; K- removes it. Repeatable.",
)
@click.option(
    "-P",
    "--parameter-file",
    "parameter_files",
    multiple=True,
    metavar="FILE",
    callback=_or_none,
    help="KUDO: parameters as a YAML map; - for stdin. Repeatable.",
)
@click.option("--app-version", metavar="V", help="KUDO: the application's version.")
@click.option("--repo", metavar="NAME|URL", help="A Helm or KUDO repository [default for KUDO: the current one].")
@click.option("--skip-instance", is_flag=True, help="KUDO: store the package, and make no Instance.")
@click.option("--plan", metavar="NAME", help="KUDO: run this plan.")
@click.option("--release", metavar="NAME", help="Helm: the release [default: the chart's name].")
@click.option(
    "--values", multiple=True, metavar="FILE", callback=_or_none, help="Helm: values as YAML; - for stdin. Repeatable."
)
@click.option(
    "--set", "set_values", multiple=True, metavar="K=V", callback=_or_none, help="Helm: set a value. Repeatable."
)
@click.option("--diff", is_flag=True, help="Write nothing, and say what the upgrade would change and break.")
@click.option(
    "--migrate-stored-versions", is_flag=True, help="Rewrite its resources, so that a CRD can drop an old version."
)
@click.option("--wait", is_flag=True, help="Wait until the operator runs, or say why it can't.")
@options.wait_options
@options.engine_option
@options.dry_run_option
@options.output_option("json", "yaml")
@options.common_options
def op_install(
    package: str,
    *,
    diff: bool,
    wait: bool,
    timeout: float,
    grace: float,
    stable_for: float,
    fail_fast: bool,
    no_probe: bool,
    engine: str | None,
    dry_run: Any,
    output: str | None,
    **asked: Any,
) -> int:
    """Install an operator, or bring it to the version and settings asked for.

    PACKAGE is a name in a catalog or repository. A Helm chart is REPO/CHART or oci://..., and a chart or a KUDO
    package may also be a folder (./kafka), a .tgz or a URL.

    It checks before it writes, and is safe to run again: flags that you leave out keep their present values.

    Exits 0 when done (with --wait: when the operator runs), 1 if refused or unknown, 3 if stuck or failed,
    4 if time ran out, and 5 if a plan needs approval.
    """
    from kubectl_plugins.actions.install import apply_install, connect_for_install
    from kubectl_plugins.actions.operation import Operation
    from kubectl_plugins.actions.wait_policy import WaitPolicy
    from kubectl_plugins.cluster.client import probing
    from kubectl_plugins.terminal.install import InstallConsole

    if diff:
        if asked["migrate_stored_versions"]:
            raise click.UsageError("--diff and --migrate-stored-versions don't go together; try --dry-run")
        return _diff(package, engine, timeout, output, asked)
    cluster = probing(connect_for_install(dry_run, **options.connection_flags()), not no_probe)
    console = InstallConsole(cluster, output, dry_run=dry_run)
    operation = Operation(cluster, dry_run=dry_run, timeout=options.since_start(timeout), observer=console)
    console.announce(f"Installing {without_credentials(package)} into {cluster.namespace}")
    with console.explaining_failure(operation):
        change = apply_install(operation, package, options.given_namespace(), engine, asked)
    console.print_change(change)
    if change.dry_run:
        return 0
    outcome = operation.wait(change, WaitPolicy(grace, stable_for, fail_fast), to_the_end=wait)
    console.print_outcome(change, outcome, waited=wait)
    return outcome.exit_code


def _diff(package: str, engine: str | None, timeout: float, output: str | None, asked: dict[str, Any]) -> int:
    from kubectl_plugins.actions.install import diff
    from kubectl_plugins.actions.operation import Operation
    from kubectl_plugins.terminal.console import Console
    from kubectl_plugins.terminal.diff import print_diff

    operation = Operation(options.connected(), timeout=options.since_start(timeout))
    console = Console(operation.cluster, output)
    console.announce(f"Comparing {without_credentials(package)} in {operation.cluster.namespace}")
    with console.explaining_failure(operation):
        result = diff(operation.cluster, package, namespace=options.given_namespace(), engine=engine, **asked)
    print_diff(result, output)
    return result.state.exit_code


def main() -> None:
    run(op_install)
