"""Files as people save them, and the parsers of what they type."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kubectl_plugins import Error
from kubectl_plugins.cluster.dumps import Dump
from kubectl_plugins.cluster.kinds import POD
from kubectl_plugins.cluster.objects import Obj, apply_merge_patch, merge_patch
from kubectl_plugins.cluster.queries import Query
from kubectl_plugins.cluster.selectors import Requirement, Selector
from kubectl_plugins.support.durations import format_duration, parse_duration
from kubectl_plugins.support.files import MAX_BYTES, FileError, numbered_documents, parse_document, read_document
from kubectl_plugins.support.versions import is_newer, is_same, parse_version
from kubectl_plugins.support.yaml_writing import to_yaml

CLEAN = "env:\n- name: GREETING\n  value: grüß 日本\n- name: DAY\n  value: 2026-01-02\nnote: |\n  two\n  lines\n"
MEANING = {
    "env": [{"name": "GREETING", "value": "grüß 日本"}, {"name": "DAY", "value": "2026-01-02"}],
    "note": "two\nlines\n",
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        f"# saved by hand\n---\n{CLEAN}---\n# nothing more\n...\n",
        CLEAN.replace("- name: GREETING", "- &first\n  name: GREETING").replace(
            "- name: DAY", "- <<: *first\n  name: DAY"
        ),
        json.dumps(MEANING, indent="\t", ensure_ascii=False),
    ],
)
def test_every_way_of_saving_gives_the_same(tmp_path, text, encoding):
    (tmp_path / "config").write_bytes(text.encode(encoding))
    assert read_document(tmp_path / "config") == MEANING


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"a: 1\nb: [\n", "line 3"),
        (b"a: 1\ntoken: s3cret: x\n", "line 2: mapping values"),
        (b"a: 1\nb: 2\na: 3\n", 'line 3: the key "a" appears twice'),
        (b'{"a": 1,\n "a": 2}', 'line 2: the key "a" appears twice'),
        (b"a: 1\nb: gr\xfc\xdf\n", "line 2: it is not valid UTF-8"),
        (b"a: 1\nb: \x07\n", "line 2: it holds a control character"),
        (b"a:\n\tb: 1\n", "line 2: it is indented with a tab"),
        (b'{\n\t"a": 1\n\t"b": 2\n}', "line 3: did not find expected ','"),
        (b"```yaml\na: 1\n```\n", "line 1: it holds the ``` of a Markdown"),
        ("a:\u00a01\nb: 2\n".encode(), "line 1: it has a no-break space"),
        (b'{\n  // why\n  "a": 1\n}', "line 2: it has a // or /"),
        (b"a: 1\n---\nb: 2\n", "2 documents"),
        (b"a: &a [*a]\n", "refers to itself"),
        (b"a: !!python/object/apply:os.getcwd []\n", "line 1: a value begins with"),
        (b"[" * 100_000, "nest"),
        (b"[" * 300 + b"]" * 300, "nests deeper"),
        (
            b"a0: &a0 [x]\n" + b"".join(b"a%d: &a%d [%s]\n" % (i + 1, i + 1, b"*a%d," % i * 9) for i in range(30)),
            "aliases expand",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_file_gets_its_name_line_and_cause(tmp_path, content, words):
    (tmp_path / "config").write_bytes(content)
    with pytest.raises(Error) as caught:
        read_document(tmp_path / "config")
    assert caught.value.message.startswith(str(tmp_path / "config")) and words in caught.value.message
    assert "s3cret" not in caught.value.message


def test_a_file_that_is_missing_a_folder_or_too_large(tmp_path):
    with open(tmp_path / "large", "wb") as file:
        file.truncate(MAX_BYTES + 1)
    for name, words in (("absent", "no such file"), (".", "directory"), ("large", "16 MiB")):
        with pytest.raises(Error, match=words):
            read_document(tmp_path / name)


def test_a_dump_keeps_the_later_state_of_an_object_and_refuses_a_later_format(tmp_path):
    pods = [
        {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a", "resourceVersion": version}}
        for version in ("10", "9")
    ]
    (tmp_path / "pods.json").write_text("".join(map(json.dumps, pods)))
    assert Dump([str(tmp_path)]).fetch(Query(POD)).first.resource_version == "10"
    (tmp_path / "own.json").write_text(json.dumps({"kind": "List", "items": [], "kubectl-op": {"formatVersion": 2}}))
    with pytest.raises(Error, match="format 2"):
        Dump([str(tmp_path / "own.json")])


texts = st.text(st.characters(exclude_categories=["Cs"])) | st.sampled_from(
    ["1.10", "no", "y", "1e3", "0o7", "12:30", "~", "="]
)
documents = st.recursive(
    texts | st.integers() | st.booleans(), lambda inner: st.lists(inner) | st.dictionaries(texts, inner), max_leaves=8
)


@given(st.dictionaries(texts, documents), st.dictionaries(texts, documents))
def test_what_we_write_reads_back_and_a_merge_patch_leads_from_one_to_the_other(old, new):
    assert parse_document(to_yaml(new), "test") == new
    assert apply_merge_patch(old, merge_patch(old, new)) == new


@pytest.mark.parametrize(
    ("text", "seconds"), [("0", 0), ("1m30s", 90), ("1.5h", 5400), ("250ms", 0.25), ("-1s", -1), (".5s", 0.5)]
)
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "5", "s", "1d", "1m 30s", "1e3s", "--1s", "٣s", "9" * 400 + "h"])
def test_what_go_refuses_as_a_duration(text):
    with pytest.raises(ValueError, match="duration"):
        parse_duration(text)


@given(st.integers(0, 10**7))
def test_a_duration_reads_back(seconds):
    assert parse_duration(format_duration(seconds)) == seconds


words = st.sampled_from(["a", "b", "in", "x-1", "A.b"])
requirements = st.builds(
    Requirement, words, st.sampled_from(["In", "NotIn"]), st.lists(words, min_size=1).map(tuple)
) | st.builds(Requirement, words.map("example.com/{}".format) | words, st.sampled_from(["Exists", "DoesNotExist"]))


@given(st.lists(requirements).map(tuple).map(Selector), st.dictionaries(words, words))
def test_a_selector_means_the_same_in_both_spellings(selector, labels):
    assert Selector.parse(str(selector)) == selector
    assert Selector.from_object(Obj(selector.to_object())).matches(labels) == selector.matches(labels)


@pytest.mark.parametrize(
    ("text", "matches"),
    [
        ("a=1", True),
        ("a!=1", False),
        ("b!=1", True),
        ("b notin (1)", True),
        ("a in (2, 1),!b", True),
        ("b", False),
        ("b=", False),
    ],
)
def test_selectors(text, matches):
    assert Selector.parse(text).matches({"a": "1"}) is matches


@given(st.text(st.sampled_from("01.-+vamsh=!,() in")) | st.text())
def test_a_parser_answers_or_refuses_and_never_crashes(text):
    for parse in (parse_duration, Selector.parse):
        try:
            parse(text)
        except ValueError as error:
            assert '"' in str(error)  # it quotes the part at fault
    assert not is_newer(text, text) and is_same(text, text) == bool(text)


@given(*[st.tuples(*[st.integers(0, 12)] * 3)] * 2)
def test_versions_compare_by_number(left, right):
    assert is_newer("v{}.{}.{}".format(*left), "{}.{}.{}".format(*right)) == (left > right)


def test_prereleases_and_builds():
    assert is_newer("1.0.0", "1.0.0-rc.1") and is_same("v1.2", "1.2.0") and not is_same("1.0.0+a", "1.0.0+b")
    assert parse_version("latest") is None


def test_a_password_that_reads_as_a_tag_is_not_quoted():
    with pytest.raises(FileError, match="line 2") as error:
        list(numbered_documents("a: b\npassword: !Winter2026\n", "secret.yaml", as_kubectl=True))
    assert "Winter" not in f"{error.value.message} {error.value.fix}"


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("a: &x {b: 1, c: 1}\nd: {c: 2, <<: *x}", {"b": 1, "c": 2}),
        ("a: &x {b: 1}\nc: &y {b: 2, e: 2}\nd: {<<: [*x, *y]}", {"b": 1, "e": 2}),
        ("d: {'<<': 1, e: <<}", {"<<": 1, "e": "<<"}),
        ("a: &x 1\nb: &x 2\nd: *x", 2),
        ("d: [1, '1', !!str 1, !!int '1', null, 'null', 1, '1']", [1, "1", "1", 1, None, "null", 1, "1"]),
    ],
)
def test_merges_aliases_and_tags(text, value):
    assert parse_document(text, "file")["d"] == value


@pytest.mark.parametrize(
    ("text", "cause"),
    [("name: {{ .Release.Name }}", "template"), ("<<: 1", "only maps"), ("a: &x 1\n---\nb: *x", "another document")],
)
def test_what_cannot_be_built_is_named(text, cause):
    with pytest.raises(FileError, match=cause):
        parse_document(text, "file")
