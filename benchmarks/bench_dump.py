"""op-status over a must-gather of 500 MB. As in a real one, most of it is copied CSVs, and kinds that we never read."""

import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.harness import figure, peak_megabytes, seconds
from kubectl_plugins.support.yaml_writing import to_yaml
from tests.support.programs import environment
from tests.support.recordings import final_state, load


def main():
    objects = final_state(load("group-global-new-namespace"))
    copy = next(item for item in objects if "olm.copiedFrom" in item.labels and item.namespace == "late")
    fields = [
        {"path": f"field{i}", "displayName": f"Field {i}", "description": "What it sets. " * 8} for i in range(500)
    ]
    large_copy = to_yaml(copy | {"spec": copy["spec"] | {"descriptors": fields}})
    other = to_yaml(
        {"apiVersion": "v1", "kind": "ConfigMapList", "items": [{"metadata": {"name": "a"}, "data": fields}]}
    )
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "cluster.yaml").write_text("---\n".join(map(to_yaml, objects)))
        for index in range(500_000_000 // (len(large_copy) + len(other)) + 1):
            Path(folder, f"team-{index}").mkdir()
            Path(folder, f"team-{index}", "csv.yaml").write_text(
                large_copy.replace("namespace: late", f"namespace: team-{index}")
            )
            Path(folder, f"team-{index}", "configmaps.yaml").write_text(other)
        as_folder = judge("a must-gather of 500 MB", folder)
        with tempfile.NamedTemporaryFile(suffix=".tar.gz") as archive:
            subprocess.run(["tar", "czf", archive.name, "-C", folder, "."], check=True)
            allowed = 3 * seconds(["tar", "tzf", archive.name], None) + as_folder
            figure(
                "over three times tar tzf plus the folder", judge("as an archive", archive.name) / allowed, at_most=1
            )


def judge(what, path):
    started = time.perf_counter()
    with tempfile.TemporaryFile("w+") as verdict:
        peak = peak_megabytes(["kubectl", "op-status", "-f", path], environment(), verdict)
        figure(what, took := time.perf_counter() - started, " s")
        verdict.seek(0)
        assert "Ready" in verdict.read().split()
    figure("its peak memory", peak, " MB", at_most=300)
    return took
