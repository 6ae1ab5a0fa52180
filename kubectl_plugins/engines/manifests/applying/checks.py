"""All that can be checked of the manifests before the first write."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import reduce
from operator import getitem
from typing import Any

from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.crds import defined_kind, schema_of, served_versions
from kubectl_plugins.cluster.gathering import gather
from kubectl_plugins.cluster.kinds import CRD, NAMESPACE, Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.resource_types import served_kind
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.cluster.threads import in_parallel
from kubectl_plugins.engines.api.checks import managed_elsewhere
from kubectl_plugins.engines.api.gitops import check_owners
from kubectl_plugins.engines.api.registry import appliers
from kubectl_plugins.engines.manifests.applying.entry import Entry
from kubectl_plugins.engines.manifests.applying.excuses import Excuses
from kubectl_plugins.engines.manifests.applying.refusals import denial, in_terms_of
from kubectl_plugins.engines.manifests.applying.trial import try_out
from kubectl_plugins.engines.manifests.reading import placed
from kubectl_plugins.model.codes import (
    ENGINE_NOT_FOUND,
    INVALID_MANIFEST,
    NAMESPACE_NOT_FOUND,
    NOT_CHECKED_YET,
    Refused,
)
from kubectl_plugins.model.finding import Finding, Ref, State
from kubectl_plugins.model.manifest import Manifest
from kubectl_plugins.model.wording import listed
from kubectl_plugins.ownership.marks import managing_tool
from kubectl_plugins.support.errors import ApiError
from kubectl_plugins.upgrades.schemas import NOT_EVALUATED, field_path, pruned


class Input:
    """The manifests, checked. It raises Refused with every fault that it finds."""

    def __init__(
        self, cluster: Cluster, manifests: Sequence[Manifest], namespace: str | None, *, may_write: bool
    ) -> None:
        self._cluster, self._may_write = cluster, may_write
        self.namespace = namespace or cluster.namespace
        self.findings: list[Finding] = []
        self._unchecked: dict[Entry, str] = {}
        self._crds = {
            (manifest.object.text("spec.group"), manifest.object.text("spec.names.kind")): manifest.object
            for manifest in manifests
            if manifest.is_a(CRD)
        }
        self._appliers = appliers()
        self.entries = self._distinct(
            gather(cluster, lambda snapshot: [self._entry(snapshot, manifest) for manifest in manifests])
        )
        crds = {entry.object.name: entry for entry in self.entries if entry.manifest.is_a(CRD)}
        for entry in self.entries:
            entry.crd = crds.get(entry.kind.resource) if entry.kind else None
        self.findings += gather(cluster, lambda snapshot: list(self._check_together(snapshot, namespace)))
        self._refuse_faults()
        catalogs = [entry for entry in self.entries if entry.applier and not entry.is_operator]
        others = [entry for entry in self.entries if entry.is_operator or not entry.applier]
        for entries in (catalogs, others):
            self.findings += (finding for found in in_parallel(self._check_alone, entries) for finding in found)
        self._weigh_refusals()
        self._refuse_faults()
        for why in dict.fromkeys(self._unchecked[entry] for entry in self.entries if entry in self._unchecked):
            titles = [entry.manifest.title for entry in self.entries if self._unchecked.get(entry) == why]
            self.findings.append(
                NOT_CHECKED_YET.at(Ref("Manifest", ""), f"not checked yet, {why}: {listed(titles, 5)}")
            )

    @property
    def manifests(self) -> list[Manifest]:
        return [entry.manifest for entry in self.entries]

    def check_owners(self, snapshot: Snapshot, *, force: bool) -> list[Finding]:
        changing = (entry.live for entry in self.entries if entry.live and entry.is_changed and not entry.applier)
        return check_owners(snapshot, changing, force=force)

    def catalogs_of(self, operator: Entry) -> list[Entry]:
        applier = operator.applier
        others = (other for other in self.entries if other.applier is applier and not other.is_operator)
        return [other for other in others if applier and applier.uses(operator.object, other.object)]

    def _refuse_faults(self) -> None:
        if faults := [finding for finding in self.findings if finding.state is not State.READY]:
            raise Refused(*faults)

    def _entry(self, snapshot: Snapshot, manifest: Manifest) -> Entry:
        item, crd = manifest.object, self._crds.get((manifest.group, manifest.object.kind))
        kind = served = served_kind(snapshot, item)
        if not kind and crd and item.text("apiVersion").rpartition("/")[2] in served_versions(crd):
            kind = defined_kind(crd)._replace(api_version=item.text("apiVersion"))
        applier = next(
            (
                candidate
                for candidate in self._appliers
                if manifest.is_a(*filter(None, [candidate.operator_kind, candidate.catalog_kind]))
            ),
            None,
        )
        return Entry(placed(manifest, kind, self.namespace) if kind else manifest, kind, bool(served), applier)

    def _distinct(self, entries: list[Entry]) -> list[Entry]:
        first: dict[tuple[str, Ref], Entry] = {}
        for entry in entries:
            earlier = first.setdefault((entry.manifest.group, Ref.to(entry.object)), entry)
            if earlier.object != entry.object:
                self._invalid(entry, f"is also at {earlier.manifest.position}, with other content")
        return list(first.values())

    def _invalid(self, entry: Entry, fault: str) -> None:
        self.findings.append(_invalid(entry, fault))

    def _check_together(self, snapshot: Snapshot, named_namespace: str | None) -> Iterator[Finding]:
        has_operators = any(entry.is_operator for entry in self.entries)
        made = {entry.object.name for entry in self.entries if entry.manifest.is_a(NAMESPACE)}
        for entry in self.entries:
            manifest, item = entry.manifest, entry.object
            if not entry.kind and entry.applier:
                what = f"{entry.applier.title}'s {item.kind} as {item.text('apiVersion')}"
                message = f"context {snapshot.origin.context} doesn't serve {what}"
                yield manifest.located(
                    ENGINE_NOT_FOUND.at(item, message, advice="Check that this is the cluster you mean.")
                )
            elif not entry.kind and not (
                entry.is_custom and has_operators and (manifest.group, item.kind) not in self._crds
            ):
                yield _invalid(
                    entry,
                    f"is of a kind that neither the cluster nor these manifests have in {item.text('apiVersion')}",
                )
            if named_namespace and item.namespace not in ("", named_namespace):
                yield _invalid(entry, f"is for namespace {item.namespace}, and -n says {named_namespace}")
            place = entry.place
            found = snapshot.list(NAMESPACE, name=place, metadata_only=True) if place else None
            if found is not None and (found.first.deleting or (found.absent and place not in made)):
                message = f"namespace {place} of {manifest.title} {'is being deleted' if found else 'does not exist'}"
                advice = "Wait until it is gone." if found else "Add it to the manifests, or add --create-namespace."
                yield manifest.located(NAMESPACE_NOT_FOUND.at(Ref(NAMESPACE.name, place), message, advice=advice))
        for applier in self._appliers:
            yield from applier.check(snapshot, self.manifests)

    def _check_alone(self, entry: Entry) -> list[Finding]:
        crd = self._crds.get((entry.manifest.group, entry.object.kind))
        if crd and (faults := _against_schema(entry.object, crd)):
            return [_invalid(entry, f"doesn't fit its CRD: {listed(faults, 3)}")]
        if not (entry.kind and entry.is_served):
            self._unchecked[entry] = "since their CRD isn't there"
            return []
        try:
            return self._ask_the_server(entry, entry.kind)
        except Refused as refusal:
            return [in_terms_of(entry.manifest, finding) for finding in refusal.findings]
        except ApiError as error:
            entry.refusal = error
            return []

    def _ask_the_server(self, entry: Entry, kind: Kind) -> list[Finding]:
        cluster, wanted, applier = self._cluster, entry.object, entry.applier
        entry.live = cluster.get(kind, wanted.name, wanted.namespace)
        if entry.live.deleting:
            return [_invalid(entry, "is being deleted, and would go with what we apply")]
        if applier and entry.is_operator:
            if any(catalog.is_changed for catalog in self.catalogs_of(entry)):
                self._unchecked[entry] = "since their catalog doesn't serve"
            else:
                entry.prepared = wanted = gather(
                    cluster, lambda seen: applier.prepare(seen, entry.object, self.manifests, cluster.now())
                )
        entry.tried = tried = try_out(cluster, kind, wanted, entry.live)
        found = [gather(cluster, lambda seen: applier.check_result(seen, tried))] if applier else []
        # What Flux or Argo CD means for the other objects is weighed for all of them together.
        is_to_warn = entry.is_operator and (applier or managing_tool(tried.before) not in ("Flux", "Argo CD"))
        if is_to_warn and entry.is_changed and not managed_elsewhere(wanted):
            found.append(managed_elsewhere(tried.before))
        return [entry.manifest.located(finding) for finding in (*found, *tried.findings) if finding]

    def _weigh_refusals(self) -> None:
        refusals = [(entry, entry.refusal) for entry in self.entries if entry.refusal]
        if not refusals:
            return
        excuses = Excuses(self.entries, may_write=self._may_write)
        reasons = gather(self._cluster, lambda seen: [excuses.find(seen, *refusal) for refusal in refusals])
        for (entry, error), why in zip(refusals, reasons, strict=True):
            if why:
                self._unchecked.setdefault(entry, why)
            else:
                self.findings.append(denial(entry.manifest, error))


def _invalid(entry: Entry, fault: str) -> Finding:
    return entry.manifest.located(INVALID_MANIFEST.at(entry.object, f"{entry.manifest.title} {fault}"))


def _against_schema(item: Obj, crd: Obj) -> list[str]:
    from kubectl_plugins.upgrades.validation import Validator

    if not (schema := schema_of(crd, item.text("apiVersion").rpartition("/")[2])):
        return []
    faults = Validator(schema, Obj(), applies_defaults=True).faults(item)
    # A webhook may yet fill in what is required.
    sure = [f"{path} {why}" for path, why in faults.items() if why not in (NOT_EVALUATED, "is required")]
    given: Any = item  # in a manifest, a null asks for the default
    unknown = (path for path in pruned(item, schema) if reduce(getitem, path, given) is not None)
    return [*(f"{field_path(path)} is unknown" for path in unknown), *sure]
