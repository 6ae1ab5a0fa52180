"""Tab completion, as the real kubectl asks for it."""

from tests.support.programs import Kubectl
from tests.support.proxy import HANG, FaultProxy
from tests.support.recordings import final_state, load


def offers(kubectl, line):
    done = kubectl("__complete", *line.split(" "))
    *candidates, directive = done.stdout.splitlines()
    kubectls_own = ("[Debug] ", "Completion ended")
    assert all(said.startswith(kubectls_own) for said in done.stderr.splitlines()), done.stderr
    return [candidate.partition("\t")[0] for candidate in candidates] if directive == ":4" else "files"


def test_what_is_offered(stage, kubectl):
    stage.settle(final_state(load("install-with-dependency")))
    stage.offer("demo", "gizmo", "gadget", "lever")
    for line, expected in {
        "op-install --wa": ["--wait", "--wait-for-resources", "--watch-all-namespaces"],
        "op-install --approval ": ["automatic", "manual"],
        "op-install --config ": "files",
        "op-install --context ": ["test"],
        "op-install -n d": ["default", "demo"],
        "op-install --target-namespaces olm,de": ["olm,default", "olm,demo"],
        "op-install -n demo --dry-run g": ["gadget", "gizmo"],
        "op-install -n=demo lever --channel=": ["fast", "old", "stable"],
        "op-install lever -n demo --channel stable --version ": ["1.0.0", "1.1.0"],
        "op-status -n demo ": ["cog", "gadget"],
        "op-uninstall -n demo gadget ": [],
        "op-catalog s": ["search", "show"],
        "op-catalog -n olm remove ": ["example"],
        "op-groups describe -n demo ": ["group"],
        "op-dev --rel": ["--reload"],
    }.items():
        assert offers(kubectl, line) == expected, line


def test_it_is_quiet_when_the_cluster_is_away(control_plane, tmp_path):
    assert offers(Kubectl(), "op-status ") == []
    with FaultProxy(control_plane) as proxy:
        proxy.fault = lambda request: HANG
        assert offers(Kubectl(proxy.kubeconfig(tmp_path)), "op-status -n ") == []
