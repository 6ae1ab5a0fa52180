"""The three questions of ownership, and the index of RBAC that they rest on."""

import pytest

from kubectl_plugins.cluster import kinds
from kubectl_plugins.cluster.kinds import Kind
from kubectl_plugins.cluster.queries import Gap
from kubectl_plugins.engines.api.registry import engines
from kubectl_plugins.model.report import not_checked
from kubectl_plugins.ownership.controllers import controllers_of
from kubectl_plugins.ownership.dependents import Dependents
from kubectl_plugins.ownership.rbac import RbacIndex, service_account
from tests.support.objects import account, controls, definition, discoverable, granted, make, rule, workload
from tests.support.recordings import World

DATABASE = Kind("db.example.com/v1", "Database", "databases")
PERMIT = Kind("ca.example.com/v1", "Permit", "permits")
KEEPER, SIGNER = workload("keeper", "ops"), workload("signer", "ops")
MAKES = [rule("apps", ["statefulsets"], ["create"]), rule(PERMIT.group, ["permits"], ["create"])]
OPERATORS = [
    *(definition(DATABASE), KEEPER, *granted(account(KEEPER), [controls(DATABASE), *MAKES])),
    *(definition(PERMIT), SIGNER, *granted(account(SIGNER), [controls(PERMIT), rule("", ["secrets"], ["create"])])),
]
LEDGER, OTHER = make(DATABASE, "ledger", "shop"), make(DATABASE, "other", "shop")
TEMPLATES = {"volumeClaimTemplates": [{"metadata": {"name": "data"}}]}
SERVERS = make(kinds.STATEFUL_SET, "ledger", "shop", owners=[LEDGER], spec=TEMPLATES)
TLS = make(PERMIT, "tls", "shop", owners=[LEDGER])
CLUSTER = [
    *(*OPERATORS, LEDGER, OTHER, SERVERS, TLS),
    make(kinds.POD, "ledger-0", "shop", owners=[SERVERS]),
    make(kinds.SECRET, "key", "shop", owners=[TLS]),
    make(kinds.SECRET, "shared", "shop", owners=[TLS, OTHER]),
    make(kinds.SECRET, "unrelated", "shop"),
    make(kinds.VOLUME_CLAIM, "data-ledger-0", "shop", spec={"volumeName": "disk"}),
    make(kinds.VOLUME_CLAIM, "data-ledger-two-0", "shop"),
    make(kinds.VOLUME, "disk"),
]


def below_ledger(world):
    def judge(snapshot):
        view = snapshot.branch()
        return Dependents(view, snapshot).below([(DATABASE, LEDGER)]), not_checked(view)

    return discoverable(world).gather(judge)


def test_down_goes_through_other_operators_claims_and_volumes():
    found, unseen = below_ledger(World(CLUSTER))
    assert not unseen
    assert {item.object.name for item in found} == {
        "ledger",
        "tls",
        "ledger-0",
        "key",
        "shared",
        "data-ledger-0",
        "disk",
    }


def test_down_lists_only_metadata_only_there_and_only_what_may_be_made():
    below_ledger(world := World(CLUSTER))
    lists = [query for queries in world.rounds for query in queries if query.namespace and not query.name]
    assert all(query.metadata_only and query.namespace == "shop" for query in lists)
    # The StatefulSets were listed already, to find the operators.
    assert {query.kind.name for query in lists} == {
        *("Database", "Permit", "Secret"),
        *("Pod", "PersistentVolumeClaim", "ControllerRevision"),
    }


def test_down_says_what_it_could_not_see():
    _, unseen = below_ledger(World(CLUSTER, {"Secret": Gap.FORBIDDEN}))
    assert [(gap.kind, gap.reason) for gap in unseen] == [("Secret", "Forbidden")]


def test_up_has_its_evidence_and_says_whether_it_saw_everything():
    found = controllers_of(World(CLUSTER), engines(), DATABASE.resource)
    assert [(user.operator.name, user.evidence) for user in found.users] == [
        ("keeper", "its RBAC lets it update their status")
    ]
    assert found.is_complete
    assert not controllers_of(World(CLUSTER, {"RoleBinding": Gap.FORBIDDEN}), engines(), DATABASE.resource).is_complete


@pytest.mark.parametrize(
    ("subject", "personal"),
    [
        (account(KEEPER), [True]),
        ({"kind": "User", "name": "system:serviceaccount:ops:keeper"}, [True]),
        ({"kind": "Group", "name": "system:serviceaccounts:ops"}, [False]),
        ({"kind": "Group", "name": "system:authenticated"}, [False]),
        ({"kind": "Group", "name": "system:serviceaccounts:other"}, []),
        ({"kind": "User", "name": "keeper"}, []),
        (account(KEEPER) | {"namespace": "other"}, []),
    ],
)
def test_every_way_to_bind_an_account(subject, personal):
    role, binding = granted(subject, [controls(DATABASE)])
    grants = RbacIndex.of([binding], [role]).grants_of(service_account("ops", "keeper"))
    assert [grant.is_personal for grant in grants] == personal
