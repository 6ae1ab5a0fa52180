"""What a CustomResourceDefinition defines, and whether two of them define the same."""

import re
from collections.abc import Iterator
from typing import Any

from kubectl_plugins.cluster.kinds import Kind
from kubectl_plugins.cluster.objects import Obj, contains

_BUILT_IN = re.compile(
    r"[a-z]*|(admissionregistration|apiextensions|apiregistration|authentication|authorization|certificates"
    r"|coordination|discovery|events|flowcontrol\.apiserver|networking|node|rbac\.authorization|resource"
    r"|scheduling|storage)\.k8s\.io"
)
_DATA = ("default", "example", "enum")  # in a schema, these hold the user's values, where even false and "" count
NO_CONVERSION = {"spec": {"conversion": {"strategy": "None", "webhook": None}}}  # as a merge patch


def resource_type_of(crd: Obj) -> str:
    """The `type` of its resources."""
    return f"{crd.text('spec.names.kind').lower()}.{crd.text('spec.group')}"


def defined_kind(crd: Obj) -> Kind:
    """In its storage version if that is served, since no conversion webhook has to work for that."""
    versions = sorted(
        crd.parts("spec.versions"), key=lambda entry: (entry.get("served") is not True, not entry.get("storage"))
    )
    api_version = f"{crd.text('spec.group')}/{versions[0].text('name') if versions else 'v1'}"
    return Kind(
        api_version, crd.text("spec.names.kind"), crd.text("spec.names.plural"), crd.at("spec.scope") != "Cluster"
    )


def crd_differs(wanted: Obj, live: Obj) -> bool:
    """Conversion is left out: kustomize patches it in at deployment, so the source never shows it."""
    same_versions = _stored(wanted.at("spec.versions")) == _stored(live.at("spec.versions"))
    return not (same_versions and contains(live.get("spec"), spec_fields(wanted, "names", "scope")))


def spec_fields(crd: Obj, *keys: str) -> dict[str, Any]:
    return {key: crd.at(f"spec.{key}") for key in keys}


def _stored(node: Any, key: str = "") -> Any:
    """A part of a CRD without the empty values that the server doesn't store."""
    if key in _DATA:
        return node
    if isinstance(node, list):
        return [_stored(item) for item in node]
    if not isinstance(node, dict):
        return node
    return {name: _stored(value, name) for name, value in node.items() if not _is_omitted(name, value)}


def _is_omitted(key: str, value: Any) -> bool:
    if key in _DATA:
        return value is None
    return value is False or value in (None, "", []) or (key in ("properties", "priority") and not value)


def storage_version(crd: Obj) -> str:
    return next((entry.text("name") for entry in crd.parts("spec.versions") if entry.get("storage") is True), "")


def is_built_in(group: str) -> bool:
    """Whether Kubernetes itself serves this API group, or once did. Add-ons too have groups under k8s.io."""
    return bool(_BUILT_IN.fullmatch(group))


def guessed_plural(kind: str) -> str:
    """As kubebuilder names a CRD."""
    name = re.sub("(?<=[^aeiou])y$", "ie", kind.lower())
    return name + ("es" if name.endswith(("s", "x", "ch", "sh")) else "s")


def fields_of(crd: Obj) -> set[str]:
    """Each version that it serves, and each field of those, such as `v1.spec.size`."""
    served = (entry for entry in crd.parts("spec.versions") if entry.get("served") is True)
    return {path for entry in served for path in field_paths(entry.part("schema.openAPIV3Schema"), entry.text("name"))}


def fields_lacking(crd: Obj, other: Obj) -> set[str]:
    """Those of `other`. Mostly the two are equal, which is far quicker to see."""
    return set() if crd.at("spec.versions") == other.at("spec.versions") else fields_of(other) - fields_of(crd)


def field_paths(schema: Obj, path: str = "") -> Iterator[str]:
    yield path
    for name, child in schema.part("properties").items():
        yield from field_paths(Obj(child) if isinstance(child, dict) else Obj(), f"{path}.{name}")
    for key in ("items", "additionalProperties"):
        if child := schema.part(key):
            yield from field_paths(child, f"{path}[]")


def dropped_stored_versions(live: Obj, new: Obj) -> list[str]:
    return sorted(
        set(live.texts("status.storedVersions")) - {entry.text("name") for entry in new.parts("spec.versions")}
    )


def served_versions(crd: Obj) -> list[str]:
    return [entry.text("name") for entry in crd.parts("spec.versions") if entry.get("served") is True]


def schema_of(crd: Obj, version: str) -> Obj:
    found = (entry for entry in crd.parts("spec.versions") if entry.get("name") == version)
    return next(found, Obj()).part("schema.openAPIV3Schema")


def has_status_subresource(crd: Obj) -> bool:
    """Then a status is its operator's to write again. Otherwise it is a field like any other."""
    return any("status" in entry.part("subresources") for entry in crd.parts("spec.versions"))


def converts_by_webhook(crd: Obj) -> bool:
    return crd.text("spec.conversion.strategy") == "Webhook"


def plural_of(crd_name: str) -> str:
    return crd_name.partition(".")[0]


def group_of(crd_name: str) -> str:
    return crd_name.partition(".")[2]
