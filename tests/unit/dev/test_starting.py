"""What a Go operator is started with, and the flags that a project keeps."""

import json
import os
from pathlib import Path

import pytest

from kubectl_plugins.commands.dev import op_dev
from kubectl_plugins.commands.dev_settings import as_settings
from kubectl_plugins.dev.container import deployed_arguments
from kubectl_plugins.dev.manifests import read_manifests
from kubectl_plugins.dev.projects.base import Workshop
from kubectl_plugins.dev.projects.detection import detect
from kubectl_plugins.dev.settings import Settings
from kubectl_plugins.support.files import FileError
from tests.support.charts import HelmUser, controller, crd, write_chart
from tests.support.dev import save, write_tree


def started_with(project, say, source, deployed=(), variables=(), **settings):
    main = "package main\nfunc main() { run() }\n"
    other = 'package main\nfunc main() { flag.BoolVar(&x, "leader-election", true, "") }'
    write_tree(project, {"go.mod": "", "main.go": main, "app/app.go": source, "cmd/tool/main.go": other})
    found = detect(Settings(project, build='touch "$OP_DEV_OUTPUT"', **settings), say)
    files = {path: path.read_text() for path in project.rglob("*.go")}
    workshop = Workshop(files, None, project, project, lambda _, extra: Path(*extra.values()).touch(), {}, deployed)
    found.build(workshop)
    launch = found.launch(workshop, {"WATCH_NAMESPACE": "", "ENABLE_WEBHOOKS": "false", **dict(variables)})
    return [*launch.command[1:], *(f"{name}={value}" for name, value in list(launch.environment.items())[2:])]


@pytest.mark.parametrize(
    ("source", "off"),
    [
        ('fs.BoolVar(&o.Lock.Enabled, "ha", true, "")\nLeaderElection: opts.Lock.Enabled,', "--ha=false"),
        ('single = flags.Bool("single", false, "")\nLeaderElection: !*single,', "--single=true"),
        ('Elect bool `env:"CLUSTERED"`\nLeaderElection: config.Elect,', "CLUSTERED=false"),
        ('ha := os.Getenv("HA") != "false"\noptions.LeaderElection = ha', "HA=false"),
        ('flag.BoolVar(&e, "enable-leader-election", true, "")', "--enable-leader-election=false"),
    ],
)
def test_leader_election_is_turned_off_whatever_its_switch_is_called(project, say, source, off):
    assert started_with(project, say, f'flag.BoolVar(&o.Metrics.Enabled, "metrics", true, "")\n{source}') == [off]


def test_the_users_arguments_override_the_deployed_ones(project, say):
    deployed = [["run"], ["--leader-elect"], ["--level", "1"], ["--mode=a"]]
    given = {"arguments": ["run", "-level=2"], "variables": {"ENABLE_LEADER_ELECTION": "true"}}
    assert started_with(project, say, "", deployed, **given) == [
        "run",
        "--mode=a",
        "-level=2",
        "ENABLE_LEADER_ELECTION=false",
    ]


def test_a_chart_gives_the_arguments_and_the_files_that_they_name(project, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", HelmUser(os.devnull, "default", tmp_path).kubectl.environment["PATH"])
    *rbac, deployment = controller("example.com")
    pod = deployment["spec"]["template"]["spec"]
    sources = {
        "conf": {"configMap": {"name": "conf"}},
        "tls": {"secret": {"secretName": "a"}},
        "data": {"emptyDir": {}},
    }
    pod["volumes"] = [{"name": name, **source} for name, source in sources.items()]
    words = "run --config /conf/a.yaml --certs=/tls --seed=/data/b --listen :80 --webhook-port=1 --in=$(IN) --master=x"
    mounts = [{"name": name, "mountPath": f"/{name}"} for name in sources]
    pod["containers"][0] |= {"command": ["/manager"], "args": words.split(), "volumeMounts": mounts}
    settings = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "conf"}, "data": {"a.yaml": "a: 1"}}
    optional = f"{{{{ if .Values.crds.enabled }}}}\n{json.dumps(crd('example.com'))}\n{{{{ end }}}}\n"
    write_chart(
        project / "deploy/charts/it", [*rbac, deployment, settings, optional], values={"crds": {"enabled": False}}
    )

    manifests = read_manifests(project)
    assert (list(manifests.crds), manifests.account) == (["things.example.com"], "keeper")
    run, (config,), *rest = deployed_arguments(manifests, {"IN": "here"}, tmp_path / "volumes", tmp_path)
    assert (run, Path(config.removeprefix("--config=")).read_text()) == (["run"], "a: 1")
    assert rest == [[f"--certs={tmp_path}"], ["--webhook-port=1"], ["--in=here"]]
    assert deployed_arguments(manifests, {}, tmp_path / "volumes", None)[2:] == []


def parsed(project, *words):
    return op_dev.make_context("op-dev", [*words, str(project)]).params


def test_saved_flags_come_back_without_credentials(project):
    write_tree(project, {"go.mod": "", "examples/a.yaml": ""})
    flags = ["--sandbox", "--no-webhooks", "--samples", str(project / "examples"), "--args", "--a 'b c'", "--env=A=1"]
    given = parsed(project, *flags)
    save(project / ".op-dev.yaml", as_settings(parsed(project, *flags, "--env=API_KEY=secret"), project))
    assert parsed(project) == given
    assert parsed(project, "--env=B=2")["environment"] == {"A": "1", "B": "2"}
    assert not parsed(project, "--context=staging")["sandbox"]


def test_a_project_after_samples_is_no_path_of_samples(project):
    assert parsed(write_tree(project, {"go.mod": ""}), "--samples")["root"] == project


@pytest.mark.parametrize(
    ("text", "complaint"),
    [("context: production", "cannot have context"), ("type: rust", "'rust' is not one of"), ("- a", "has to map")],
)
def test_a_wrong_file_of_settings_is_named(project, text, complaint):
    with pytest.raises(FileError, match=f"op-dev.yaml: .*{complaint}"):
        parsed(write_tree(project, {".op-dev.yaml": text}))


@pytest.mark.parametrize("stale", ["", "api/v1/zz_generated.deepcopy.go", "config/crd/bases/things.yaml"])
@pytest.mark.parametrize("is_absent", [False, True])
def test_the_first_start_generates_only_what_is_out_of_date(project, say, monkeypatch, stale, is_absent):
    generated = dict.fromkeys(["api/v1/zz_generated.deepcopy.go", "config/crd/bases/things.yaml"], "openAPIV3Schema")
    sources = {"main.go": "package main\nfunc main() { run() }\n", "api/v1/types.go": "package v1"}
    write_tree(project, {"config/crd/kustomization.yaml": "resources: []"})
    write_tree(project, {"go.mod": "", "Makefile": "generate:\nmanifests:\n", **sources, **generated})
    if stale:
        (project / stale).unlink() if is_absent else os.utime(project / stale, (1, 1))
    found, ran = detect(Settings(project), say), []
    monkeypatch.setattr(found, "program", lambda name, *_: name)
    files = {project / name: text for name, text in sources.items()}
    found.build(Workshop(files, None, project, project, lambda command, _: ran.append(command[0])))
    assert ran == (["make", "go"] if stale else ["go"])
