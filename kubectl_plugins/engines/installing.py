"""`install`: choose the engine, and let it check and write."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.gathering import gather
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.cluster.writing import Writer
from kubectl_plugins.engines.registry import engines
from kubectl_plugins.errors import InvalidRequest
from kubectl_plugins.plans.causes import ENGINE_NOT_FOUND, Refused
from kubectl_plugins.plans.change import Change
from kubectl_plugins.plans.engine import Claim, Engine
from kubectl_plugins.plans.installing import check_namespace_name, despite_conflicts
from kubectl_plugins.plans.report import Ref, Report, State
from kubectl_plugins.plans.requests import InstallRequest, flag_for


def install(
    cluster: Cluster, package: str, *, namespace: str | None = None, engine: str | None = None, **options: Any
) -> Change:
    """Installs `package`, or brings it to what `options` ask for, and returns the change to `wait` for.

    The options are op-install's flags as keywords: `channel=`, `version=`, `env={"K": "V"}` and so on.
    A check that fails raises Refused, with nothing written.
    """
    request = InstallRequest(
        package=package, namespace=namespace or cluster.namespace, explicit_namespace=bool(namespace), **options
    )
    return carry_out(request, Writer(cluster), engine)


def carry_out(request: InstallRequest, writer: Writer, engine_name: str | None = None) -> Change:
    check_namespace_name(request.namespace)
    if not request.package.strip():
        raise InvalidRequest("the package's name is empty")
    try:
        engine = _choose(request, writer.cluster, engine_name)
        engine_name = engine.name
        change = despite_conflicts(lambda: engine.install(request, writer))
    except Refused as refusal:
        refusal.report = Report(
            writer.cluster.context,
            request.label,
            request.namespace,
            engine_name or "",
            State.REFUSED,
            channel=request.channel,
            target_version=request.version,
            findings=refusal.findings,
            changed=bool(writer.writes) and writer.dry_run == "none",
        )
        raise
    return replace(change, changed=bool(writer.writes))


def _choose(request: InstallRequest, cluster: Cluster, engine_name: str | None) -> Engine:
    candidates = engines(engine_name)
    unasked = Snapshot(cluster.origin, {})
    candidates = [each for each in candidates if each.claim(unasked, request) is Claim.SOLE] or candidates
    if len(candidates) == 1:
        chosen = candidates[0]
    else:
        claims = gather(cluster, lambda snapshot: [(each.claim(snapshot, request), each) for each in candidates])
        served = [(claim, each) for claim, each in claims if claim is not Claim.NOT_SERVED]
        if not served:
            message = f"context {cluster.context} serves none of {', '.join(each.name for each in candidates)}"
            advice = "Check that this is the cluster you mean, and install one of them there."
            raise Refused(ENGINE_NOT_FOUND.at(Ref("Context", cluster.context), message, advice=advice))
        # An operator stays with the engine that installed it. A new one goes where its options make sense.
        _, chosen = max(served, key=lambda c: (c[0] is Claim.INSTALLED, request.options <= c[1].options, c[0]))
    if foreign := sorted(request.options - chosen.options):
        flags = ", ".join(map(flag_for, foreign))
        fix = "Leave that out, or choose another engine with --engine."
        raise InvalidRequest(f"engine {chosen.name} does not take {flags}", fix=fix)
    return chosen
