"""kubectl op-status"""

from __future__ import annotations

from functools import partial
from typing import Any

import click

from kubectl_plugins.commands import options
from kubectl_plugins.commands.parsing import Address, Command, Duration, SectionOption
from kubectl_plugins.commands.running import run
from kubectl_plugins.commands.status_requests import FORMATS, FleetRequest, Serve, request_of

_fleet_option = partial(click.option, cls=SectionOption, section="many clusters and monitoring")


@click.command(
    "op-status",
    cls=Command,
    epilog="A listing exits 0. With NAME, --nodes or --wait it exits 0 if ready, 1 if unknown or not found, 3 if stuck "
    "or failed, 4 if still progressing, and 5 if a plan needs approval. Even a listing exits 1 if a cluster cannot be "
    "reached, and 3 if --expect is not met.",
    examples=[
        ("List every operator, with the cause of each one's trouble", "kubectl op-status -A"),
        ("See what one is made of, and why it is stuck", "kubectl op-status etcd -n db"),
        ("Look for a hot loop, or a fight with another controller", "kubectl op-status etcd -n db --observe 30s"),
        ("Wait for an install that something else started", "kubectl op-status etcd -n db --version 0.9.4 --wait"),
        ("See why a resource does nothing", "kubectl op-status kafkatopic/orders -n team-a"),
        ("See why a namespace stays Terminating", "kubectl op-status namespace/team-a"),
        ("See what would block a cluster upgrade", "kubectl op-status --nodes"),
        ("Compare many clusters with what they should have", "kubectl op-status --contexts 'prod-*' --expect ops.yaml"),
        ("Let Prometheus alert when an operator stops working", "kubectl op-status -A --serve-metrics 9797"),
        ("Put what is installed into Git", "kubectl op-status -A --export > operators.yaml"),
        ("Diagnose with no cluster", "kubectl op-status -f support-bundle.tar.gz"),
    ],
)
@click.argument("name", required=False)
@click.argument("resource", required=False, metavar="")
@options.all_namespaces_option
@click.option("--all-components", is_flag=True, help="With NAME, add RBAC and the other components.")
@click.option(
    "--operands", is_flag=True, help="List the custom resources of NAME, or of every operator, with their states."
)
@click.option("--nodes", is_flag=True, help="Say whether each node can be drained, and what would stop that.")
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
@click.option("--with-logs", is_flag=True, help="With --dump, add the logs, and the specs of resources in trouble.")
@options.engine_option
@options.output_option(*FORMATS)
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
def op_status(name: str | None, resource: str | None, **flags: Any) -> int:
    """List operators, or show what one is made of and say why it is stuck. It never writes to the cluster.

    NAME is a Helm release, a Deployment, or an operator of OLM or KUDO. TYPE/NAME starts from a custom resource or
    any object around it, and says who is at fault. node/NAME says whether a node can be drained.
    """
    request = request_of(flags | {"name": name if resource is None else f"{name}/{resource}"})
    if isinstance(request, Serve) or (isinstance(request, FleetRequest) and request.is_for_a_fleet):
        from kubectl_plugins.commands.status_fleet import status_of_fleet

        return status_of_fleet(request)
    from kubectl_plugins.commands.status_cluster import status_of_cluster

    return status_of_cluster(request)


def main() -> None:
    run(op_status)
