"""`op-install` on OLM v1: check, then create or change a ClusterExtension."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

from kubectl_plugins.cluster.gathering import gather
from kubectl_plugins.cluster.kinds import CRD, SERVICE_ACCOUNT
from kubectl_plugins.cluster.objects import Obj, merge_patch
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.cluster.writing import Writer
from kubectl_plugins.engines.olm_v1 import causes
from kubectl_plugins.engines.olm_v1.api import CATALOG, CATALOG_NAME_LABEL, EXTENSION, NAME, package_of
from kubectl_plugins.engines.olm_v1.change import ExtensionChange
from kubectl_plugins.engines.olm_v1.judge import being_deleted
from kubectl_plugins.engines.olm_v1.ranges import Range
from kubectl_plugins.errors import ApiError, InvalidRequest
from kubectl_plugins.plans.causes import DOWNGRADE, NAME_TAKEN, WRITE_DENIED, Refused, listed
from kubectl_plugins.plans.change import Change
from kubectl_plugins.plans.installing import (
    create_namespace,
    is_object_name,
    managed_elsewhere,
    must_create_namespace,
    must_list,
)
from kubectl_plugins.plans.report import Finding, Ref
from kubectl_plugins.plans.requests import InstallRequest, flag_for


@dataclass
class Intent:
    present: Obj
    spec: dict[str, Any]
    create_namespace: bool = False
    warnings: list[Finding] = field(default_factory=list)


def install(request: InstallRequest, writer: Writer) -> Change:
    _check_request(request)
    intent = gather(writer.cluster, lambda snapshot: check(snapshot, request))
    try:
        written = _write(intent, request, writer)
    except ApiError as error:
        subject = Ref(EXTENSION.name, intent.present.name or request.package)
        if error.status == 422 and "spec.serviceAccount: Required" in error.message:
            raise Refused(_account_needed(subject)) from error
        if error.status == 422 or "denied the request" in error.message:
            message = f"the server refuses ClusterExtension {subject.name}"
            raise Refused(WRITE_DENIED.at(subject, message, evidence=error.message)) from error
        raise
    return ExtensionChange(
        name=written.name,
        namespace=written.text("spec.namespace"),
        engine=NAME,
        warnings=tuple(intent.warnings),
        written=written,
        needs_catalog=bool(request.channel or request.catalog) and intent.spec != intent.present.get("spec"),
    )


def _write(intent: Intent, request: InstallRequest, writer: Writer) -> Obj:
    if intent.present:
        if intent.create_namespace:
            create_namespace(writer, intent.spec["namespace"])
        patch = merge_patch(intent.present.part("spec"), intent.spec)
        return writer.patch(EXTENSION, intent.present, {"spec": patch}, _asked(request)) if patch else intent.present
    body = {"metadata": {"name": request.package}, "spec": intent.spec}
    if intent.create_namespace:
        if writer.dry_run == "none":  # so that a refusal leaves no namespace behind
            Writer(writer.cluster, dry_run="server").create(EXTENSION, body)
        create_namespace(writer, request.namespace)
    return writer.create(EXTENSION, body, _asked(request))


def _asked(request: InstallRequest) -> str:
    parts = {"version": request.version, "channel": request.channel, "catalog": request.catalog}
    return ", ".join(f"{label} {value}" for label, value in parts.items() if value)


def _check_request(request: InstallRequest) -> None:
    if request.version is not None and not Range.parse(request.version):
        fix = "Write a version like 1.2.3, or a range like 1.2.x or '>=1.2 <2'. '*' allows any."
        raise InvalidRequest(f'"{request.version}" is not a version or a range of them', fix=fix)
    for option in ("package", "channel", "catalog", "service_account"):
        if (name := getattr(request, option)) is not None and not is_object_name(name):
            what = "the package" if option == "package" else flag_for(option)
            raise InvalidRequest(f'"{name}" is not valid for {what}', fix="Use lower-case letters, digits, - and dots.")


def check(snapshot: Snapshot, request: InstallRequest) -> Intent:
    """What to write, or Refused. Pure."""
    present = _present(snapshot, request)
    request = replace(request, namespace=present.text("spec.namespace") or request.namespace)
    source = present.part("spec.source.catalog") | {"packageName": request.package}
    if request.version:
        source["version"] = request.version
    if request.channel:
        source["channels"] = [request.channel]
    if request.catalog:
        _check_catalog(snapshot, request.catalog)
        source["selector"] = {"matchLabels": {CATALOG_NAME_LABEL: request.catalog}}
    spec = present.part("spec") | {"namespace": request.namespace}
    spec["source"] = present.part("spec.source") | {"sourceType": "Catalog", "catalog": source}
    intent = Intent(present, spec, must_create_namespace(snapshot, request))
    _check_account(snapshot, request, intent)
    if present and spec != present.get("spec"):
        _check_direction(present, request.version)
        intent.warnings += filter(None, [managed_elsewhere(present)])
    return intent


def _present(snapshot: Snapshot, request: InstallRequest) -> Obj:
    """The package's ClusterExtension, whatever its name. OLM v1 installs a package once for the whole cluster."""
    extensions = must_list(snapshot, EXTENSION, None, "OLM v1")
    ours = [each for each in extensions if package_of(each) == request.package]
    if not ours and (other := extensions.named(request.package)):
        message = f"ClusterExtension {other.name} exists, and installs package {package_of(other)}"
        raise Refused(NAME_TAKEN.at(other, message, advice="Make a ClusterExtension of another name by hand."))
    if len(ours) > 1:
        ours = [each for each in ours if each.text("spec.namespace") == request.namespace] or ours
    if len(ours) > 1:
        message = f"several ClusterExtensions install {request.package}: {listed(each.name for each in ours)}"
        raise Refused(NAME_TAKEN.at(ours[0], message, advice="Choose one by its namespace, with -n."))
    present = ours[0] if ours else Obj()
    if present.deleting:
        raise Refused(replace(being_deleted(present), advice="Wait until it is gone."))
    if present and request.explicit_namespace and present.text("spec.namespace") != request.namespace:
        message = f"{request.package} is installed in {present.text('spec.namespace')}, and OLM v1 cannot move it"
        raise Refused(causes.IMMUTABLE_FIELD.at(present, message, advice="Name that namespace with -n."))
    return present


def _check_catalog(snapshot: Snapshot, name: str) -> None:
    catalogs = snapshot.list(CATALOG)
    if catalogs.seen and not catalogs.named(name):
        advice = f"Choose from {listed(each.name for each in catalogs)}." if catalogs else "The cluster has none."
        raise Refused(
            causes.CATALOG_NOT_FOUND.at(Ref(CATALOG.name, name), f"there is no ClusterCatalog {name}", advice=advice)
        )


def _check_direction(present: Obj, version: str | None) -> None:
    installed, wanted = present.text("status.install.bundle.version"), Range.parse(version or "")
    may_go_back = present.text("spec.source.catalog.upgradeConstraintPolicy") == "SelfCertified"
    if wanted and wanted.lies_below(installed) and not may_go_back:
        message = f"{package_of(present)} is at {installed}, and {version} is older"
        advice = "OLM v1 goes back only with spec.source.catalog.upgradeConstraintPolicy set to SelfCertified."
        raise Refused(DOWNGRADE.at(present, message, advice=advice))


def _check_account(snapshot: Snapshot, request: InstallRequest, intent: Intent) -> None:
    """Earlier releases install with this account's rights, and require it. Later ones ignore it."""
    account, present = request.service_account, intent.present.text("spec.serviceAccount.name")
    subject = Ref(EXTENSION.name, intent.present.name or request.package)
    if account in (None, present) and intent.present:
        return
    if present:
        message = f"ClusterExtension {subject.name} installs as {present}, and that cannot be changed"
        raise Refused(causes.IMMUTABLE_FIELD.at(subject, message, advice="Leave --service-account out."))
    schema = _spec_schema(snapshot)
    required = "serviceAccount" in schema.texts("required")
    if not account:
        if required:
            raise Refused(_account_needed(subject))
        return
    if "properties" in schema and not required:
        message = f"this release of OLM v1 ignores service account {account}, and installs with its own rights"
        intent.warnings.append(causes.INSTALLER_ACCOUNT_IGNORED.at(subject, message))
        if "serviceAccount" not in schema.part("properties"):
            return
    if required and snapshot.list(SERVICE_ACCOUNT, request.namespace, name=account, metadata_only=True).absent:
        message = f"service account {account} does not exist in {request.namespace}"
        fix = snapshot.origin.kubectl("create", "serviceaccount", account, namespace=request.namespace)
        advice = "Create it, and give it the rights to install the bundle:"
        raise Refused(causes.INSTALLER_ACCOUNT_MISSING.at(subject, message, advice=advice, fix=fix))
    intent.spec["serviceAccount"] = {"name": account}


def _spec_schema(snapshot: Snapshot) -> Obj:
    """Empty if we may not read it. The server's own validation decides then."""
    versions = snapshot.list(CRD, name=EXTENSION.resource).first.parts("spec.versions")
    served = next((version for version in versions if version.text("name") == "v1"), Obj())
    return served.part("schema.openAPIV3Schema.properties.spec")


def _account_needed(subject: Ref) -> Finding:
    message = "this release of OLM v1 installs with the rights of a service account, and none was named"
    advice = "Add --service-account, with an account in the namespace that may install the bundle."
    return causes.INSTALLER_ACCOUNT_MISSING.at(subject, message, advice=advice)
