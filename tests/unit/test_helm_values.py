"""Which of a release's settings a file of values gives."""

import pytest

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.engines.helm.install.values import read_values

RELEASE = Obj(config={"log": {"level": "debug", "json": True}, "true": 1, "list": [{"a": 1}]})


@pytest.mark.parametrize(
    ("text", "left_out"),
    [
        ("log: {level: x, json: x}\nyes: 2\nlist: []", []),
        ("a: &x {b: 1}\nc: &x {level: !odd x}\nlog: {<<: *x, json: x}", ["true", "list"]),
        ("log: {level: x}\nlog: {json: x}\n---\nlist: [{b: 1}]", ["log.level", "true"]),
        ('{"log": null, "yes": 1}', ["true", "list"]),
        ("log: {}", ["log.level", "log.json", "true", "list"]),
    ],
)
def test_what_a_file_leaves_out(tmp_path, text, left_out):
    (tmp_path / "values.yaml").write_text(text)
    settings = read_values([tmp_path / "values.yaml"], ()).left_out(RELEASE)
    assert [setting.partition("=")[0] for setting in settings] == left_out


@pytest.mark.parametrize(("value", "flag"), [("false", "--set="), ("0", "--set="), ("1234", "--set-file=")])
def test_a_switch_keeps_its_meaning_under_a_key_for_a_credential(value, flag):
    assert read_values([], [f"auth.password={value}"]).flags[0].startswith(flag)
