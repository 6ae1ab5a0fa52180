"""What a ClusterServiceVersion says about itself."""

from __future__ import annotations

from collections.abc import Iterable

from kubectl_plugins.cluster.objects import Obj, parse_object
from kubectl_plugins.cluster.queries import Listing
from kubectl_plugins.cluster.selectors import Selector
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.olm.api.kinds import CSV
from kubectl_plugins.ownership.rbac import Account

COPIED_FROM = "olm.copiedFrom"
TARGETS_ANNOTATION = "olm.targetNamespaces"
OWNER = "olm.owner"
OWNED = Selector.parse(OWNER)
ORIGINALS, _COPIES = Selector.parse(f"!{COPIED_FROM}"), Selector.parse(COPIED_FROM)


def is_copy(csv: Obj) -> bool:
    """A copy mirrors its source's phase, so it can read Succeeded with nothing running beside it."""
    source = csv.annotations.get("olm.operatorNamespace", csv.namespace)
    says_so = csv.is_whole and csv.text("status.reason") == "Copied"
    return COPIED_FROM in csv.labels or says_so or source != csv.namespace


def source_namespace(copy: Obj) -> str:
    return copy.labels.get(COPIED_FROM) or copy.annotations.get("olm.operatorNamespace", "")


def originals(snapshot: Snapshot, namespace: str | None) -> Listing:
    found = snapshot.list(CSV, namespace, labels=ORIGINALS)
    return Listing(tuple(csv for csv in found if not is_copy(csv)), found.gap)


def copies(snapshot: Snapshot, namespace: str | None) -> Listing:
    """Metadata only: a copy is as large as its source, and there may be thousands."""
    labelled = snapshot.list(CSV, namespace, labels=_COPIES, metadata_only=True)
    unlabelled = filter(is_copy, snapshot.list(CSV, namespace, labels=ORIGINALS))
    return Listing((*labelled, *unlabelled), labelled.gap)


def property_values(properties: str, type_: str) -> list[Obj]:
    """The values of one type in a bundle's properties, which OLM passes around as JSON text."""
    return [entry.part("value") for entry in parse_object(properties).parts("properties") if entry.get("type") == type_]


def _properties(csv: Obj, type_: str) -> list[Obj]:
    return property_values(csv.annotations.get("operatorframework.io/properties", ""), type_)


def package_of(csv: Obj) -> str:
    """Empty for a CSV that came from no catalog."""
    return next((value.text("packageName") for value in _properties(csv, "olm.package")), "")


def _api(definition: Obj) -> str:
    group = definition.text("group") or definition.text("name").partition(".")[2]
    return f"{definition.text('kind')}.{definition.text('version')}.{group}"


def declared_apis(spec: Obj, side: str) -> set[str]:
    """The `owned` or `required` APIs of a CSV's spec or a package's description, as `Kind.version.group`."""
    return set(map(_api, spec.parts(f"customresourcedefinitions.{side}") + spec.parts(f"apiservicedefinitions.{side}")))


def provided_apis(csv: Obj) -> set[str]:
    """It works on a copy's metadata too."""
    declared = declared_apis(csv.part("spec"), "owned") if csv.is_whole else None
    return declared or set(map(_api, _properties(csv, "olm.gvk")))


def crd_names(csv: Obj, side: str = "owned") -> list[str]:
    return sorted({crd.text("name") for crd in csv.parts(f"spec.customresourcedefinitions.{side}")} - {""})


def providers(csv: Obj, candidates: Iterable[Obj]) -> list[Obj]:
    """The candidates that provide an API or package which `csv` requires."""
    apis = declared_apis(csv.part("spec"), "required") | set(map(_api, _properties(csv, "olm.gvk.required")))
    packages = {value.text("packageName") for value in _properties(csv, "olm.package.required")} - {""}
    if not (apis or packages):
        return []
    return [other for other in candidates if apis & provided_apis(other) or package_of(other) in packages]


def latest(csvs: Iterable[Obj]) -> list[Obj]:
    """Of CSVs in one namespace, those that no other is replacing."""
    csvs = list(csvs)
    replaced = {csv.text("spec.replaces") for csv in csvs if csv.text("spec.replaces") != csv.name}
    return [csv for csv in csvs if csv.name not in replaced]


def dependencies(csv: Obj, neighbours: Iterable[Obj]) -> list[Obj]:
    """The CSVs beside it that it needs, directly or not."""
    if not (candidates := [neighbour for neighbour in latest(neighbours) if neighbour.name != csv.name]):
        return []
    found = {csv.name: csv}
    pending = [csv]
    while pending:
        fresh = [other for other in providers(pending.pop(), candidates) if other.name not in found]
        found.update((other.name, other) for other in fresh)
        pending += fresh
    return list(found.values())[1:]


def predecessors(csv: Obj, neighbours: Listing) -> list[Obj]:
    """The CSVs that it replaces and that are still there, the latest first."""
    chain = [csv]
    while (name := chain[-1].text("spec.replaces")) and (older := neighbours.named(name)) and older not in chain:
        chain.append(older)
    return chain[1:]


def is_owned_by(subject: Obj, csv: Obj) -> bool:
    labels = subject.labels
    by_label = (labels.get("olm.owner"), labels.get("olm.owner.namespace")) == (csv.name, csv.namespace)
    return by_label or any(owner.get("uid") == csv.uid for owner in subject.parts("metadata.ownerReferences"))


def accounts(snapshot: Snapshot, csv: Obj) -> list[Account]:
    rules: dict[str, list[Obj]] = {}
    for permission in csv.parts("spec.install.spec.permissions"):
        rules.setdefault(permission.text("serviceAccountName"), []).extend(permission.parts("rules"))
    found = (Account(snapshot, csv.namespace, name, account_rules) for name, account_rules in rules.items())
    return [account for account in found if account.wanted]


def converted_crds(csv: Obj) -> set[str]:
    return {name for webhook in csv.parts("spec.webhookdefinitions") for name in webhook.texts("conversionCRDs")}
