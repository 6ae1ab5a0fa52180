"""op-uninstall --restore, over whatever it finds."""

import json

import pytest

from kubectl_plugins.cluster.kinds import NAMESPACE
from kubectl_plugins.support.files import read_documents
from tests.support.backups import backups, saved_objects
from tests.support.charts import HelmUser, controller, crd, owned_by
from tests.support.sweeper import Sweeper


@pytest.fixture
def user(control_plane, cluster, tmp_path, request):
    request.addfinalizer(Sweeper(control_plane).sweep)
    cluster.request("POST", NAMESPACE.path(), body={"metadata": {"name": "demo"}})
    someone = HelmUser(control_plane.kubeconfig, "demo", tmp_path)
    someone.apply(crd(someone.group, fields=("size", "age")), *controller(someone.group))
    return someone


def uninstall(user):
    return user.report("op-uninstall", "keeper", "--delete-operands", "--yes")["backup"]


def test_a_resource_that_differs_is_saved_and_overwritten(user):
    user.make("a", spec={"size": 0}, labels={"team": "blue"})
    backup = uninstall(user)
    user.make("a", spec={"age": 3})
    user.run("op-uninstall", "--restore", backup)
    restored = user.report("get", user.crd_name, "a")
    assert (restored["spec"], restored.labels) == ({"size": 0}, {"team": "blue"})
    assert [item["spec"] for item in read_documents(*backups("overwritten*"))] == [{"age": 3}]
    assert user.run("op-uninstall", "--restore", backup).stdout == "Nothing had to be restored\n"


def test_a_child_that_a_person_wrote_is_saved_also_after_a_restore(user):
    user.make("parent")
    user.make("child")
    link = json.dumps({"metadata": owned_by(user.report("get", user.crd_name, "parent"))})
    user.run("patch", user.crd_name, "child", "--type=merge", "--field-manager=keeper", "-p", link)
    user.run("op-uninstall", "--restore", uninstall(user))
    assert user.report("get", user.crd_name, "child").owner_uids
    assert {item["metadata"]["name"] for item in read_documents(uninstall(user))} == {"parent", "child"}


def test_what_cannot_be_overwritten_is_saved_and_made_anew(user):
    def secret(name, value, **more):
        return {
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": name, "namespace": "demo"},
            "data": {"a": value},
            **more,
        }

    user.apply(secret("first", "bmV3"), secret("second", "bmV3", immutable=True))
    (user.folder / "old.yaml").write_text(
        "\n---\n".join(json.dumps(secret(name, "b2xk")) for name in ("first", "second"))
    )
    user.run("op-uninstall", "--restore", "old.yaml")
    assert [item.text("data.a") for item in user.report("get", "secrets").parts("items")] == ["b2xk"] * 2
    assert [item.text("data.a") for item in saved_objects()] == ["bmV3"] * 2


def test_what_a_leftover_owns_is_kept(user):
    user.make("a", finalizers=["tidy"])
    user.claim("data", user.report("get", user.crd_name, "a"))
    user.run("delete", "deployment", "keeper")
    user.run("delete", user.crd_name, "a", "--wait=false")
    user.run("op-uninstall", "--leftovers", "--force", "--yes")
    assert not user.report("get", "pvc", "data").owner_uids
