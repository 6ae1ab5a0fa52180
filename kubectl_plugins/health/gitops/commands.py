"""An owner's own commands, for kubectl, so that no other tool is needed."""

from __future__ import annotations

import itertools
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


def set_off_by(origin: Origin, fix: ShellCommand) -> Iterator[tuple[Kind, Ref, bool]]:
    """Flux's objects that those commands resume, have try again or edit, each with whether it is edited."""
    for (words, namespace), kind in itertools.product(origin.read(fix), (*LABEL_PREFIXES, *SOURCES.values())):
        for word in {kind.resource, f"{kind.name.lower()}.{kind.group}"}.intersection(words[:-1]):
            owner = Owner(kind, Ref(kind.name, words[words.index(word) + 1], namespace))
            is_edited = "--type=json" in words
            if is_edited or (_KEPT_BY_FLUX in words and ("annotate" in words or resume(origin, owner) in fix)):
                yield kind, owner.ref, is_edited


def _suspend(origin: Origin, owner: Owner, is_suspended: bool) -> ShellCommand:
    switch = {"metadata": {"annotations": {FLUX_OPERATORS_SWITCH: "disabled" if is_suspended else "enabled"}}}
    patch = switch if owner.kind in OF_FLUX_OPERATOR else {"spec": {"suspend": is_suspended}}
    return _patch(origin, owner, patch).with_words(_KEPT_BY_FLUX)


def _patch(origin: Origin, owner: Owner, patch: object) -> ShellCommand:
    words = ("patch", owner.kind.resource, owner.ref.name, "--type=merge", "-p", json.dumps(patch))
    return origin.kubectl(*words, namespace=owner.ref.namespace)
