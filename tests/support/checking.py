"""Runs op-dev --check, each time with a folder of records of its own."""

import json
import os
import subprocess

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.support.files import read_document
from tests.support.programs import environment

SEEDS = range(1, 3)
PATIENCE = "--patience=3s"


def run(project, command, expect):
    home = project.parent / f"{project.name}-home"
    variables = environment(os.devnull, XDG_STATE_HOME=str(home))
    done = subprocess.run(
        command, shell=isinstance(command, str), cwd=project, env=variables, capture_output=True, text=True
    )
    assert done.returncode == expect, done.stdout + done.stderr
    return done


def check(project, *words, expect=0):
    return Obj(json.loads(run(project, ["kubectl", "op-dev", "--check", PATIENCE, "-o=json", *words], expect).stdout))


def assert_passes(project, seed):
    report = check(project, f"--seed={seed}")
    assert [finding for finding in report["findings"] if finding["severity"] == "bug"] == []
    assert report["coverage"][0]["covered"] == ["spec.name"]


def add_fields(project, **schemas):
    """To the first version of an example's CRD."""
    path = project / "config/crd/bases/greetings.yaml"
    crd = read_document(path)
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"] |= schemas
    path.write_text(json.dumps(crd))
