"""The docs and the public names keep up with the code."""

import re
import subprocess
import sys

import pytest

import kubectl_plugins
from tests.support.picture import picture
from tests.support.programs import ROOT
from tests.support.reference import PLUGINS, causes, contexts, finding_codes, reference

PAGES = [*sorted(ROOT.glob("*.md")), ROOT / "examples/README.md", *sorted((ROOT / "docs").rglob("*.md"))]
COMMANDS = {each.command_path: each.command for each in contexts()}


def assert_parses(line):
    words = line.partition(" -- ")[0].split()
    command = COMMANDS.get(" ".join(words[:3])) or COMMANDS[" ".join(words[:2])]
    known = {name for param in command.params for name in (*param.opts, *param.secondary_opts)}
    assert {word.partition("=")[0] for word in words if re.match("--?[a-zA-Z]", word)} <= {*known, "--help"}, line


def test_the_command_reference_is_current():
    assert (ROOT / "docs/reference/commands.md").read_text() == reference(), "run make docs"
    assert (ROOT / "docs/live-view.svg").read_text() == picture(), "run make docs"


def test_every_finding_is_documented_and_no_other():
    assert (
        set(re.findall(r"^\| `(\w+)` \|", (ROOT / "docs/reference/findings.md").read_text(), re.M)) == finding_codes()
    )


def test_the_example_engine_is_the_one_that_the_tests_run():
    source = (ROOT / "tests/support/labelled/engine.py").read_text()
    assert source[source.index("class ") :] in (ROOT / "docs/contributing/architecture.md").read_text()


@pytest.mark.parametrize("context", list(contexts()), ids=lambda context: context.command_path)
def test_help_starts_with_kubectl_and_ends_with_examples_that_parse(context):
    text = context.get_help()
    assert text.startswith("Usage: kubectl op-") and re.search(r"\nExamples:\n(  .*\n?|\n)+$", text)
    for _, line in context.command.examples:
        assert line.startswith(context.find_root().command_path)
        assert_parses(line.partition(">")[0])


def test_each_finding_is_documented_with_every_state_that_it_has():
    documented = dict(re.findall(r"^\| `(\w+)` \| (.+?) \|", (ROOT / "docs/reference/findings.md").read_text(), re.M))
    words = ((each.code, str(each.severity if each.state == "Ready" else each.state)) for each in causes())
    assert not [(code, word) for code, word in words if word not in documented[code]]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / (target or page.name)
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_command_in_the_manual_has_only_flags_that_exist(page):
    for line in re.findall(
        r"(?m)^(?:\$ | *)(kubectl op-[^#|>&;\n]*)", "" if page.name == "commands.md" else page.read_text()
    ):
        assert_parses(line)


def test_every_public_name_exists_and_is_documented():
    page = (ROOT / "docs/reference/library.md").read_text()
    for name in kubectl_plugins.__all__:
        assert callable(getattr(kubectl_plugins, name)) and f"`{name}" in page


@pytest.mark.parametrize("plugin", PLUGINS)
def test_help_loads_nothing_heavy(plugin):
    code = f"import sys, kubectl_plugins.commands.{plugin}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"kubernetes", "urllib3", "yaml", "psutil", "ssl"} & set(loaded)
