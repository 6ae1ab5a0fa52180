"""Whether a node can be drained, against a real API server's answers to evictions."""

import json
import random

import pytest

from kubectl_plugins import check_nodes
from kubectl_plugins.cluster.kinds import BUDGET, NAMESPACE, POD
from kubectl_plugins.cluster.queries import Query
from kubectl_plugins.cluster.threads import in_parallel
from kubectl_plugins.health.nodes.evictions import Answer, Budgets, evictions
from kubectl_plugins.support.errors import ApiError
from tests.support.charts import controller, crd, owned_by
from tests.support.nodes import budget, create, node, pod
from tests.support.programs import HELM_VERSIONS
from tests.support.stages import codes

STATES = 500
STATUS = {Answer.EVICTED: 201, Answer.SEVERAL_BUDGETS: 500}
SELECTORS = [
    None,
    {},
    *({"matchLabels": {"app": app}} for app in "aabbc"),
    {"matchLabels": {"app": "a", "role": "x"}},
    {"matchExpressions": [{"key": "app", "operator": "NotIn", "values": ["a"]}]},
    {"matchExpressions": [{"key": "role", "operator": "Exists"}]},
]
on_one_helm = pytest.mark.parametrize("user", HELM_VERSIONS[-1:], indirect=True)


def random_state(seed):
    chance = random.Random(seed)
    for number in range(chance.randint(1, 4)):
        labels = {"app": chance.choice("aab")} | chance.choice([{}, {"role": "x"}])
        phase = chance.choice(["Running"] * 7 + ["Pending", "Succeeded", "Failed"])
        yield pod(f"p{number}", "", labels, phase=phase, is_ready=chance.random() < 0.7)
    for number in range(chance.choice([1, 1, 1, 2])):
        counts = {name: chance.randint(0, 2) for name in ("currentHealthy", "desiredHealthy", "disruptionsAllowed")}
        item = budget(f"b{number}", chance.choice(SELECTORS), observedGeneration=int(chance.random() < 0.9), **counts)
        item["spec"]["unhealthyPodEvictionPolicy"] = chance.choice([None, None, "AlwaysAllow", "IfHealthyBudget"])
        yield item


def evict(cluster, item):
    body = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": item.name}}
    try:
        cluster.without_retries().request("POST", f"{POD.path(item.namespace, item.name)}/eviction", body=body)
    except ApiError as error:
        return error.status
    return 201


def test_our_answers_are_those_of_real_evictions(cluster):
    def compare(first):
        namespace, seen = f"evictions-{first}", set()
        cluster.request("POST", NAMESPACE.path(), body={"metadata": {"name": namespace}})
        for seed in range(first, STATES, 4):
            create(cluster, namespace, *random_state(seed))
            pods, budgets = (cluster.fetch(Query(kind, namespace)) for kind in (POD, BUDGET))
            ours = [each.answer for each in evictions(pods, Budgets(budgets))]
            assert [STATUS.get(answer, 429) for answer in ours] == [evict(cluster, each) for each in pods], seed
            seen.update(ours)
            for kind in (POD, BUDGET):
                cluster.request("DELETE", kind.path(namespace))
        return seen

    assert set.union(*in_parallel(compare, range(4))) == set(Answer)


@pytest.fixture
def nodes(user, cluster):
    create(cluster, "", node("one"), node("two"))
    return lambda *objects: create(cluster, user.namespace, *objects)


@on_one_helm
def test_each_blocker_is_named_once_in_every_format(user, nodes):
    nodes(pod("web-1", "one"), pod("web-2", "two"), budget("web", expectedPods=2, desiredHealthy=2, minimum=2))
    shown = user.run("op-status", "--nodes", "--dump=nodes.json", expect=3).stdout
    assert shown.count("disruption budget demo/web allows no eviction: it has minAvailable 2, and 2 Pods") == 1
    assert "It holds up one, two." in shown and "dry-run" not in shown
    assert user.run("op-status", "--nodes", "-f", "nodes.json", expect=3).stdout == shown
    assert [each["state"] for each in user.report("op-status", "--nodes", expect=3)["items"]] == ["Stuck"] * 2
    assert user.run("op-status", "--nodes", "-o=junit", expect=3).stdout.count("<failure") == 2
    metrics = user.run("op-status", "--nodes", "-o=prometheus", expect=3).stdout
    assert 'kubectl_op_node_drain_state{context="test",node="two",state="Stuck"} 1.0' in metrics
    assert len(user.report("op-status", "--nodes", "--all-contexts", expect=3)["items"]) == 2
    user.shell(user.report("op-status", "node/one", "--wait", "--grace=0s", expect=3)["findings"][0]["fix"])
    assert codes(user.report("op-status", "node/one", expect=4)) == ["DrainWaits"]


@on_one_helm
@pytest.mark.parametrize(
    ("rule", "replicas", "is_cordoned", "code", "exit_code"),
    [
        (None, 1, False, "BudgetMayBlock", 1),
        ({"movesOnceCordoned": True}, 1, False, "MovedOnceCordoned", 0),
        ({"movesOnceCordoned": True}, 1, True, "DrainWaits", 4),
        ({"movesOnceCordoned": True}, 0, False, "ScaledToZero", 3),
        ({"blocked": [{"when": "spec.size == 1", "because": "it is alone", "patch": {}}]}, 1, False, "BudgetBlocks", 3),
    ],
)
def test_what_an_operator_does_is_data_and_is_never_guessed(user, nodes, rule, replicas, is_cordoned, code, exit_code):
    user.apply(crd(user.group), *controller(user.group, replicas=replicas))
    user.make("db")
    user.run(
        "patch", user.crd_name, "db", "--subresource=status", "--type=merge", "-p", '{"status": {"phase": "Ready"}}'
    )
    owner = owned_by(user.report("get", user.crd_name, "db"))
    primary = budget("db", {"matchLabels": {"role": "primary"}}, expectedPods=1, desiredHealthy=1)
    primary["metadata"] |= owner
    nodes(primary, pod("db-1", "one", {"role": "primary"}, **owner), pod("db-2", "two", {}, **owner))
    rules = [{"apiVersion": f"{user.group}/v1", "kind": "Thing" if rule else "Other", "drain": rule or {}}]
    (user.folder / "rules.json").write_text(json.dumps(rules))
    user.run("cordon" if is_cordoned else "uncordon", "one")
    assert codes(user.report("op-status", "node/one", "--health-rules=rules.json", expect=exit_code))[0] == code


@on_one_helm
def test_pods_that_fit_nowhere_else_use_a_budget_up_for_good(user, nodes, cluster):
    pods = [pod(f"web-{number}", "one") for number in range(3)]
    for each in pods[:2]:
        each["spec"]["nodeSelector"] = {"disk": "ssd"}
    nodes(*pods, budget("web", disruptionsAllowed=1))
    assert codes(user.report("op-status", "node/one", expect=3)) == ["BudgetBlocks", "PodsStranded"]
    user.run("label", "node", "two", "disk=ssd")
    assert check_nodes(cluster).state == "Ready"
