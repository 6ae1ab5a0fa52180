"""The kind that a CustomResourceDefinition defines."""

from kubectl_plugins.cluster.kinds import Kind
from kubectl_plugins.cluster.objects import Obj


def defined_kind(crd: Obj) -> Kind:
    """In its storage version if that is served, since no conversion webhook has to work for that."""
    versions = sorted(crd.parts("spec.versions"), key=lambda v: (v.get("served") is not True, not v.get("storage")))
    api_version = f"{crd.text('spec.group')}/{versions[0].text('name') if versions else 'v1'}"
    return Kind(
        api_version, crd.text("spec.names.kind"), crd.text("spec.names.plural"), crd.at("spec.scope") != "Cluster"
    )
