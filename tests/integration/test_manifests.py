"""op-install -f beside kubectl and other managers, its preview, and op-uninstall -f."""

import copy
import json
import random

import pytest
import yaml

from kubectl_plugins import apply, uninstall_manifests
from kubectl_plugins.cluster.kinds import CLUSTER_ROLE, NAMESPACE
from kubectl_plugins.cluster.objects import LAST_APPLIED, Obj
from kubectl_plugins.dev.sandbox.controlplane import ControlPlane
from kubectl_plugins.support.yaml_writing import to_yaml
from kubectl_plugins.terminal.output import as_list
from tests.support.backups import saved_objects
from tests.support.charts import CLAIM, HelmUser, controller, crd, owned_by, restore
from tests.support.programs import Kubectl
from tests.support.replay import eventually
from tests.support.stages import codes
from tests.support.sweeper import Sweeper


@pytest.fixture
def user(control_plane, cluster, tmp_path, request):
    request.addfinalizer(Sweeper(control_plane).sweep)
    cluster.request("POST", NAMESPACE.path(), body={"metadata": {"name": "demo"}})
    return HelmUser(control_plane.kubeconfig, "demo", tmp_path)


def write(user, *objects):
    text = "".join(f"---\n{item if isinstance(item, str) else to_yaml(item)}" for item in objects)
    (user.folder / "in.yaml").write_text(text)
    return "-f", "in.yaml"


def deployment(container=None, **spec):
    workload = controller("none.example.com", **spec)[-1]
    workload["spec"]["template"]["spec"]["containers"][0] |= container or {}
    return workload


def simple(kind, name, **body):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, **body}


def thing(user, name, **spec):
    return {"apiVersion": f"{user.group}/v1", "kind": "Thing", "metadata": {"name": name}, "spec": spec}


def preview(user, *objects, expect=0):
    return Obj(user.report("op-install", *write(user, *objects), "--diff", expect=expect)["items"][0])


def fields_in(diff):
    changes = (change for difference in diff["differences"] for change in difference.get("fields", ()))
    return {change["path"]: (change["old"], change["new"]) for change in changes}


@pytest.mark.parametrize("flags", [(), ("--server-side",)])
def test_what_kubectl_applied_and_the_file_lacks_goes_as_previewed(user, flags):
    user.run("apply", *flags, *write(user, deployment({"env": [{"name": "WATCH_NAMESPACE", "value": "a"}]})))
    user.run("annotate", "deployment/keeper", "note=someone else's")
    variable = "spec.template.spec.containers[manager].env[WATCH_NAMESPACE]"
    assert fields_in(preview(user, deployment())) == {variable: ({"name": "WATCH_NAMESPACE", "value": "a"}, None)}
    user.run("op-install", "-f", "in.yaml")
    live = user.report("get", "deployment/keeper")
    assert "env" not in live.parts("spec.template.spec.containers")[0]
    assert (live.annotations, preview(user, deployment())["verdict"]) == ({"note": "someone else's"}, "NoChange")


def test_a_file_that_kubectl_applied_as_it_is_changes_nothing(user):
    user.run("apply", *write(user, *controller(user.group), simple("Secret", "key", stringData={"a": "b"})))
    assert "No object had to change" in user.run("op-install", "-f", "in.yaml").stderr


def test_a_field_that_clashes_with_one_that_goes(user):
    def with_volume(**source):
        workload = deployment()
        workload["spec"]["template"]["spec"]["volumes"] = [{"name": "data", **source}]
        return workload

    user.run("apply", *write(user, with_volume(secret={"secretName": "a"})))
    user.run("op-install", *write(user, with_volume(configMap={"name": "a"})))
    (volume,) = user.report("get", "deployment/keeper").parts("spec.template.spec.volumes")
    assert sorted(volume) == ["configMap", "name"]


def test_an_autoscaler_keeps_its_replicas_and_a_persons_edit_is_named(user):
    file = write(user, deployment(replicas=1), simple("ConfigMap", "settings", data={"a": "b"}))
    user.run("op-install", *file)
    user.run("autoscale", "deployment/keeper", "--min=3", "--max=4")
    user.run("scale", "deployment/keeper", "--replicas=3")
    user.run("patch", "configmap/settings", "-p", '{"data": {"a": "edited"}}')
    said = user.run("op-install", *file).stderr
    assert "spec.replicas of Deployment keeper is left to HorizontalPodAutoscaler keeper" in said
    assert "overwrites data.a of ConfigMap settings, which kubectl-patch has set" in said
    assert user.report("get", "deployment/keeper").number("spec.replicas") == 3
    user.run("delete", "hpa/keeper")
    assert "overwrites spec.replicas" in user.run("op-install", *file).stderr
    assert user.report("get", "deployment/keeper").number("spec.replicas") == 1


@pytest.mark.parametrize("first", ["apply", "op-install"])
@pytest.mark.parametrize("field", ["data", "stringData"])
@pytest.mark.parametrize("is_applied", [False, True], ids=["patched", "applied"])
def test_a_key_that_an_operator_has_filled_in_stays(user, first, field, is_applied):
    user.run(first, *write(user, simple("Secret", "tls", **{field: {"tls.key": "", "other": "YQ=="}})))
    if is_applied:
        filled = write(user, simple("Secret", "tls", stringData={"tls.key": "key"}))
        user.run("apply", "--server-side", "--force-conflicts", "--field-manager=manager", *filled)
    else:
        user.run("patch", "secret/tls", "--field-manager=manager", "-p", '{"data": {"tls.key": "a2V5"}}')
    user.run("op-install", *write(user, simple("Secret", "tls", **{field: {"tls.key": "", "other": "Yg=="}})))
    assert user.report("get", "secret/tls")["data"]["tls.key"] == "a2V5"


@pytest.mark.parametrize(
    "first",
    [("op-install",), ("apply",), ("apply", "--server-side"), ("apply", "--server-side", "--field-manager=kubectl-op")],
)
def test_a_key_that_is_removed_from_string_data_is_saved_and_goes(user, first):
    user.run(*first, *write(user, simple("Secret", "login", stringData={"a": "1", "b": "2"})))
    user.run("patch", "secret/login", "--field-manager=manager", "-p", '{"stringData": {"theirs": "3"}}')
    assert fields_in(preview(user, simple("Secret", "login", stringData={"a": "1"}))).keys() == {"data.b"}
    user.run("op-install", "-f", "in.yaml")
    assert user.report("get", "secret/login")["data"] == {"a": "MQ==", "theirs": "Mw=="}
    assert [item.text("data.b") for item in saved_objects()] == ["Mg=="]


def test_a_generated_key_is_saved_before_its_placeholder_comes_back(user):
    file = write(user, simple("Secret", "master", stringData={"key": "changeme"}))
    user.run("op-install", *file)
    user.run("patch", "secret/master", "--field-manager=manager", "-p", '{"data": {"key": "Z2VuZXJhdGVk"}}')
    restore(user, user.run("op-install", *file))
    assert user.report("get", "secret/master").text("data.key") == "Z2VuZXJhdGVk"


def test_a_scale_down_that_deletes_a_claim_needs_its_flag(user):
    def store(replicas):
        policy = {"persistentVolumeClaimRetentionPolicy": {"whenScaled": "Delete"}}
        return deployment(replicas=replicas, volumeClaimTemplates=[CLAIM], **policy) | {"kind": "StatefulSet"}

    user.run("op-install", *write(user, store(2)))
    user.claim("data-keeper-1")
    assert preview(user, store(1), expect=3)["verdict"] == "LosesData"
    for flags in ((), ("--dry-run",), ("--force",)):
        assert codes(user.report("op-install", "-f", "in.yaml", *flags, expect=1)) == ["VolumesWouldGo"]
    assert "[VolumeNotSaved]" in user.run("op-install", "-f", "in.yaml", "--delete-volumes").stderr


def test_an_owner_that_does_not_exist_would_have_the_object_collected(user):
    user.run("op-install", *write(user, simple("Secret", "key", stringData={"a": "b"})))
    stranger = Obj(apiVersion="v1", kind="ConfigMap", metadata={"name": "elsewhere", "uid": "1"})
    copied = simple("Secret", "key", stringData={"a": "b"}) | {"metadata": {"name": "key", **owned_by(stranger)}}
    assert "its new owner doesn't exist" in user.run("op-install", *write(user, copied), expect=1).stderr


def test_a_schema_is_not_narrowed_over_resources_that_cannot_be_listed(user):
    user.run("op-install", *write(user, crd(user.group, fields=("size", "tls")), thing(user, "a", tls=1)))
    user.run("create", "clusterrole", "ci", "--verb=get,list,watch,create,patch", "--resource=crds")
    user.run("create", "clusterrolebinding", "ci", "--clusterrole=ci", "--user=ci")
    words = ("op-install", *write(user, crd(user.group)), "--as=ci")
    (finding,) = user.report(*words, "--force", expect=1)["findings"]
    role = user.report("get", "clusterrole/ci")
    user.apply(role | {"rules": [*role["rules"], *yaml.safe_load(finding["advice"].partition("\n")[2])]})
    eventually(lambda: codes(user.report(*words, expect=1)) == ["FieldsDropped"], "the rule to count")


SCALARS = (
    "1e6, 1e-3, 1.5E+3, 0o644, 0644, 089, 0x1F, 0b11, -0x10, +12, 1_000, .5, 5., 1.10, y, N, yes, Off, oN, 12:30, "
    "2026-01-02, '1e6', !!str 5, !!binary aGk=, _1, 0., 1e, 0x, =, v1.2, ~, {y: 1, 2: b, on: c}"
)


def test_scalars_read_as_kubectl_reads_them(user):
    definition = crd(user.group)
    schema = definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    schema["properties"]["spec"] = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    user.run("op-install", *write(user, definition))
    stored = []
    for command in ("create", "op-install"):
        head = f"apiVersion: {user.group}/v1\nkind: Thing\nmetadata: {{name: {command}}}\n"
        user.run(command, *write(user, f"{head}spec:\n  all: [{SCALARS}]\n"))
        stored.append(json.dumps(user.report("get", user.crd_name, command)["spec"]))
    assert stored[0] == stored[1]


def test_a_refusal_is_excused_only_by_the_write_that_it_depends_on(user):
    user.run("op-install", *write(user, crd(user.group), *controller(user.group)))
    settings = simple("ConfigMap", "settings")
    for wrong in (thing(user, "My_Thing"), thing(user, "a", colour=1)):
        assert "the server refuses Thing" in user.run("op-install", *write(user, settings, wrong), expect=1).stderr
    wider = crd(user.group, fields=("size", "colour"))
    user.run("op-install", *write(user, settings, wider, thing(user, "My_Thing")), expect=1)
    user.run("get", "configmap/settings", expect=1)
    assert codes(preview(user, wider, thing(user, "a", colour=1))) == ["NotCheckedYet"]


def test_no_workload_is_written_before_its_crds_are_in_discovery(user, proxy, through):
    write(user, *controller(user.group), crd(user.group))
    apply(through, user.folder / "in.yaml", namespace="demo")
    real = [(sent.method, sent.path.partition("?")[0]) for sent in proxy.requests if "dryRun" not in repr(sent)]
    crd_written = real.index(("PATCH", f"/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{user.crd_name}"))
    workload_written = real.index(("PATCH", "/apis/apps/v1/namespaces/demo/deployments/keeper"))
    assert ("GET", f"/apis/{user.group}/v1") in real[crd_written:workload_written]


def test_a_crd_that_is_never_served_keeps_the_workload_back(user):
    user.run("op-install", *write(user, crd(user.group)))
    clashing = crd(user.group, name=f"others.{user.group}")
    clashing["spec"]["names"] = {"kind": "Thing", "plural": "others"}
    assert "clashes with another" in user.run("op-install", *write(user, clashing, deployment()), expect=1).stderr
    user.run("get", "deployment/keeper", expect=1)


def test_waiting_for_resources_and_jobs(user):
    def set_status(target, **status):
        user.run("patch", target, "--subresource=status", "--type=merge", "-p", json.dumps({"status": status}))

    def wait(expect):
        done = user.run("op-install", *file, "--wait-for-resources", "--timeout=8s", "--grace=0s", expect=expect)
        return done.stdout

    pod = {"restartPolicy": "Never", "containers": [{"name": "a", "image": "busybox:1"}]}
    job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "setup"}, "spec": {"template": {"spec": pod}}}
    file = write(user, crd(user.group), thing(user, "a", size=1), job)
    user.run("op-install", *file)
    set_status(f"{user.crd_name}/a", conditions=[{"type": "Stalled", "status": "True", "message": "no such size"}])
    assert "no such size" in user.run("op-install", *file).stdout
    assert "no such size" in wait(expect=3)
    set_status(f"{user.crd_name}/a", conditions=[{"type": "Ready", "status": "True"}])
    assert "Job setup is not ready" in wait(expect=4)
    times = dict.fromkeys(("startTime", "completionTime"), "2026-01-01T00:00:00Z")
    conditions = [{"type": name, "status": "True"} for name in ("SuccessCriteriaMet", "Complete")]
    set_status("job/setup", succeeded=1, conditions=conditions, **times)
    assert "Its resources are ready" in wait(expect=0)


def test_the_preview_shows_fields_and_effects_and_no_credential(user):
    def version(number, **container):
        variables = [{"name": "DB_PASSWORD", "value": f"hunter{number}"}, {"name": "LEVEL", "value": str(number)}]
        return [
            deployment({"image": f"keeper:{number}.0.0", "env": variables, **container}),
            simple("Secret", "login", stringData={"a": f"hunter{number}"}),
            simple("ConfigMap", "settings", data={"file": f"same\nsize: {number}\npassword: hunter{number}\n"}),
        ]

    user.run("op-install", *write(user, *version(2)))
    diff = preview(user, *version(1, ports=[{"containerPort": 80}], args=["--token", "hunter3"]))
    container = "spec.template.spec.containers[manager]"
    assert fields_in(diff) == {
        f"{container}.image": ("keeper:2.0.0", "keeper:1.0.0"),
        f"{container}.env[DB_PASSWORD].value": ("***", "***"),
        f"{container}.env[LEVEL].value": ("2", "1"),
        f"{container}.ports[80]": (None, {"containerPort": 80}),
        f"{container}.args": (None, ["--token", "***"]),
        "data.a": ("***", "***"),
        "data.file, line 2": ("size: 2\npassword: ***", "size: 1\npassword: ***"),
    }
    text = user.run("op-install", "-f", "in.yaml", "--diff").stdout
    assert (codes(diff), "hunter" in json.dumps(diff) + text) == (["OlderVersion"], False)
    assert "is safe, with 1 warning" in text and "Deployment keeper: in demo (its Pods are replaced)" in text


def test_new_cel_rules_are_evaluated_against_live_resources(user):
    def with_rules(*rules):
        definition = crd(user.group, fields=("size", "max-size"))
        spec = definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]
        spec["properties"]["max-size"]["default"] = 5
        spec["x-kubernetes-validations"] = [{"rule": rule} for rule in rules]
        return definition

    user.run("op-install", *write(user, crd(user.group), thing(user, "small", size=1), thing(user, "big", size=9)))
    diff = preview(user, with_rules("self.size <= self.max__dash__size"))
    assert [(item["code"], item["name"]) for item in diff["affected"]] == [("ValidationRuleBroken", "big")]
    assert codes(preview(user, with_rules("quantity('1').asInteger() <= self.size"))) == ["NotEvaluated"]
    assert codes(preview(user, with_rules("self.size > 0"))) == []


def random_manifests(chance):
    def some(**choices):
        return {key: value for key, value in choices.items() if chance.random() < 0.6}

    def words():
        return some(**{key: chance.choice("abc") for key in ("x", "y2", "z")})

    container = some(
        env=[{"name": name.upper(), "value": value} for name, value in words().items()],
        args=chance.sample(["--a", "--b", "--c"], 2),
        ports=[{"containerPort": 80, **some(name="web")}],
        resources={"limits": some(cpu="1", memory="1Gi")},
    )
    workload = deployment(container, **some(replicas=chance.randint(1, 3), minReadySeconds=3))
    workload["metadata"] = {"name": "keeper", "labels": words(), "annotations": words()}
    workload["spec"]["template"]["spec"] |= some(nodeSelector=words(), tolerations=[{"key": chance.choice("ab")}])
    ports = [{"name": "web", "port": 80, "targetPort": chance.choice([80, 81])}, {"name": "extra", "port": 90}]
    service = simple("Service", "web", spec={"clusterIP": "None", "ports": ports[: chance.randint(1, 2)]})
    secret = simple("Secret", "key", data=dict.fromkeys(words(), "YQ=="))
    return [workload, service, simple("ConfigMap", "settings", data=words()), secret]


def comparable(item):
    """As docs/tasks/applying-manifests.md says, only the bookkeeping differs."""
    annotations = {key: value for key, value in item.annotations.items() if key != LAST_APPLIED}
    return copy.deepcopy(item) | {"metadata": [item.name, item.labels, annotations], "status": None}


@pytest.mark.parametrize(("seed", "switch_at"), [(1, 0), (2, 1), (3, 2), (4, 3)])
def test_the_same_objects_as_kubectl_apply(kubectl, cluster, second_control_plane, tmp_path, seed, switch_at):
    chance, file, namespace = random.Random(seed), tmp_path / "in.json", f"same-{seed}"
    theirs = Kubectl(second_control_plane.kubeconfig)
    for client in (kubectl, theirs):
        client("create", "namespace", namespace, check=True)
    for step in range(6):
        file.write_text(json.dumps(as_list(random_manifests(chance))))
        theirs("apply", "-f", file, "-n", namespace, check=True)
        if step < switch_at:
            kubectl("apply", "-f", file, "-n", namespace, check=True)
        else:
            apply(cluster, file, namespace=namespace)
        listings = (client("get", "-f", file, "-n", namespace, "-o=json").stdout for client in (kubectl, theirs))
        ours, expected = ([comparable(Obj(item)) for item in json.loads(text)["items"]] for text in listings)
        assert ours == expected, f"step {step}"


@pytest.fixture(scope="module")
def second_control_plane(control_plane_programs):
    with ControlPlane(control_plane_programs, context="other") as plane:
        yield plane


def names(user, kinds):
    return sorted(f"{item['kind']} {item['metadata']['name']}" for item in user.report("get", kinds)["items"])


def test_uninstalling_keeps_crds_data_and_what_others_use(user):
    role = {"apiVersion": CLUSTER_ROLE.api_version, "kind": CLUSTER_ROLE.name, "metadata": {"name": "shared"}}
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}}
    others = [simple("PersistentVolumeClaim", "data", spec=claim), simple("Secret", "key"), simple("ConfigMap", "used")]
    file = write(user, simple("Namespace", "demo"), crd(user.group), *controller(user.group), role, *others)
    user.run("op-install", *file)
    user.make("mine")
    user.make("shipped")
    user.run("patch", "secret/key", "-p", '{"stringData": {"key": "made by the operator"}}')
    user.run("create", "rolebinding", "other", "--clusterrole=shared", "--user=someone")
    neighbour = controller("none.example.com", "neighbour")[-1]
    neighbour["spec"]["template"]["spec"]["containers"][0]["envFrom"] = [{"configMapRef": {"name": "used"}}]
    user.apply(neighbour)
    write(user, (user.folder / "in.yaml").read_text().removeprefix("---\n"), thing(user, "shipped"))

    assert codes(user.report("op-uninstall", *file, "--delete-crds", "--yes", expect=1)) == ["CustomResourcesRemain"]
    report = user.report("op-uninstall", *file, "--yes", "--wait")
    assert names(user, f"deployments,roles,rolebindings,secrets,configmaps,pvc,{user.crd_name}") == [
        "ConfigMap used",
        "Deployment neighbour",
        "PersistentVolumeClaim data",
        "RoleBinding other",
        "Thing mine",
    ]
    assert {"what": "ClusterRole shared", "why": "RoleBinding other in demo uses it"} in report["kept"]
    assert not user.report("get", "namespace/demo").deleting
    user.run("op-uninstall", "--restore", report["backup"], "--yes")
    assert names(user, f"secrets,{user.crd_name}") == ["Secret key", "Thing mine", "Thing shipped"]


def test_uninstalling_all_of_it_and_nothing_of_a_release(user, cluster):
    file = write(user, simple("Namespace", "demo"), crd(user.group), *controller(user.group))
    user.run("op-install", user.chart([crd(user.group), *controller(user.group)]))
    assert "it belongs to Helm release keeper" in user.run("op-uninstall", *file, "--delete-crds", "--yes").stderr
    assert names(user, "deployments,roles") == ["Deployment keeper", "Role keeper"]
    user.run("op-uninstall", "keeper", "--yes", "--wait")

    user.run("op-install", *file)
    user.make("mine")
    options = {"delete_operands": True, "delete_crds": True, "backup": user.folder, "namespace": "demo"}
    assert "mine" in uninstall_manifests(cluster, user.folder / "in.yaml", **options).backup.read_text()
    assert (names(user, "deployments,roles"), user.report("get", "namespace/demo").deleting) == ([], True)


def test_uninstalling_refuses_to_take_an_owned_namespace_along(user):
    definition = crd(user.group)
    definition["spec"]["scope"] = "Cluster"
    user.run("op-install", *write(user, definition, thing(user, "tenant")))
    user.apply(
        simple("Namespace", "tenant")
        | {"metadata": {"name": "tenant", **owned_by(user.report("get", user.crd_name, "tenant"))}}
    )
    user.shell("kubectl create configmap theirs -n tenant")
    words = ("op-uninstall", *write(user, thing(user, "tenant")), "--yes")
    (finding,) = user.report(*words, expect=1)["findings"]
    assert "ConfigMap theirs would be deleted with Namespace tenant, which Thing tenant owns" in finding["message"]
    user.shell(finding["fix"])
    user.run(*words)


def test_uninstalling_spares_a_namesake_and_what_an_ingress_or_a_claim_uses(user):
    user.run("create", "deployment", "keeper", "--image=busybox:1")
    user.run("create", "ingress", "web", "--rule=example.com/=web:80,tls=tls")
    volume = user.claim("data")
    objects = deployment(), simple("Secret", "tls"), simple("PersistentVolume", volume), simple("ConfigMap", "going")
    user.apply(objects[1], objects[3])
    report = user.report("op-uninstall", *write(user, *objects), "--yes", "--delete-volumes", "--wait")
    assert [kept["what"] for kept in report["kept"]] == [
        "Deployment keeper",
        "Secret tls",
        f"PersistentVolume {volume}",
    ]
    assert names(user, "configmaps") == []


def test_a_wait_says_which_step_of_an_operator_is_outstanding(user):
    said = user.run(
        "op-install", *write(user, crd(user.group), *controller(user.group)), "--wait", "--timeout=6s", expect=4
    )
    assert "Progressing (Deployment keeper: waiting for the rollout to start)" in said.stderr


def test_uninstalling_a_kustomization_takes_its_names_and_not_those_of_its_files(user):
    user.run("op-install", *write(user, simple("ConfigMap", "settings"), *controller("none.example.com")))
    (user.folder / "kustomization.yaml").write_text("resources: [in.yaml]\nnameSuffix: -b\n")
    user.run("op-install", "-k", ".")
    assert len(names(user, "deployments,configmaps")) == 4
    user.run("op-uninstall", "-k", ".", "--yes", "--wait")
    assert names(user, "deployments,configmaps,roles") == ["ConfigMap settings", "Deployment keeper", "Role keeper"]


def test_any_text_reaches_the_server_as_it_is(user):
    odd = [*map(chr, range(1, 0xA1)), *"\u2028\u2029\ufeff\ufffe\uffff😀\U0010ffff", "1e3", "<<", "a/b", " x\n---\n"]
    data = {f"k{index}": f"{text}{text}" for index, text in enumerate(odd)} | {"y": "no", "010": "010"}
    user.run("op-install", "-f", "-", stdin=json.dumps(simple("ConfigMap", "odd", data=data)))
    assert user.report("get", "configmap/odd")["data"] == data


def test_an_apply_that_does_not_wait_opens_no_watch(user, proxy, through):
    objects = write(user, *controller(user.group))
    apply(through, user.folder / objects[1], namespace="demo")
    assert user.report("get", "deployment/keeper") and not any(request.is_watch for request in proxy.requests)
