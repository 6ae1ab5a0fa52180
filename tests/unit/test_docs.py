"""The docs and the public names keep up with the code."""

import re
import shlex
import subprocess
import sys

import pytest

import kubectl_plugins
from tests.support.programs import ROOT
from tests.support.reference import PLUGINS, contexts, finding_codes, reference


def test_the_command_reference_is_current():
    assert (ROOT / "docs/commands.md").read_text() == reference(), "run make docs"


def test_every_finding_is_documented_and_no_other():
    assert set(re.findall(r"^\| `(\w+)` \|", (ROOT / "docs/findings.md").read_text(), re.M)) == finding_codes()


def test_the_example_engine_is_the_one_that_the_tests_run():
    source = (ROOT / "tests/support/labelled/engine.py").read_text()
    assert source[source.index("class ") :] in (ROOT / "docs/architecture.md").read_text()


@pytest.mark.parametrize("context", list(contexts()), ids=lambda context: context.command_path)
def test_help_starts_with_kubectl_and_ends_with_examples_that_parse(context):
    text = context.get_help()
    assert text.startswith("Usage: kubectl op-") and re.search(r"\nExamples:\n(  .*\n?|\n)+$", text)
    root = context.find_root().command
    for _, line in context.command.examples:
        words = shlex.split(line.partition(">")[0])
        command = getattr(root, "commands", {}).get(words[2]) if len(words) > 2 else None
        known = {name for param in (command or root).params for name in (*param.opts, *param.secondary_opts)}
        flags = [
            word.partition("=")[0]
            for word in words[: words.index("--") if "--" in words else None]
            if word.startswith("-")
        ]
        assert words[:2] == ["kubectl", root.name] and set(flags) <= known, line


def test_links_lead_somewhere():
    for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"


def test_every_public_name_exists_and_is_documented():
    page = (ROOT / "docs/library.md").read_text()
    for name in kubectl_plugins.__all__:
        assert callable(getattr(kubectl_plugins, name)) and f"`{name}" in page


@pytest.mark.parametrize("plugin", PLUGINS)
def test_help_loads_nothing_heavy(plugin):
    code = f"import sys, kubectl_plugins.commands.{plugin}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"kubernetes", "urllib3", "yaml", "tabulate", "psutil", "ssl"} & set(loaded)
