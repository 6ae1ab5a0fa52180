"""What replacing a CRD would change, and which live resources it would hurt."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from operator import itemgetter

from kubectl_plugins.cluster.crds import (
    converts_by_webhook,
    crd_differs,
    defined_kind,
    dropped_stored_versions,
    fields_of,
    schema_of,
    served_versions,
    storage_version,
)
from kubectl_plugins.cluster.failures import Reason
from kubectl_plugins.cluster.kinds import CRD, Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Listing
from kubectl_plugins.health.codes import WEBHOOK_UNAVAILABLE
from kubectl_plugins.model import codes
from kubectl_plugins.model.codes import Cause, as_warning
from kubectl_plugins.model.diff import Affected, Difference
from kubectl_plugins.model.finding import Finding, Ref
from kubectl_plugins.model.wording import counted, listed
from kubectl_plugins.upgrades.preview import Preview
from kubectl_plugins.upgrades.resources import SchemaChange, check_resources, is_reported, pruning_schemas
from kubectl_plugins.upgrades.schemas import NOT_EVALUATED
from kubectl_plugins.upgrades.stored_versions import stored_version_cure


def preview_crd(preview: Preview, new: Obj, *, owner: str, is_validated: bool) -> None:
    """`owner` is the installed operator that has it. If it `is_validated`, a resource that won't fit fails it."""
    found = preview.snapshot.list(CRD, name=new.name)
    if found.absent:
        preview.differences.append(Difference("crd", "added", new.name, listed(served_versions(new))))
    if not (preview.sees(found, new, f"CRD {new.name}") and (live := found.first)):
        return
    if is_changed := crd_differs(new, live):
        preview.differences.append(
            Difference("crd", "changed", new.name, "; ".join(_changes(live, new)) or "keeps its fields")
        )
    if dropped := dropped_stored_versions(live, new):
        advice, fix = stored_version_cure(preview.origin, live, dropped, owner, preview.subject.namespace)
        message = f"it drops {listed(dropped)} of CRD {new.name}, which is a stored version"
        advice += ", and then try again:" if fix else "."
        preview.found(codes.DROPS_STORED_VERSION.at(live, message, advice=advice, fix=fix))
    if new.text("spec.scope") != live.text("spec.scope"):
        message = f"it changes the scope of CRD {new.name}, which the server refuses"
        preview.found(
            codes.IMMUTABLE_CHANGE.at(live, message, advice="That takes deleting the CRD, and its resources.")
        )
    if is_changed or is_validated:
        _Resources(preview, live, new, is_validated).check()


def _changes(live: Obj, new: Obj) -> Iterator[str]:
    before, after = served_versions(live), served_versions(new)
    if added := [version for version in after if version not in before]:
        yield f"serves {listed(added)} too"
    if removed := [version for version in before if version not in after]:
        yield f"no longer serves {listed(removed)}"
    if storage_version(live) != storage_version(new):
        yield f"stores {storage_version(new)}"
    old, fresh = fields_of(live), fields_of(new)
    for verb, paths in (("removes", old - fresh), ("adds", fresh - old)):
        outermost = (
            path.partition(".") for path in paths if path.rpartition(".")[0] in old & fresh and "[]" not in path[-2:]
        )
        if fields := sorted({path for _, _, path in outermost}):
            yield f"{verb} {listed(fields, 3)}"


class _Resources:
    def __init__(self, preview: Preview, live: Obj, new: Obj, is_validated: bool) -> None:
        self._preview, self._live, self._new, self._is_validated = preview, live, new, is_validated
        self._stored = defined_kind(live)

    def check(self) -> None:
        stored = self._stored.api_version.rpartition("/")[2]
        kept = [version for version in served_versions(self._live) if version in served_versions(self._new)]
        versions = dict.fromkeys([stored, *kept] if served_versions(self._live) else ())
        for version in versions:
            kind = self._stored._replace(api_version=f"{self._stored.group}/{version}")
            change = self._change(version, validates=version in kept, prunes=version == stored)
            found = check_resources(self._preview.snapshot, kind, change)
            if found.failure.reason is Reason.CONVERSION_FAILED and self._is_validated and version in kept:
                self._preview.found(self._unconvertible(found))
            elif self._preview.sees(found, self._live, f"the resources of {self._live.name}"):
                self._judge(kind, found, version)
        if converts_by_webhook(self._new) and storage_version(self._new) != stored:
            message = f"what the new conversion webhook of CRD {self._new.name} makes of its resources is not evaluated"
            self._preview.found(codes.NOT_EVALUATED.at(self._live, message))

    def _change(self, version: str, *, validates: bool, prunes: bool) -> SchemaChange:
        return SchemaChange(
            old=schema_of(self._live, version),
            validating=schema_of(self._new, version) if validates else Obj(),
            pruning=pruning_schemas(self._new, version) if prunes else (),
            applies_defaults=not self._is_validated,
        )

    def _unconvertible(self, found: Listing) -> Finding:
        return WEBHOOK_UNAVAILABLE.at(
            self._live,
            f"the conversion webhook of CRD {self._live.name} is down, and the upgrade has to read its resources",
            evidence=found.error,
            advice="Get the installed version's webhook to answer first. To see why it doesn't:",
            fix=self._preview.origin.plugin("op-status", f"crd/{self._live.name}"),
        )

    def _judge(self, kind: Kind, found: Listing, version: str) -> None:
        def rejected(*, evaluated: bool) -> Callable[[Obj], Mapping[str, str]]:
            return lambda resource: {
                path: why for path, why in resource["rejected"].items() if (why != NOT_EVALUATED) == evaluated
            }

        def dropped_from_status(resource: Obj) -> Mapping[str, str]:
            return {path: "is removed" for path in resource["dropped"] if is_reported(path, self._live)}

        def note(
            cause: Cause, fields: Callable[[Obj], Mapping[str, str]], what: str, advice: str = ""
        ) -> Finding | None:
            faults = ((resource, fields(resource)) for resource in found)
            hurt = [Affected(cause.code, kind, Ref.to(resource), paths) for resource, paths in faults if paths]
            self._preview.affected += hurt
            message = f"the new {version} of CRD {kind.resource} {what} {counted(len(hurt), 'resource')}"
            return cause.at(self._live, message, advice=advice) if hurt else None

        fails = self._is_validated and not converts_by_webhook(self._new)
        advice = (
            "Correct or delete those first. A field that only the new schema has cannot be set before the upgrade."
            if fails
            else "That doesn't stop the upgrade, but later edits of them can fail."
        )
        rejection = note(codes.RESOURCES_REJECTED, rejected(evaluated=True), "rejects", advice)
        doubt = note(codes.CANNOT_PREVIEW, rejected(evaluated=False), "has a format that we cannot check on")
        self._preview.found(*(finding if fails else as_warning(finding) for finding in (rejection, doubt) if finding))
        advice = "That doesn't stop the upgrade, but the server refuses an edit that leaves such a field invalid."
        self._preview.found(
            note(codes.RULES_BROKEN, itemgetter("failed"), "has a CEL rule that rejects", advice),
            note(codes.NOT_EVALUATED, itemgetter("unevaluated"), "has a CEL rule that we cannot evaluate on"),
        )
        self._preview.found(note(codes.STATUS_DROPPED, dropped_from_status, "drops fields from the status of"))
