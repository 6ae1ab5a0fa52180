"""--enforce-rbac: a token of the operator's own ServiceAccount."""

from __future__ import annotations

from collections.abc import Sequence

from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.kinds import (
    CLUSTER_ROLE,
    CLUSTER_ROLE_BINDING,
    NAMESPACE,
    ROLE,
    ROLE_BINDING,
    SERVICE_ACCOUNT,
    Kind,
)
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.dev.manifests import ProjectManifests
from kubectl_plugins.dev.sandbox.roles import is_for_account
from kubectl_plugins.dev.settings import Narrator
from kubectl_plugins.dev.writing import write_to_sandbox
from kubectl_plugins.model.writes import Apply, Remove
from kubectl_plugins.support.errors import ApiError, Error

_TOKEN_SECONDS = 24 * 3600  # each start gets a new one


class OperatorAccount:
    """In a sandbox it makes the account and its roles. On a cluster it makes nothing: the deployed ones count."""

    def __init__(self, cluster: Cluster, say: Narrator, *, in_sandbox: bool, deployed: Sequence[Obj]) -> None:
        self._cluster, self._say, self._in_sandbox, self._deployed = cluster, say, in_sandbox, deployed
        self._made: dict[tuple[Kind, str], Obj] = {}
        self._announced = ""

    def token(self, manifests: ProjectManifests, namespaces: Sequence[str], also_allowed: Sequence[str]) -> str:
        """`namespaces` are those that it watches, and `also_allowed` the API groups that op-dev has it write."""
        deployment = next(iter(self._deployed), manifests.deployment)
        if not deployment:
            raise Error(
                "the project has no Deployment manifest to name its ServiceAccount", fix="Leave --enforce-rbac out."
            )
        name = deployment.text("spec.template.spec.serviceAccountName") or "default"
        namespace = (
            deployment.namespace if self._deployed else manifests.deployed_namespace
        ) or self._cluster.namespace
        try:
            if self._in_sandbox:
                self._make(manifests, name, namespace, namespaces, also_allowed)
            body = {"spec": {"expirationSeconds": _TOKEN_SECONDS}}
            answer = self._cluster.request("POST", f"{SERVICE_ACCOUNT.path(namespace, name)}/token", body=body)
        except ApiError as error:
            fix = "Deploy the operator's RBAC there first, or use --sandbox." if error.status == 404 else error.fix
            raise Error(
                f"the operator cannot run as ServiceAccount {namespace}/{name}: {error.message}", fix=fix
            ) from None
        if self._announced != (title := f"{namespace}/{name}"):
            self._announced = title
            self._say.note(f"The operator runs as ServiceAccount {title}")
        return answer.text("status.token")

    def _make(
        self, manifests: ProjectManifests, name: str, home: str, watched: Sequence[str], groups: Sequence[str]
    ) -> None:
        subject = {"kind": SERVICE_ACCOUNT.name, "name": name, "namespace": home}
        places = list(dict.fromkeys([home, *watched]))
        wanted = {(NAMESPACE, place): _object(NAMESPACE, place, "") for place in places}
        wanted[SERVICE_ACCOUNT, name] = _object(SERVICE_ACCOUNT, name, home)
        rules = [{"apiGroups": [group], "resources": ["*"], "verbs": ["*"]} for group in groups]
        extra = [
            _object(CLUSTER_ROLE, "op-dev", "", rules=rules),
            _object(
                CLUSTER_ROLE_BINDING,
                "op-dev",
                "",
                subjects=[subject],
                roleRef={"kind": CLUSTER_ROLE.name, "name": "op-dev"},
            ),
        ]
        for kind in (CLUSTER_ROLE, ROLE, CLUSTER_ROLE_BINDING, ROLE_BINDING):
            additions = [addition for addition in extra if groups and addition.kind == kind.name]
            for rbac_object in (*manifests.of_kind(kind), *additions):
                body = {key: rbac_object[key] for key in ("rules", "roleRef") if rbac_object.get(key)}
                if "roleRef" in body:
                    body["subjects"] = [subject] if is_for_account(rbac_object, name) else []
                for place in places if kind.namespaced else [""]:
                    wanted[kind, f"{place}/{rbac_object.name}"] = _object(kind, rbac_object.name, place, **body)
        for (kind, key), made in self._made.items():
            is_outdated = kind.group == ROLE.group and wanted.get((kind, key)) != made  # a roleRef cannot be changed
            if is_outdated and (live := self._cluster.get(kind, made.name, made.namespace)):
                write_to_sandbox(self._cluster, Remove(kind, live))
        for (kind, key), manifest in wanted.items():
            if self._made.get((kind, key)) != manifest:
                write_to_sandbox(self._cluster, Apply(kind, manifest))
        self._made = wanted


def _object(kind: Kind, name: str, namespace: str, **body: object) -> Obj:
    metadata = {"name": name, **({"namespace": namespace} if namespace else {})}
    return Obj(apiVersion=kind.api_version, kind=kind.name, metadata=metadata, **body)
