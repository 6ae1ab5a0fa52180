"""Which Deployments are copies of the operator that op-dev runs."""

import pytest

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.dev.manifests import ProjectManifests
from kubectl_plugins.dev.takeover import copies
from kubectl_plugins.dev.takeover.copies import Identity, PossibleCopies
from tests.support.dev import SCAFFOLD, deployment


def watching(**variable):
    return {"env": [{"name": "WATCH_NAMESPACE", **variable}]}


TARGETS = watching(valueFrom={"fieldRef": {"fieldPath": "metadata.annotations['olm.targetNamespaces']"}})
OURS = {**SCAFFOLD, "app.kubernetes.io/name": "ours"}


@pytest.mark.parametrize(
    ("live", "is_copy"),
    [
        (deployment("controller-manager"), True),
        (deployment("controller-manager", "another"), False),
        (deployment("theirs-controller-manager"), False),
        (deployment("renamed", labels=OURS), True),
        (deployment("renamed", container={"args": ["--leader-election-id", "lock"]}), True),
        (deployment("holder"), True),
        (deployment("hold"), False),
        (deployment("renamed", labels=OURS, container=watching(value="theirs")), False),
        (deployment("renamed", labels=OURS, container=watching(value="theirs, mine")), True),
        (deployment("renamed", labels=OURS, container=TARGETS, annotations={"olm.targetNamespaces": "theirs"}), False),
        (deployment("renamed", labels=OURS, container=TARGETS, annotations={"olm.targetNamespaces": ""}), True),
        (deployment("ourselves", labels=OURS), False),
    ],
)
def test_which_deployments_are_copies(live, is_copy):
    manifests = ProjectManifests(deployment=deployment("controller-manager", labels=OURS))
    identity = Identity(manifests, "lock", ["mine"], own_pod="ourselves-6d9f7c5b8-x7k2p")
    lease = Obj(metadata={"namespace": "system"}, spec={"holderIdentity": "holder-6d9f7c5b8-x7k2p_1"})
    assert copies.copies(PossibleCopies([live], [], [lease], []), identity) == [live] * is_copy


def test_the_scaffolds_label_alone_matches_nothing():
    identity = Identity(ProjectManifests(deployment=deployment("controller-manager")))
    assert copies.copies(PossibleCopies([deployment("theirs")], [], [], []), identity) == []
