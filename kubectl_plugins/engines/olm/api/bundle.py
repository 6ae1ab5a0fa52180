"""The objects that an InstallPlan would apply. They are in its steps, or in a ConfigMap that those refer to."""

from __future__ import annotations

import base64
import gzip
import io
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from kubectl_plugins.cluster.kinds import CONFIG_MAP, SECRET, Kind
from kubectl_plugins.cluster.objects import Obj, parse_object
from kubectl_plugins.cluster.probes import refused
from kubectl_plugins.cluster.queries import Gap, Listing, Probe, Reply
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.support.files import FileError, decode, parse_documents

_MOST_BYTES = 64 * 2**20
_REFERENCE = ("kind", "name", "namespace", "catalogSourceName", "catalogSourceNamespace")


@dataclass(frozen=True, kw_only=True)
class ReadBundle(Probe):
    """The answer has its objects. Of a Secret, that is only the name."""

    kind = Kind("v1", "UnpackedBundle", "configmaps")
    is_private = is_constant = is_read = True

    name: str

    def request(self) -> tuple[str, Any]:
        return CONFIG_MAP.path(self.namespace, self.name), None

    def answer(self, reply: Reply) -> Listing:
        if not reply.ok:
            return refused(reply)
        try:
            return Listing(tuple(map(_without_secrets, _objects_in(reply.document))))
        except (FileError, ValueError, OSError, EOFError, zlib.error):
            return Listing(gap=Gap.UNAVAILABLE, error=f"ConfigMap {self.name} is damaged")


def _objects_in(stored: Obj) -> Iterator[Obj]:
    texts = stored.table("data")
    for name, encoded in stored.table("binaryData").items():
        data = gzip.GzipFile(fileobj=io.BytesIO(base64.b64decode(base64.b64decode(encoded)))).read(_MOST_BYTES)
        texts[name] = decode(data, name)
    for name, text in texts.items():
        first = next(parse_documents(text, name, repeats_allowed=True), None)  # OLM reads no further
        if isinstance(first, dict) and Obj(first).kind:
            yield Obj(first)


def _without_secrets(item: Obj) -> Obj:
    return Obj(apiVersion="v1", kind=item.kind, metadata={"name": item.name}) if item.kind == SECRET.name else item


def planned_objects(snapshot: Snapshot, plan: Obj, csv_name: str) -> Listing:
    if reference := bundle_reference(plan, csv_name):
        return snapshot.probe(ReadBundle(namespace=reference.text("namespace"), name=reference.text("name")))
    return Listing(tuple(_without_secrets(manifest) for manifest in _manifests(plan, csv_name) if manifest.kind))


def bundle_reference(plan: Obj, csv_name: str) -> Obj:
    """A ConfigMap of the bundle's own has the same kind."""
    return next((manifest for manifest in _manifests(plan, csv_name) if all(map(manifest.text, _REFERENCE))), Obj())


def _manifests(plan: Obj, csv_name: str) -> list[Obj]:
    steps = (step for step in plan.parts("status.plan") if step.text("resolving") == csv_name)
    return [parse_object(step.text("resource.manifest")) for step in steps]


def objects_of(csv: Obj, *, is_global: bool) -> Iterator[Obj]:
    """What OLM derives from a CSV, as far as a comparison needs it."""
    for deployment in csv.parts("spec.install.spec.deployments"):
        yield Obj(kind="Deployment", metadata={"name": deployment.text("name")}, spec=deployment.part("spec"))
    for key, scope in (("permissions", "Cluster" if is_global else ""), ("clusterPermissions", "Cluster")):
        for index, permission in enumerate(csv.parts(f"spec.install.spec.{key}")):
            role = Obj(kind=f"{scope}Role", metadata={"name": f"{key} {index}"}, rules=permission.parts("rules"))
            subjects = [{"kind": "ServiceAccount", "name": permission.text("serviceAccountName")}]
            yield role
            yield Obj(kind=f"{scope}RoleBinding", roleRef={"kind": role.kind, "name": role.name}, subjects=subjects)
    for webhook in csv.parts("spec.webhookdefinitions"):
        kind = webhook.text("type").replace("AdmissionWebhook", "WebhookConfiguration")
        yield Obj(kind=kind, webhooks=[webhook | {"name": webhook.text("generateName")}])
