"""What the project's own roles allow its operator, and what a call of it needs. Pure."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from kubectl_plugins.cluster.crds import guessed_plural
from kubectl_plugins.cluster.kinds import CLUSTER_ROLE, CLUSTER_ROLE_BINDING, ROLE, ROLE_BINDING
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.dev.manifests import ProjectManifests
from kubectl_plugins.ownership.rbac import Permission, permissions_in, role_of, subjects_of

_READING = ("get", "list", "watch")


@dataclass(frozen=True)
class NeededRule:
    permission: Permission
    namespace: str
    why: str = ""
    is_everywhere: bool = True  # and not only on the clusters that enforce it

    @property
    def verbs(self) -> tuple[str, ...]:
        """A cached read takes all three."""
        return _READING if self.permission.verb in ("list", "watch") else (self.permission.verb,)

    def complaint(self, place: str) -> str:
        where = f"in {place}" if self.namespace else "across the cluster"
        what = f"{self.permission.verb} {self.permission.qualified_resource}"
        return f"the operator's roles don't let it {what} {where}{self.why}"

    def remedy(self, has_markers: bool) -> tuple[str, str]:
        """Advice, and the line to add."""
        return ("Add this marker:", self.as_marker()) if has_markers else ("Add this rule to its role:", self.as_yaml())

    def as_marker(self) -> str:
        group, resource = self.permission.group or "core", self.permission.resource
        return f"// +kubebuilder:rbac:groups={group},resources={resource},verbs={';'.join(self.verbs)}"

    def as_yaml(self) -> str:
        group, resource = self.permission.group, self.permission.resource
        return f'- {{apiGroups: ["{group}"], resources: [{resource}], verbs: [{", ".join(self.verbs)}]}}'


class Roles:
    """What is bound in a namespace counts in the operator's `own` ones, wherever it would be deployed.

    With None for those, it counts in every namespace.
    """

    def __init__(
        self, manifests: ProjectManifests, own: Collection[str] | None, built_in: Collection[Obj] = ()
    ) -> None:
        self._crds, self._own = manifests.crds, None if own is None else {*own, manifests.deployed_namespace} - {""}
        self._everywhere: list[Obj] = []
        self._locally: list[Obj] = []
        roles = manifests.of_kind(ROLE, CLUSTER_ROLE)
        bindings = manifests.of_kind(ROLE_BINDING, CLUSTER_ROLE_BINDING)
        self.exist = bool(roles or bindings)
        for role in (*roles, *built_in):
            if bindings:
                granting = [binding for binding in bindings if _binds(binding, role, manifests)]
            else:
                granting = [role] if role in roles else []
            for grant in granting:
                rules = self._everywhere if grant.kind.startswith("Cluster") else self._locally
                rules.extend(role.parts("rules"))

    def allow(self, need: NeededRule) -> bool:
        is_at_home = self._own is None or need.namespace in self._own
        rules = [*self._everywhere, *self._locally] if is_at_home else self._everywhere
        return any(map(need.permission.is_granted_by, rules))

    def lacking_for(self, event: Obj, exempt: Collection[str]) -> list[NeededRule]:
        """`exempt` are API groups. A project that has no roles lacks nothing."""
        needs = self.needs_of(event) if self.exist else ()
        return [need for need in needs if need.permission.group not in exempt and not self.allow(need)]

    def needs_of(self, event: Obj) -> Iterator[NeededRule]:
        """Of an entry of the audit log."""
        target, verb, sent = event.part("objectRef"), event.text("verb"), event.part("requestObject")
        group, namespace = target.text("apiGroup"), target.text("namespace")
        resource = "/".join(filter(None, [target.text("resource"), target.text("subresource")]))
        if not resource or resource.startswith("selfsubject"):  # everyone may discover, and ask about themselves
            return
        name = "" if verb == "create" else target.text("name")
        yield NeededRule(Permission(group, resource, verb, name), namespace)
        if is_new := event.number("responseStatus.code") == 201 or verb == "create":
            yield NeededRule(Permission(group, resource, "create"), namespace)
        for owner in sent.parts("metadata.ownerReferences"):
            if not owner.get("blockOwnerDeletion"):
                continue
            owner_group = owner.text("apiVersion").rpartition("/")[0]
            crds = (
                crd
                for crd in self._crds.values()
                if (crd.text("spec.group"), crd.text("spec.names.kind")) == (owner_group, owner.kind)
            )
            plural = next(crds, Obj()).text("spec.names.plural")
            if plural or is_new:
                permission = Permission(
                    owner_group, f"{plural or guessed_plural(owner.kind)}/finalizers", "update", owner.text("name")
                )
                yield NeededRule(permission, namespace, ", as blockOwnerDeletion needs where that is enforced", False)
        is_role = group == ROLE.group and resource in (ROLE.plural, CLUSTER_ROLE.plural)
        if is_role and not self.allow(NeededRule(Permission(group, resource, "escalate"), namespace)):
            for granted in permissions_in(sent.parts("rules")):
                yield NeededRule(granted, namespace, ", which it must hold to put it into a role")


def _binds(binding: Obj, role: Obj, manifests: ProjectManifests) -> bool:
    return role_of(binding).is_role(role) and (not manifests.deployment or is_for_account(binding, manifests.account))


def is_for_account(binding: Obj, name: str) -> bool:
    """In a project's manifests, a subject's namespace is often a placeholder."""
    return any(subject.name == name for subject in subjects_of(binding))
