"""Input beyond the limits is refused before it is parsed into objects."""

import pytest

from kubectl_plugins.engines.manifests import reading
from kubectl_plugins.support.files import FileError

OBJECT = "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}\n"


@pytest.mark.parametrize(
    ("limit", "value", "said"),
    [("_MOST_BYTES", 200, "MiB"), ("_MOST_VALUES", 30, "30 keys and values"), ("_MOST_OBJECTS", 3, "3 objects")],
)
def test_the_limits_are_for_all_files_together(tmp_path, monkeypatch, limit, value, said):
    monkeypatch.setattr(reading, limit, value)
    for name in ("a.yaml", "b.yaml"):
        (tmp_path / name).write_text(OBJECT * 2)
    assert len(reading.read_manifests([str(tmp_path / "a.yaml")], [])) == 2
    with pytest.raises(FileError, match=said):
        reading.read_manifests([str(tmp_path)], [])
