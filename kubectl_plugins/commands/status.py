"""kubectl op-status"""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import click

from kubectl_plugins.commands import options
from kubectl_plugins.commands.parsing import Address, Command, Duration, SectionOption
from kubectl_plugins.commands.running import run

if TYPE_CHECKING:
    from kubectl_plugins.actions.status.search import Search
    from kubectl_plugins.cluster.client import Cluster
    from kubectl_plugins.cluster.gathering import Source
    from kubectl_plugins.model.report import Report
    from kubectl_plugins.terminal.status import StatusView

_fleet_option = partial(click.option, cls=SectionOption, section="many clusters and monitoring")
_FLEET_FLAGS = ("contexts", "all_contexts", "expect", "serve_metrics")
_EXCLUSIVE = (
    ("wait", "watch"),
    ("wait", "dumps"),
    ("watch", "dumps"),
    ("watch", "dump"),
    ("operands", "wait"),
    ("operands", "watch"),
    *(("export", other) for other in ("wait", "watch", "operands", "dump", "junit")),
    *(("observe", other) for other in ("wait", "watch", "operands", "export", "dumps")),
    *((first, other) for first in (*_FLEET_FLAGS, "prometheus") for other in ("export", "dump", "observe")),
    *((first, "dumps") for first in ("contexts", "all_contexts", "serve_metrics")),
    *(("serve_metrics", other) for other in ("wait", "watch", "operands", "output")),
    ("contexts", "all_contexts"),
    ("watch", "junit"),
    ("watch", "prometheus"),
    ("operands", "prometheus"),
)
_SPELLINGS = {"dumps": "-f", "output": "-o", "junit": "-o junit", "prometheus": "-o prometheus"}


@click.command(
    "op-status",
    cls=Command,
    examples=[
        ("List every operator, with the cause of each one's trouble", "kubectl op-status -A"),
        ("See what one is made of, and why it is stuck", "kubectl op-status etcd -n db"),
        ("Look for a hot loop, or a fight with another controller", "kubectl op-status etcd -n db --observe 30s"),
        ("Wait for an install that something else started", "kubectl op-status etcd -n db --version 0.9.4 --wait"),
        ("See why a resource does nothing", "kubectl op-status kafkatopic/orders -n team-a"),
        ("See why a namespace stays Terminating", "kubectl op-status namespace/team-a"),
        ("Compare many clusters with what they should have", "kubectl op-status --contexts 'prod-*' --expect ops.yaml"),
        ("Let Prometheus alert when an operator stops working", "kubectl op-status -A --serve-metrics 9797"),
        ("Put what is installed into Git", "kubectl op-status -A --export > operators.yaml"),
        ("Diagnose with no cluster", "kubectl op-status -f must-gather/"),
    ],
)
@click.argument("name", required=False)
@options.all_namespaces_option
@click.option("--all-components", is_flag=True, help="With NAME, add RBAC and the other components.")
@click.option(
    "--operands", is_flag=True, help="List the custom resources of NAME, or of every operator, with their states."
)
@click.option(
    "--health-rules",
    metavar="FILE",
    envvar="KUBECTL_OP_HEALTH_RULES",
    help="Your own rules for kinds of resource, as Flux's healthCheckExprs. Also KUBECTL_OP_HEALTH_RULES.",
)
@click.option("--export", is_flag=True, help="Print the operators as manifests for op-install -f.")
@click.option("--show-secrets", is_flag=True, help="With --export, print literal credentials too.")
@click.option("--wait", is_flag=True, help="Wait until NAME runs, or every operator in scope.")
@click.option("--version", metavar="V", help="With NAME, count only this version as ready.")
@click.option("-w", "--watch", is_flag=True, help="Keep the view live.")
@click.option(
    "--observe",
    type=Duration(),
    metavar="D",
    help="With NAME, also watch for this long, to find hot loops and fights.",
)
@options.wait_options
@options.dumps_option
@click.option("--dump", metavar="FILE", help="Save what was looked at, for a bug report. Values are masked.")
@options.engine_option
@options.output_option("json", "yaml", "wide", "name", "junit", "prometheus")
@options.no_headers_option
@options.common_options
@_fleet_option("--contexts", metavar="PATTERNS", help="Ask the contexts that match, such as 'prod-*,staging'.")
@_fleet_option("--all-contexts", is_flag=True, help="Ask every context of the kubeconfig.")
@_fleet_option("--expect", metavar="FILE", help="The operators that must be there, and their versions.")
@_fleet_option(
    "--serve-metrics",
    type=Address(),
    metavar="[HOST:]PORT",
    help="Keep metrics current, and serve them on loopback or HOST.",
)
def op_status(**flags: Any) -> int:
    """List operators, or show what one is made of and say why it is stuck. It never writes to the cluster.

    NAME is a package, a Subscription, a CSV, package.namespace, a ClusterExtension, a KUDO Instance, a Helm
    release or a Deployment. TYPE/NAME starts from a custom resource or something that it owns, a CRD, a webhook
    configuration, an APIService or a Namespace, and says who is at fault.

    A listing exits 0. With NAME or --wait it exits 0 if ready, 1 if unknown or not found, 3 if stuck or failed,
    4 if still progressing, and 5 if a plan needs approval. Even a listing exits 1 if a cluster cannot be reached,
    and 3 if --expect is not met.
    """
    given = {flag for flag, value in flags.items() if value not in (None, False, ())} | {flags["output"]}
    for pair in _EXCLUSIVE:
        if given.issuperset(pair):
            first, second = (_SPELLINGS.get(flag, f"--{flag.replace('_', '-')}") for flag in pair)
            raise click.UsageError(f"{first} and {second} don't go together")
    scope = {key: flags[key] for key in ("all_namespaces", "engine", "all_components", "version")}
    if given.intersection([*_FLEET_FLAGS, "prometheus"]):
        from kubectl_plugins.commands.status_fleet import status_of_fleet

        return status_of_fleet(flags, scope)
    from kubectl_plugins.actions.status.judging import judging
    from kubectl_plugins.actions.status.subject import subject_of
    from kubectl_plugins.terminal.status import StatusView

    # It is a cluster wherever there is a wait.
    source: Any = judging(options.source(flags["dumps"]), not flags["no_probe"], flags["health_rules"])
    name, view = flags["name"], StatusView(flags["output"], flags["no_headers"])
    if flags["operands"]:
        return _operands(source, name, view, scope)
    if flags["export"]:
        from kubectl_plugins.actions.status.export import export

        asked = {key: flags[key] for key in ("all_namespaces", "engine", "show_secrets")}
        view.show_export(export(source, name, **asked))
        return 0
    is_junit = flags["output"] == "junit"
    depth = {"in_full": is_junit, "all_events": bool(flags["output"]) and not is_junit}
    search: Any = subject_of(source, name, waiting=flags["wait"], **depth, **scope)
    if flags["watch"]:
        return _watch(source, search, view, scope)
    if flags["wait"]:
        code = _wait(source, search, view, flags)
        _save(source, flags["dump"], name, waiting=True, **scope)
        return code
    seconds = flags["observe"] or 0.0
    if seconds:
        from kubectl_plugins.actions.status.action import check_observation

        check_observation(source, name, seconds)
    if not flags["dumps"]:
        source = options.since_start(flags["timeout"] and flags["timeout"] + seconds).bound(source)
    _save(source, flags["dump"], name, **scope)
    if not name:
        view.show_all(search.read_all(source, *(["tabulate"] if view.output in (None, "wide") else [])), search)
        return 0
    report: Report = search.read_one(source)
    if seconds:
        report = _observed(source, report, seconds)
    view.show_one(report)
    return report.state.exit_code


def _observed(source: Source, report: Report, seconds: float) -> Report:
    from kubectl_plugins.actions.status.action import observed
    from kubectl_plugins.support.durations import format_duration
    from kubectl_plugins.terminal import narration

    narration.note(f"Watching the resources of {report.name} for {format_duration(seconds)}.")
    return observed(source, report, seconds)


def _operands(source: Source, name: str | None, view: StatusView, scope: dict[str, Any]) -> int:
    from kubectl_plugins.actions.status.operands import list_operands

    view.show_operands(list_operands(source, name, **scope))
    return 0


def _save(source: Source, path: str | None, name: str | None, **scope: Any) -> None:
    if path:
        from kubectl_plugins.actions.status.dumps import save_dump
        from kubectl_plugins.terminal import narration

        save_dump(source, path, name, **scope)
        narration.note(f"Saved what was looked at to {path}.")


def _wait(cluster: Cluster, search: Search, view: StatusView, flags: dict[str, Any]) -> int:
    from kubectl_plugins.actions.runtime.executor import Executor
    from kubectl_plugins.actions.runtime.wait_policy import WaitPolicy
    from kubectl_plugins.terminal.console import Console

    console = Console(cluster, view.output)
    console.announce(f"Waiting for {search.name or 'every operator'} in {search.scope}")
    executor = Executor(cluster, timeout=options.since_start(flags["timeout"]), observer=console)
    outcome = executor.wait(search, WaitPolicy(flags["grace"], flags["stable_for"], flags["fail_fast"]))
    view.show_waited(outcome.report, search, cluster.origin)
    return outcome.exit_code


def _watch(cluster: Cluster, search: Search, view: StatusView, scope: dict[str, Any]) -> int:
    from kubectl_plugins.actions.status.action import watch
    from kubectl_plugins.terminal.watch import WatchView

    timeout = options.given_timeout(otherwise=float("inf"))
    last = watch(cluster, search.name or None, on_change=WatchView(view, search).show, timeout=timeout, **scope)
    return last.state.exit_code if search.name else 0


def main() -> None:
    run(op_status)
