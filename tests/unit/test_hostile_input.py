"""Input that is made to hurt, and text that is made to mislead."""

import json
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kubectl_plugins.actions.status.dumps import load_dump, save_dump
from kubectl_plugins.actions.status.search import Search
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.origin import Origin
from kubectl_plugins.cluster.probes import ReadLog
from kubectl_plugins.cluster.queries import Listing
from kubectl_plugins.support.errors import Error
from kubectl_plugins.support.files import FileError, parse_document
from kubectl_plugins.support.yaml_writing import to_yaml
from kubectl_plugins.terminal.text import visible
from tests.support.dev import write_tree
from tests.support.olm import edited, world
from tests.support.programs import ROOT, program
from tests.support.recordings import World, final_state, load, states

CAP = (400 * 2**20,) * 2
NESTED = "a0: &a0 [x]\n" + "".join(f"a{i}: &a{i} {'[' * 50}*a{i - 1}{']' * 50}\n" for i in range(1, 60))
WIDE = f"big: &big {'x' * 100_000}\nparameters: [{{name: p, default: [{'*big, ' * 50_000}]}}]"
PARAMETERS = {
    "aliases expand past the limit of 16 MiB": WIDE,
    "nests deeper": NESTED,
    "doesn't fit its YAML tag": "a: !!bool maybe",
    "larger than the limit of 16 MiB": "#" * 20 * 2**20,
}


def plugin(name, *words, **options):
    program = Path(sys.executable).with_name(f"kubectl-op_{name}")
    return subprocess.run([program, *words], capture_output=True, text=True, **options)


@pytest.mark.parametrize("cause", PARAMETERS)
def test_a_hostile_archive_is_refused_within_a_memory_cap(tmp_path, cause):
    write_tree(tmp_path / "p", {"operator.yaml": "name: p", "params.yaml": PARAMETERS[cause]})
    archive = shutil.make_archive(tmp_path / "p", "gztar", tmp_path / "p")
    done = plugin("install", archive, "--dry-run", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, CAP))
    assert (done.returncode, cause in done.stderr) == (1, True), done.stderr


@pytest.mark.parametrize("text", ['a: !!int ""', 'a: !!float ""', "a: !!bool maybe", "? !!set {a}\n: 1"])
def test_a_value_that_belies_its_tag_is_refused(text):
    with pytest.raises(FileError):
        parse_document(text, "values.yaml")


def test_a_dump_with_quoted_counts_is_refused(tmp_path):
    objects = edited(
        final_state(load("install-succeeds")), "Deployment", "widget", {"status": {"availableReplicas": "1"}}
    )
    (tmp_path / "dump.json").write_text(json.dumps(objects))
    with pytest.raises(Error, match=r"status\.availableReplicas of Deployment widget is text"):
        load_dump(tmp_path / "dump.json")


def test_what_a_container_said_stays_out_of_a_dump(tmp_path):
    objects = final_state(load("install-succeeds"))
    pod = next(item.name for item in objects if item.kind == "Pod")
    status = {"name": "manager", "state": {"terminated": {"exitCode": 1, "message": "the key is hunter2"}}}
    objects = edited(objects, "Pod", pod, {"status": {"containerStatuses": [status]}})
    assert plugin("status", "-f=-", "--dump", tmp_path / "again.yaml", input=json.dumps(objects)).returncode == 0
    assert "hunter2" not in (tmp_path / "again.yaml").read_text()
    cluster = world(objects)
    cluster.probes = lambda probe: Listing((Obj(time="", text="fatal: hunter2"),) if isinstance(probe, ReadLog) else ())
    save_dump(cluster, tmp_path / "dump.yaml", "widget")
    assert "hunter2" not in (text := (tmp_path / "dump.yaml").read_text()) and "terminated" in text


@pytest.mark.parametrize("word", ["a\nb", "it's\t\\ $(odd)\u202e", "é\x1b[2J"])
def test_a_suggested_command_is_one_line_that_means_what_it_shows(word):
    command = Origin().kubectl(word)
    assert visible(command) == command
    echoed = subprocess.run([program("bash"), "-c", command.replace("kubectl", "printf %s", 1)], capture_output=True)
    assert echoed.stdout.decode() == word


@given(st.text() | st.sampled_from(["a\u202eb", "a\nb\u2066", "0X1F"]))
def test_yaml_output_is_safe_to_show_and_reads_back(text):
    written = to_yaml({text: text})
    assert all(visible(line) == line for line in written.split("\n")) and parse_document(written, "") == {text: text}


@pytest.mark.parametrize(("folder", "name"), [("kudo", "shop-instance"), ("olm_v1", "widget")])
def test_a_printed_name_finds_its_operator(folder, name):
    recordings = sorted((ROOT / "tests/data" / folder / "recordings").iterdir())
    worlds = (World(objects) for path in recordings for _, objects in states(load(path.stem, path.parent)))
    cluster = next(each for each in worlds if Search(name=name, namespace="demo", engine="").find(each, 0))
    assert Search(name=f"{name}.demo", namespace="default", engine="").one(cluster, 0).name == name


@pytest.mark.parametrize(("folder", "recording"), [("kudo", "life-of-an-instance"), ("olm_v1", "life-of-an-extension")])
def test_op_status_takes_the_names_that_it_prints(folder, recording):
    events = load(recording, ROOT / "tests/data" / folder / "recordings")
    objects = max((objects for _, objects in states(events)), key=len)
    printed = plugin("status", "-A", "-o=name", "-f=-", input=json.dumps(list(objects))).stdout.split()[0]
    found = plugin("status", printed, "-o=name", "-f=-", input=json.dumps(list(objects)))
    assert found.stdout.split() == [printed], found.stderr
