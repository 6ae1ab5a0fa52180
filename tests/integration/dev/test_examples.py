"""The Go, kopf and Helm examples, edited while they run against a real API server."""

import shutil
import socket

import psutil
import pytest

from tests.support.dev import Greetings, copy_example, edit, is_alive, lines_of, save, write_tree
from tests.support.programs import IN_CI

COLD_BUILD = 1500
PLAIN_GO = {
    "go.mod": "module example.com/plain\n\ngo 1.16\n",
    "api/v1/thing_types.go": "package v1\n",
    "notes.txt": "",
    "Makefile": 'generate:\n\techo "package v1 // $$$$" > api/v1/zz_generated.deepcopy.go\nmanifests:\n\t@true\n',
    "assets/text": "one",
    "main.go": """package main

import (
	_ "embed"
	"flag"
	"fmt"
	"os"
	"time"
)

//go:embed assets/text
var text string

// +kubebuilder:rbac:verbs=get
func main() {
	flag.String("health-probe-bind-address", "0", "")
	flag.Parse()
	fmt.Println("running", text, os.Getenv("ENABLE_" + "WEBHOOKS"))
	os.WriteFile(os.Getenv("JOURNAL"), []byte(fmt.Sprint(os.Getpid())), 0o600)
	time.Sleep(time.Hour)
}
""",
}


@pytest.fixture
def _go():
    if not shutil.which("go"):
        (pytest.fail if IN_CI else pytest.skip)("go is not on PATH")


def greeted(op_dev, project, cluster, example):
    copy_example(example, project)
    greetings = Greetings(cluster, example)
    dev = op_dev("--apply-crds", "-n", greetings.namespace)
    dev.expect("started in", COLD_BUILD)
    greetings.create("world")
    return dev, greetings


@pytest.mark.timeout(COLD_BUILD + 300)
@pytest.mark.usefixtures("_go")
def test_go(op_dev, project, cluster):
    dev, greetings = greeted(op_dev, project, cluster, "go")
    dev.until(lambda: greetings.message("world") == "Hello, world!")
    source = project / "internal/controller/greeting.go"
    edit(source, '"Hello, "', "oops")
    assert "undefined: oops" in dev.expect("The old process keeps running.")
    greetings.create("meanwhile")
    dev.until(lambda: greetings.message("meanwhile") == "Hello, meanwhile!")
    edit(source, "oops", '"Welcome, "')
    dev.until(lambda: greetings.message("world") == "Welcome, world!")


def test_kopf(op_dev, project, cluster):
    dev, greetings = greeted(op_dev, project, cluster, "kopf")
    dev.until(lambda: greetings.message("world") == "Hello, world")
    edit(project / "greeter.py", "Hello", "Howdy")
    dev.until(lambda: greetings.message("world") == "Howdy, world")


@pytest.mark.skipif(not shutil.which("helm-operator"), reason="helm-operator is not on PATH")
def test_helm(op_dev, project, cluster):
    dev, greetings = greeted(op_dev, project, cluster, "helm")

    def released(text):
        dev.until(lambda: text in greetings.get("world").text("status.deployedRelease.manifest"))

    released("Hello, world")
    edit(project / "watches.yaml", "kind: Greeting", "kind: [Greeting]")
    assert "watches.yaml, line 3: kind must be text" in dev.expect("The old process keeps running.")
    edit(
        project / "watches.yaml",
        "[Greeting]",
        "Greeting\n  reconcilePeriod: 0\n  overrideValues: {name: $WATCH_NAMESPACE}",
    )
    released(f"Hello, {greetings.namespace}")
    edit(project / "helm-charts/greeting/templates/configmap.yaml", "Hello", "Howdy")
    released("Howdy, ")
    edit(project / "watches.yaml", "kind: Greeting", "kind: greeting")
    dev.expect("line 3: the cluster serves no greeting in helm.example.com/v1")


@pytest.mark.usefixtures("_go")
def test_report_signalling_go_run_leaves_the_program(op_dev, project, journal):
    """https://github.com/golang/go/issues/40467"""
    write_tree(project, PLAIN_GO)
    dev = op_dev()
    (pid,) = dev.until(lambda: lines_of(journal))
    assert psutil.Process(int(pid)).ppid() == dev.process.pid
    dev.stop()
    assert not is_alive(pid)


@pytest.mark.usefixtures("_go")
def test_go_does_what_each_change_needs(op_dev, project):
    write_tree(project, PLAIN_GO)
    dev = op_dev()
    assert "make generate manifests" in dev.expect("started in")
    for name, old, new, generates in [
        ("main.go", "running", "going", False),
        ("main.go", "verbs=get", "verbs=list", True),
        ("api/v1/thing_types.go", "v1\n", "v1\ntype Thing struct{}\n", True),
        ("assets/text", "one", "two", False),
    ]:
        write_tree(project, {"notes.txt": new, "main_test.go": f"package main // {new!r}"})
        edit(project / name, old, new)
        said = dev.expect("reloaded in")
        assert (said.count(": reloading"), f"► {name} changed" in said, "► make" in said) == (1, True, generates)
    dev.until(lambda: "going two" in dev.output)


@pytest.mark.usefixtures("_go")
def test_go_with_a_build_of_its_own(op_dev, project):
    write_tree(project, PLAIN_GO)
    dev = op_dev("--no-reload", "--build", "true")
    assert dev.wait() == 1
    assert "wrote no binary to $OP_DEV_OUTPUT" in dev.output
    assert "► make" not in op_dev("--build", 'go build -o "$OP_DEV_OUTPUT" .').expect("running one")


@pytest.mark.usefixtures("_go")
def test_report_webhooks_need_a_certificate(op_dev, project):
    """https://github.com/kubernetes-sigs/kubebuilder/issues/2837"""
    write_tree(project, {**PLAIN_GO, "webhook.go": "package main\nfunc SetupWebhookWithManager() {}\n"})
    dev = op_dev()
    assert "whatever ENABLE_WEBHOOKS says" in dev.expect("running one false")
    edit(project / "main.go", '"ENABLE_" + "WEBHOOKS"', '"ENABLE_WEBHOOKS"')
    dev.expect("webhooks are off")


@pytest.mark.usefixtures("_go")
def test_a_busy_port_is_named_before_anything_is_built(op_dev, project):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        write_tree(project, PLAIN_GO)
        save(project / "main.go", PLAIN_GO["main.go"].replace('"0"', f'":{port}"'))
        dev = op_dev()
        assert dev.wait() == 1
        assert f"needs port {port}, which {psutil.Process().name()} (process {psutil.Process().pid})" in dev.output
        assert "► go build" not in dev.output
        op_dev("--args", "--health-probe-bind-address 0").expect("running one")
