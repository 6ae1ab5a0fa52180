"""Another copy of the operator in the cluster. No controller runs here, so the tests play the pods."""

import signal
from datetime import datetime, timezone

import pytest

from kubectl_plugins.cluster.kinds import (
    CLUSTER_ROLE,
    CLUSTER_ROLE_BINDING,
    CRD,
    DEPLOYMENT,
    LEASE,
    POD,
    SERVICE,
    VALIDATING_WEBHOOKS,
)
from kubectl_plugins.dev.takeover.copies import EXTENSION_LABEL
from kubectl_plugins.engines.olm.api.kinds import CSV
from kubectl_plugins.health.operators.parts import TAKEN_OVER
from kubectl_plugins.model.finding import Ref
from kubectl_plugins.support.yaml_writing import to_yaml
from tests.support.dev import (
    SCAFFOLD,
    create,
    deployment,
    eventually,
    grant,
    lines_of,
    new_namespace,
    patch,
    write_tree,
)
from tests.support.inventory import differing, inventory

IDLE = ("--", "sh", "-c", 'echo ran >> "$JOURNAL"; exec sleep 600')
ONCE = ("--no-reload", "--", "sh", "-c", 'echo ran >> "$JOURNAL"')


def crd(plural, group, kind, version):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    versions = [{"name": version, "served": True, "storage": True, "schema": schema}]
    spec = {"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}, "versions": versions}
    return {"apiVersion": CRD.api_version, "kind": CRD.name, "metadata": {"name": f"{plural}.{group}"}, "spec": spec}


@pytest.fixture
def namespace(cluster, project):
    """Also the name of the project, so that no test finds another's operator."""
    name = new_namespace(cluster)
    manager = deployment("controller-manager", container={"args": [f"--leader-election-id={name}"]})
    files = {
        "config/manager/manager.yaml": to_yaml(manager),
        "config/default/kustomization.yaml": f"namePrefix: {name}-",
        "config/crd/bases/things.yaml": to_yaml(crd("things", f"{name}.example.com", "Thing", "v1")),
    }
    write_tree(project, files)
    return name


@pytest.fixture
def deployed(cluster, namespace):
    """Reads the cluster's copy afresh."""
    name = create(cluster, DEPLOYMENT, deployment(f"{namespace}-controller-manager", namespace)).name
    return lambda: cluster.get(DEPLOYMENT, name, namespace)


def test_report_two_copies_at_once(op_dev, deployed, journal):
    """https://github.com/devfile/devworkspace-operator/pull/883"""
    dev = op_dev(*ONCE)
    assert dev.wait() == 1
    assert f"is running in context test: Deployment {deployed().namespace}/{deployed().name}" in dev.output
    assert not journal.exists()
    assert op_dev("--allow-second-copy", *ONCE).wait() == 0
    assert deployed().at("metadata.generation") == 1


def test_take_over_waits_for_the_pods_and_restores(op_dev, deployed, cluster, namespace, journal):
    pod = {"metadata": {"name": "old", "namespace": namespace, "labels": SCAFFOLD}}
    create(cluster, POD, {**pod, "spec": deployed().at("spec.template.spec")})
    script = f'kubectl get pods -n {namespace} -o name >> "$JOURNAL"; echo ran >> "$JOURNAL"; exec sleep 600'
    dev = op_dev("--take-over", "--", "sh", "-c", script)
    dev.until(lambda: deployed().at("spec.replicas") == 0)
    assert "started" not in dev.output
    cluster.request("DELETE", POD.path(namespace, "old"))
    assert dev.until(lambda: lines_of(journal)) == ["ran"]
    dev.stop(signal.SIGHUP)
    assert (deployed().at("spec.replicas"), deployed().annotations) == (2, {})


def test_a_take_over_changes_only_what_it_names(op_dev, deployed, cluster, namespace, journal):
    before = inventory(cluster, namespace)
    dev = op_dev("--take-over", *IDLE)
    dev.until(lambda: lines_of(journal))
    assert differing(before, inventory(cluster, namespace)) == {Ref.to(deployed())}
    assert f"Deployment {namespace}/{deployed().name}" in dev.output


def test_nothing_is_scaled_down_until_ours_builds(op_dev, deployed):
    op_dev("--take-over", "--build", "false", *IDLE).expect("Waiting for a change.")
    assert deployed().at("metadata.generation") == 1


@pytest.mark.parametrize(("flags", "status"), [([], 1), (["--take-over"], 0), (["--allow-second-copy"], 0)])
def test_the_next_start_restores_after_a_kill(op_dev, deployed, flags, status):
    first = op_dev("--take-over", *IDLE)
    first.expect("started")
    first.stop(signal.SIGKILL)
    assert deployed().at("spec.replicas") == 0
    assert op_dev(*flags, *ONCE).wait() == status
    assert (deployed().at("spec.replicas"), deployed().annotations) == (2, {})


def test_a_takeover_from_elsewhere_counts_as_a_copy(op_dev, deployed, cluster):
    def leave(record):
        patch(
            cluster,
            DEPLOYMENT,
            deployed(),
            {"metadata": {"annotations": {TAKEN_OVER: record}}, "spec": {"replicas": 0}},
        )

    leave('{"format": 99}')
    dev = op_dev("--take-over", *ONCE)
    assert dev.wait() == 1
    assert "cannot read the record" in dev.output
    leave(f'{{"format": 1, "host": "laptop", "run": "x", "replicas": {{"{deployed().name}": 3}}}}')
    dev = op_dev(*ONCE)
    assert dev.wait() == 1
    assert "an op-dev on laptop has taken over" in dev.output
    assert op_dev("--take-over", *ONCE).wait() == 0
    assert deployed().at("spec.replicas") == 3


def test_being_scaled_up_again_is_noticed(op_dev, deployed, cluster):
    dev = op_dev("--take-over", *IDLE)
    dev.expect("started")
    patch(cluster, DEPLOYMENT, deployed(), {"spec": {"replicas": 1}})
    dev.expect("two copies are running")


def test_what_olm_owns_is_scaled_through_its_csv(op_dev, cluster, namespace):
    definition = create(cluster, CRD, crd(CSV.plural, CSV.group, CSV.name, "v1alpha1"))
    eventually(lambda: cluster.get(CRD, definition.name).condition("Established", "True"))
    inner = {key: value for key, value in deployment("x")["spec"].items() if key != "replicas"}
    spec = {
        "customresourcedefinitions": {"owned": [{"name": f"things.{namespace}.example.com"}]},
        "install": {"strategy": "deployment", "spec": {"deployments": [{"name": "renamed", "spec": inner}]}},
    }
    csv = create(cluster, CSV, {"metadata": {"name": "thing.v1", "namespace": namespace}, "spec": spec})
    owner = {"apiVersion": CSV.api_version, "kind": CSV.name, "name": csv.name, "uid": csv.uid}
    create(cluster, DEPLOYMENT, deployment("renamed", namespace, ownerReferences=[owner]))
    with op_dev("--take-over", *IDLE) as dev:
        dev.expect("started")
        (entry,) = cluster.get(CSV, csv.name, namespace).parts("spec.install.spec.deployments")
        assert entry["spec"] == {**inner, "replicas": 0}
        assert cluster.get(DEPLOYMENT, "renamed", namespace).at("spec.replicas") == 0
    after = cluster.get(CSV, csv.name, namespace)
    assert (after["spec"], after.annotations) == (spec, {})
    assert cluster.get(DEPLOYMENT, "renamed", namespace).at("spec.replicas") == 1


def test_a_live_lease_is_a_copy_and_a_lapsed_one_is_not(op_dev, cluster, namespace):
    now = datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    spec = {"holderIdentity": "laptop_1", "leaseDurationSeconds": 3600, "renewTime": now}
    lease = create(cluster, LEASE, {"metadata": {"name": namespace, "namespace": namespace}, "spec": spec})
    dev = op_dev("--take-over", *ONCE)
    assert dev.wait() == 1
    assert "laptop_1 holds Lease" in dev.output
    patch(cluster, LEASE, lease, {"spec": {"renewTime": "2020-01-01T00:00:00.000000Z"}})
    assert op_dev(*ONCE).wait() == 0


def test_the_documented_permissions_are_enough(op_dev, deployed, cluster):
    permissions = [
        ("apps", "deployments", "list get patch"),
        ("operators.coreos.com", "clusterserviceversions", "list get patch"),
        ("coordination.k8s.io", "leases", "list"),
        ("apiextensions.k8s.io", "customresourcedefinitions", "list get create patch"),
        *(("apps", workloads, "list") for workloads in ("statefulsets", "daemonsets")),
        *((CLUSTER_ROLE.group, f"{scope}role{s}", "list") for scope in ("", "cluster") for s in ("s", "bindings")),
        ("", "pods", "list"),
    ]
    grant(cluster, "developer", *permissions)
    dev = op_dev("--as", "developer", "--take-over", "--apply-crds", *ONCE)
    assert dev.wait() == 0
    assert "is restored" in dev.output
    assert "warning" not in dev.output


def test_what_may_not_be_seen_is_not_called_absent(op_dev, deployed):
    dev = op_dev("--as", "nobody", *ONCE)
    assert dev.wait() == 1
    assert "cannot rule out another copy of the operator. Not seen: Deployments (Forbidden)" in dev.output
    assert op_dev("--as", "nobody", "--allow-second-copy", *ONCE).wait() == 0


@pytest.fixture
def policy(cluster, namespace, deployed):
    """Reads the failure policy of a webhook that the cluster's copy serves."""
    spec = {"selector": SCAFFOLD, "ports": [{"port": 443}], "clusterIP": "None"}
    create(cluster, SERVICE, {"metadata": {"name": "hooks", "namespace": namespace}, "spec": spec})
    webhook = {"name": "check.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None"}
    webhook["clientConfig"] = {"service": {"name": "hooks", "namespace": namespace}}
    create(cluster, VALIDATING_WEBHOOKS, {"metadata": {"name": namespace}, "webhooks": [webhook]})
    return lambda: cluster.get(VALIDATING_WEBHOOKS, namespace)["webhooks"][0]["failurePolicy"]


def test_its_webhooks_are_named_first_and_left_alone_without_consent(op_dev, policy):
    assert "it serves webhook check.example.com" in op_dev("--take-over", *IDLE).expect("scaling down")
    assert policy() == "Fail"


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_suspended_webhooks_are_restored(op_dev, policy, ending):
    dev = op_dev("--take-over", "--yes", *IDLE)
    dev.expect("started in")
    assert policy() == "Ignore"
    dev.stop(ending)
    if ending == signal.SIGKILL:
        op_dev("--allow-second-copy", *ONCE).wait()
    assert policy() == "Fail"


def test_what_olm_v1_owns_is_refused_at_once(op_dev, deployed, cluster):
    patch(cluster, DEPLOYMENT, deployed(), {"metadata": {"labels": {EXTENSION_LABEL: "thing"}}})
    dev = op_dev("--take-over", *ONCE)
    assert (dev.wait(), "OLM v1 would scale it up" in dev.output, deployed().at("spec.replicas")) == (1, True, 2)


def test_no_credential_of_either_copy_is_printed_or_recorded(op_dev, cluster, namespace, project, tmp_path):
    container = {
        "args": ["--token", "MARK", "--db=postgres://a:MARK@db/x"],
        "env": [{"name": "API_KEY", "value": "MARK"}],
    }
    write_tree(project, {"config/manager/manager.yaml": to_yaml(deployment("controller-manager", container=container))})
    create(cluster, DEPLOYMENT, deployment(f"{namespace}-controller-manager", namespace, container=container))
    dev = op_dev("--take-over", "-v=9", "--env=DB_PASSWORD=MARK", *IDLE, "--db-password=MARK")
    dev.until(lambda: "started" in dev.output)
    records = [path.read_text() for path in (tmp_path / "home").rglob("*.json")]
    assert records and not [text for text in (dev.output, *records) if "MARK" in text]


def _controller(cluster, namespace, *plurals):
    """Installed under a name that the project doesn't know."""
    group = f"{namespace}.example.com"
    for plural in plurals:
        create(cluster, CRD, crd(plural, group, plural.title()[:-1], "v1"))
    workload = deployment("from-a-chart", namespace)
    workload["spec"]["template"]["spec"]["serviceAccountName"] = "chart"
    resources = [*plurals, *(f"{plural}/status" for plural in plurals)]
    rules = [{"apiGroups": [group], "resources": resources, "verbs": ["get", "list", "watch", "update"]}]
    create(cluster, CLUSTER_ROLE, {"metadata": {"name": namespace}, "rules": rules})
    role = {"apiGroup": CLUSTER_ROLE.group, "kind": CLUSTER_ROLE.name, "name": namespace}
    subjects = [{"kind": "ServiceAccount", "name": "chart", "namespace": namespace}]
    create(cluster, CLUSTER_ROLE_BINDING, {"metadata": {"name": namespace}, "roleRef": role, "subjects": subjects})
    create(cluster, DEPLOYMENT, workload)
    return lambda: cluster.get(DEPLOYMENT, "from-a-chart", namespace)


def test_a_copy_under_another_name_is_known_by_its_crds(op_dev, cluster, namespace):
    installed = _controller(cluster, namespace, "things")
    dev = op_dev(*ONCE)
    assert dev.wait() == 1
    assert f"Deployment {namespace}/from-a-chart" in dev.output
    with op_dev("--take-over", *IDLE) as dev:
        dev.expect("started")
        assert installed().at("spec.replicas") == 0
    assert installed().at("spec.replicas") == 2


def test_an_operator_that_shares_one_crd_is_taken_over_only_by_name(op_dev, cluster, namespace):
    installed = _controller(cluster, namespace, "things", "gadgets", "gizmos")
    dev = op_dev("--take-over", *ONCE)
    assert (dev.wait(), installed().at("metadata.generation")) == (1, 1)
    assert f"--take-over={namespace}/from-a-chart" in dev.output
    assert op_dev(f"--take-over={namespace}/misspelt", *ONCE).wait() == 1
    with op_dev(f"--take-over={namespace}/from-a-chart", *IDLE) as dev:
        dev.expect("started")
        assert installed().at("spec.replicas") == 0
    assert installed().at("spec.replicas") == 2


def test_take_over_refuses_when_it_cannot_rule_a_copy_out(op_dev, journal):
    dev = op_dev("--take-over", *ONCE)
    assert dev.wait() == 1
    assert "cannot rule one out" in dev.output
    assert not journal.exists()


def test_a_chart_that_does_not_render_hides_no_copy(op_dev, project, journal):
    chart = {"Chart.yaml": "apiVersion: v2\nname: it\nversion: 1.0.0", "templates/deployment.yaml": "{{ broken"}
    write_tree(project / "charts/it", chart)
    dev = op_dev(*ONCE)
    assert (dev.wait(), "cannot rule out another copy" in dev.output, journal.exists()) == (1, True, False)
