"""An owner's own commands, for kubectl, so that no other tool is needed."""

from __future__ import annotations

import json
from collections.abc import Iterator

from kubectl_plugins.cluster.gitops_kinds import (
    APPLICATION,
    FLUX_OPERATORS_SWITCH,
    HELM_RELEASE,
    LABEL_PREFIXES,
    OF_FLUX_OPERATOR,
    SOURCES,
)
from kubectl_plugins.cluster.kinds import Kind
from kubectl_plugins.cluster.origin import Origin
from kubectl_plugins.model.finding import Ref
from kubectl_plugins.ownership.gitops import Owner
from kubectl_plugins.support.quoting import ShellCommand

_KEPT_BY_FLUX = "--field-manager=flux-client-side-apply"  # a Kustomization above it removes what kubectl adds


def try_again(origin: Origin, owner: Owner) -> ShellCommand:
    """Argo CD's refresh only compares, and Flux only acts on a request that differs from the last."""
    if owner.kind == APPLICATION:
        options = owner.object.texts("spec.syncPolicy.syncOptions")  # a sync doesn't take these by itself
        sync = {"syncOptions": options} if options else {}
        return _patch(origin, owner, {"operation": {"initiatedBy": {"username": "kubectl"}, "sync": sync}})
    requests = ("requestedAt", "resetAt", "forceAt") if owner.kind == HELM_RELEASE else ("requestedAt",)
    marks = (f"reconcile.fluxcd.io/{name}=after-{owner.object.resource_version}" for name in requests)
    words = ("annotate", "--overwrite", owner.kind.resource, owner.ref.name, *marks, _KEPT_BY_FLUX)
    return origin.kubectl(*words, namespace=owner.ref.namespace)


def pause(origin: Origin, owner: Owner) -> ShellCommand:
    if owner.kind == APPLICATION:  # every version takes this, and only 3.1 and later take `enabled: false`
        return _patch(origin, owner, {"spec": {"syncPolicy": {"automated": None}}})
    return _suspend(origin, owner, True)


def resume(origin: Origin, owner: Owner) -> ShellCommand:
    return _suspend(origin, owner, False)


def set_off_by(origin: Origin, fix: ShellCommand) -> Iterator[tuple[Kind, Ref]]:
    """Flux's objects that those commands resume, or have try again."""
    for words, namespace in origin.read(fix):
        for kind in (*LABEL_PREFIXES, *SOURCES.values()) if _KEPT_BY_FLUX in words else ():
            if kind.resource in words:
                owner = Owner(kind, Ref(kind.name, words[words.index(kind.resource) + 1], namespace))
                if "annotate" in words or resume(origin, owner) in fix:
                    yield kind, owner.ref


def _suspend(origin: Origin, owner: Owner, is_suspended: bool) -> ShellCommand:
    switch = {"metadata": {"annotations": {FLUX_OPERATORS_SWITCH: "disabled" if is_suspended else "enabled"}}}
    patch = switch if owner.kind in OF_FLUX_OPERATOR else {"spec": {"suspend": is_suspended}}
    return _patch(origin, owner, patch).with_words(_KEPT_BY_FLUX)


def _patch(origin: Origin, owner: Owner, patch: object) -> ShellCommand:
    words = ("patch", owner.kind.resource, owner.ref.name, "--type=merge", "-p", json.dumps(patch))
    return origin.kubectl(*words, namespace=owner.ref.namespace)
