"""Checks an install on OLM v1, and plans its ClusterExtension. Pure."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from kubectl_plugins.cluster.failures import Reason, classify
from kubectl_plugins.cluster.kinds import CRD, SERVICE_ACCOUNT
from kubectl_plugins.cluster.objects import Obj, merge_patch
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.cluster.writing import Writer
from kubectl_plugins.engines.api.checks import managed_elsewhere, must_list
from kubectl_plugins.engines.api.install import must_create_namespace, new_namespace
from kubectl_plugins.engines.olm_v1 import codes
from kubectl_plugins.engines.olm_v1.api import CATALOG, CATALOG_NAME_LABEL, EXTENSION, NAME, package_of
from kubectl_plugins.engines.olm_v1.install.change import ExtensionChange
from kubectl_plugins.engines.olm_v1.install.options import OlmV1Options
from kubectl_plugins.engines.olm_v1.install.package import choose_channels
from kubectl_plugins.engines.olm_v1.status.clusterextension import being_deleted
from kubectl_plugins.model.change import Change
from kubectl_plugins.model.codes import CATALOG_NOT_FOUND, DOWNGRADE, NAME_TAKEN, WRITE_DENIED, Refused
from kubectl_plugins.model.effects import Effect
from kubectl_plugins.model.finding import Finding, Ref
from kubectl_plugins.model.installation import Installation
from kubectl_plugins.model.plan import PlannedWrite
from kubectl_plugins.model.wording import listed
from kubectl_plugins.model.writes import Create, Patch
from kubectl_plugins.support.errors import ApiError
from kubectl_plugins.support.ranges import Range


@dataclass(frozen=True, kw_only=True)
class ExtensionPlan(Installation):
    subject: Ref
    wanted: Obj
    needs_catalog: bool

    @property
    def last_step(self) -> PlannedWrite:
        return _ExtensionWrite(self.main, self.subject)

    def change(self, written: Obj) -> Change:
        namespace = written.text("spec.namespace")
        return ExtensionChange(
            name=written.name, namespace=namespace, engine=NAME, written=written, needs_catalog=self.needs_catalog
        )


@dataclass(frozen=True, eq=False)
class _ExtensionWrite(PlannedWrite):
    write: PlannedWrite
    subject: Ref

    @property
    def effects(self) -> Sequence[Effect]:
        return self.write.effects

    def apply(self, writer: Writer) -> Obj:
        try:
            return self.write.apply(writer)
        except ApiError as error:
            failure = classify(error.message)
            if (failure.reason, failure.by) == (Reason.FIELD_REQUIRED, "spec.serviceAccount"):
                raise Refused(_account_needed(self.subject)) from error
            if error.status == 422 or failure.reason is Reason.WEBHOOK_DENIED:
                message = f"the server refuses ClusterExtension {self.subject.name}"
                raise Refused(WRITE_DENIED.at(self.subject, message, evidence=error.message)) from error
            raise


def _asked(options: OlmV1Options) -> str:
    parts = {"version": options.version, "channel": options.channel, "catalog": options.catalog}
    return ", ".join(f"{label} {value}" for label, value in parts.items() if value)


def plan_install(snapshot: Snapshot, options: OlmV1Options) -> ExtensionPlan:
    present = _present(snapshot, options)
    options = replace(options, namespace=present.text("spec.namespace") or options.namespace)
    source = present.part("spec.source.catalog") | {"packageName": options.package}
    if options.version:
        source["version"] = options.version
    if options.channel:
        source["channels"] = [options.channel]
    if options.catalog:
        _check_catalog(snapshot, options.catalog)
        source["selector"] = {"matchLabels": {CATALOG_NAME_LABEL: options.catalog}}
    spec = present.part("spec") | {"namespace": options.namespace}
    spec["source"] = present.part("spec.source") | {"sourceType": "Catalog", "catalog": source}
    setup = [new_namespace(options.namespace)] if must_create_namespace(snapshot, options) else []
    account, warnings = _check_account(snapshot, options, present)
    spec |= {"serviceAccount": {"name": account}} if account else {}
    if present:
        check_direction(present, options.version if source != present.part("spec.source.catalog") else None)
    if source != present.part("spec.source.catalog"):
        channels, doubts = choose_channels(snapshot, options, Obj(spec=spec), is_new=not present)
        if channels and "channels" not in source:
            source["channels"], options = channels, replace(options, channel=channels[0])
        warnings += doubts
    main: PlannedWrite = Create(EXTENSION, {"metadata": {"name": options.package}, "spec": spec}, _asked(options))
    patch = merge_patch(present.part("spec"), spec)
    if present:
        main = Patch(EXTENSION, present, patch and {"spec": patch}, _asked(options))
    if present and patch:
        warnings += filter(None, [managed_elsewhere(present)])
    return ExtensionPlan(
        setup=setup,
        main=main,
        try_main_first=bool(setup) and not present,
        warnings=warnings,
        subject=Ref(EXTENSION.name, present.name or options.package),
        wanted=Obj(present, spec=spec),
        needs_catalog=bool((options.channel or options.catalog) and patch),
    )


def _present(snapshot: Snapshot, options: OlmV1Options) -> Obj:
    """The package's ClusterExtension, whatever its name. OLM v1 installs a package once for the whole cluster."""
    extensions = must_list(snapshot, EXTENSION, None, "OLM v1")
    ours = [extension for extension in extensions if package_of(extension) == options.package]
    if not ours and (other := extensions.named(options.package)):
        message = f"ClusterExtension {other.name} exists, and installs package {package_of(other)}"
        raise Refused(NAME_TAKEN.at(other, message, advice="Make a ClusterExtension of another name by hand."))
    if len(ours) > 1:
        ours = [extension for extension in ours if extension.text("spec.namespace") == options.namespace] or ours
    if len(ours) > 1:
        message = f"several ClusterExtensions install {options.package}: {listed(extension.name for extension in ours)}"
        raise Refused(NAME_TAKEN.at(ours[0], message, advice="Choose one by its namespace, with -n."))
    present = ours[0] if ours else Obj()
    if present.deleting:
        raise Refused(replace(being_deleted(present), advice="Wait until it is gone."))
    if present and options.explicit_namespace and present.text("spec.namespace") != options.namespace:
        message = f"{options.package} is installed in {present.text('spec.namespace')}, and OLM v1 cannot move it"
        raise Refused(codes.IMMUTABLE_FIELD.at(present, message, advice="Name that namespace with -n."))
    return present


def _check_catalog(snapshot: Snapshot, name: str) -> None:
    catalogs = snapshot.list(CATALOG)
    if catalogs.seen and not catalogs.named(name):
        advice = f"Choose from {listed(catalog.name for catalog in catalogs)}." if catalogs else "The cluster has none."
        raise Refused(
            CATALOG_NOT_FOUND.at(Ref(CATALOG.name, name), f"there is no ClusterCatalog {name}", advice=advice)
        )


def check_direction(present: Obj, version: str | None) -> None:
    installed, wanted = present.text("status.install.bundle.version"), Range.parse(version or "")
    may_go_back = present.text("spec.source.catalog.upgradeConstraintPolicy") == "SelfCertified"
    if wanted and wanted.lies_below(installed) and not may_go_back:
        message = f"{package_of(present)} is at {installed}, and {version} is older"
        advice = "OLM v1 goes back only with spec.source.catalog.upgradeConstraintPolicy set to SelfCertified."
        raise Refused(DOWNGRADE.at(present, message, advice=advice))


def _check_account(snapshot: Snapshot, options: OlmV1Options, extension: Obj) -> tuple[str, list[Finding]]:
    """The account to write, if any, and warnings. Earlier releases install as it and require it; later ones don't."""
    account, present = options.service_account, extension.text("spec.serviceAccount.name")
    subject = Ref(EXTENSION.name, extension.name or options.package)
    if account in (None, present) and extension:
        return "", []
    if present:
        message = f"ClusterExtension {subject.name} installs as {present}, and that cannot be changed"
        raise Refused(codes.IMMUTABLE_FIELD.at(subject, message, advice="Leave --service-account out."))
    schema = _spec_schema(snapshot)
    required = "serviceAccount" in schema.texts("required")
    if not account:
        if required:
            raise Refused(_account_needed(subject))
        return "", []
    if "properties" in schema and not required:
        message = f"this release of OLM v1 ignores service account {account}, and installs with its own permissions"
        ignored = codes.INSTALLER_ACCOUNT_IGNORED.at(subject, message)
        return account if "serviceAccount" in schema.part("properties") else "", [ignored]
    if required and snapshot.list(SERVICE_ACCOUNT, options.namespace, name=account, metadata_only=True).absent:
        message = f"service account {account} does not exist in {options.namespace}"
        fix = snapshot.origin.kubectl("create", "serviceaccount", account, namespace=options.namespace)
        advice = "Create it, and give it the permissions to install the bundle:"
        raise Refused(codes.INSTALLER_ACCOUNT_MISSING.at(subject, message, advice=advice, fix=fix))
    return account, []


def _spec_schema(snapshot: Snapshot) -> Obj:
    """Empty if we may not read it. The server's own validation decides then."""
    versions = snapshot.list(CRD, name=EXTENSION.resource).first.parts("spec.versions")
    served = next((version for version in versions if version.text("name") == "v1"), Obj())
    return served.part("schema.openAPIV3Schema.properties.spec")


def _account_needed(subject: Ref) -> Finding:
    message = "this release of OLM v1 installs with the permissions of a service account, and none was named"
    advice = "Add --service-account, with an account in the namespace that may install the bundle."
    return codes.INSTALLER_ACCOUNT_MISSING.at(subject, message, advice=advice)
