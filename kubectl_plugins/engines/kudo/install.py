"""`op-install` on KUDO: find the package, check, write."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Mapping

from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.gathering import gather
from kubectl_plugins.cluster.kinds import NAMESPACE
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Gap, Listing, Query, Snapshot
from kubectl_plugins.cluster.writing import Writer
from kubectl_plugins.engines.kudo import causes
from kubectl_plugins.engines.kudo.api import INSTANCE, OPERATOR, OPERATOR_VERSION, is_location, version_of
from kubectl_plugins.engines.kudo.checks import check, instance_name
from kubectl_plugins.engines.kudo.packages import Package
from kubectl_plugins.engines.kudo.repositories import Entry
from kubectl_plugins.engines.kudo.sources import Sources, Wanted
from kubectl_plugins.engines.kudo.values import given_values
from kubectl_plugins.engines.kudo.writes import write
from kubectl_plugins.errors import ApiError, Error, InvalidRequest, Unreachable
from kubectl_plugins.plans.causes import Refused
from kubectl_plugins.plans.change import Change
from kubectl_plugins.plans.installing import despite_conflicts, is_object_name, must_list
from kubectl_plugins.plans.report import Ref
from kubectl_plugins.plans.requests import InstallRequest
from kubectl_plugins.versions import parse_version

_SECONDS_TO_FIND_A_CLUSTER = 5.0


def install(request: InstallRequest, writer: Writer) -> Change:
    _check_request(request)
    cluster = writer.cluster
    # Files and downloads are read once, outside the retries: a pipe can't be read again.
    given = given_values(request.parameter_files, request.parameters)
    sources = Sources(request.repo, cluster.deadline)
    wanted = Wanted(request.version or "", request.app_version or "")
    located = sources.resolve(request.package, wanted) if is_location(request.package) else []
    if located and writer.dry_run == "client" and (why := _why_no_cluster(cluster, request.namespace)):
        return _rehearse_offline(request, writer, located, given, why)

    def attempt() -> Change:
        packages = located or _named(request, cluster, sources)
        intent = gather(cluster, lambda snapshot: check(snapshot, request, packages, given))
        if not intent.instance or intent.upgrading:
            _check_kubernetes_version(cluster, packages)
        intent.warnings += dict.fromkeys(sources.warnings)
        return write(intent, request, writer)

    try:
        return despite_conflicts(attempt)
    except ApiError as error:
        if error.status != 409:
            raise
        raise Error(f"others keep changing the same object: {error.message}", fix="Try again.") from error


def _check_request(request: InstallRequest) -> None:
    if request.skip_instance and (request.instance or request.parameters or request.parameter_files or request.plan):
        raise InvalidRequest("--skip-instance leaves no Instance for --instance, --plan, -p or -P to apply to")
    if request.instance is not None and not (is_object_name(request.instance) and len(request.instance) <= 63):
        fix = "Use up to 63 lower-case letters, digits, dashes and dots: KUDO puts the name in labels."
        raise InvalidRequest(f'"{request.instance}" cannot be the name of an Instance', fix=fix)
    for option in ("plan", "version", "app_version", "repo"):
        if getattr(request, option) == "":
            raise InvalidRequest(f"--{option.replace('_', '-')} is empty")


def _named(request: InstallRequest, cluster: Cluster, sources: Sources) -> list[Package]:
    stored, wanted = gather(cluster, lambda snapshot: _in_the_namespace(snapshot, request))
    # With no version to go by, the newest is meant, and only the repository knows that.
    if stored and (str(wanted) or wanted.present or request.plan or request.package not in sources.index):
        return [stored]
    return sources.resolve(request.package, wanted)


def _in_the_namespace(snapshot: Snapshot, request: InstallRequest) -> tuple[Package | None, Wanted]:
    """An Instance keeps its version unless one is asked for, and a stored version needs no repository."""
    snapshot.list(OPERATOR_VERSION, request.namespace)
    instances = must_list(snapshot, INSTANCE, request.namespace, "KUDO")
    versions = must_list(snapshot, OPERATOR_VERSION, request.namespace, "KUDO")
    instance = Obj() if request.skip_instance else instances.named(instance_name(request, request.package))
    present = version_of(snapshot, instance).first if instance else Obj()
    stored = {_entry(each): each for each in versions if each.text("spec.operator.name") == request.package}
    wanted = Wanted(request.version or "", request.app_version or "", _entry(present) if present else None)
    chosen = Obj()
    if present and (not str(wanted) or wanted.choose([_entry(present)])):
        chosen = present
    elif not request.repo and (entry := wanted.choose(list(stored))):
        chosen = stored[entry]
    if not chosen or chosen.text("spec.operator.name") != request.package:
        return None, wanted
    operator = snapshot.list(OPERATOR, request.namespace).named(request.package)
    return Package(operator.part("spec"), chosen.part("spec"), "the cluster", chosen.name), wanted


def _entry(version: Obj) -> Entry:
    return Entry(version.text("spec.operator.name"), version.text("spec.version"), version.text("spec.appVersion"))


def _check_kubernetes_version(cluster: Cluster, packages: list[Package]) -> None:
    needs = [(v, each) for each in packages if (v := parse_version(each.operator.text("kubernetesVersion")))]
    served = None
    with contextlib.suppress(ApiError):
        served = parse_version(cluster.request("GET", "/version").text("gitVersion")) if needs else None
    for least, package in needs:
        if served and (served.major, served.minor) < (least.major, least.minor):
            message = f"{package.name} needs Kubernetes {least}, and context {cluster.context} has {served}"
            advice = "Upgrade the cluster, or choose an older version of the package."
            raise Refused(causes.KUBERNETES_TOO_OLD.at(Ref("Package", package.name), message, advice=advice))


def _why_no_cluster(cluster: Cluster, namespace: str) -> str:
    hasty = cluster.without_retries().until(min(cluster.deadline, time.monotonic() + _SECONDS_TO_FIND_A_CLUSTER))
    try:
        gap = hasty.fetch(Query(INSTANCE, namespace, metadata_only=True)).gap
    except Unreachable as error:
        return error.message
    return f"context {cluster.context} does not serve KUDO" if gap is Gap.NOT_SERVED else ""


def _rehearse_offline(
    request: InstallRequest, writer: Writer, packages: list[Package], given: Mapping[str, str | None], why: str
) -> Change:
    nothing = {Query(kind): Listing() for kind in (INSTANCE, OPERATOR, OPERATOR_VERSION)}
    nothing |= {Query(NAMESPACE): Listing()} if request.create_namespace else {}
    intent = check(Snapshot(writer.cluster.origin, nothing), request, packages, given)
    subject = Ref("Context", writer.cluster.context)
    intent.warnings.append(causes.NOT_COMPARED.at(subject, f"this is what a first install would write ({why})"))
    return write(intent, request, writer)
