"""What an operator logs is quoted, and its credentials are not."""

import shlex

from tests.support.charts import controller, crd
from tests.support.planted import IN_PROSE


def test_no_credential_leaves_a_log(user, push_script):
    push_script("library/busybox:1")
    *rbac, deployment = controller(user.group)
    script = f"echo {shlex.quote('fatal: ' + '; '.join(IN_PROSE))}; exit 1"
    deployment["spec"]["template"]["spec"]["containers"][0]["command"] = ["sh", "-c", script]
    chart = user.chart([*rbac, deployment], [crd(user.group)])
    runs = [user.run("op-install", chart, "--wait", "--timeout=30s", "-v=9", expect=3)]
    for flags in ([], ["-o=json"], ["-o=yaml"], ["-o=junit"], ["--dump=dump.json"]):
        runs.append(user.kubectl("op-status", "keeper", "-n", user.namespace, "-v=9", *flags, cwd=user.folder))
    said = [*(done.stdout + done.stderr for done in runs), (user.folder / "dump.json").read_text()]
    assert all("postgres://app:***@db/x" in text for text in said[:5])
    assert [line for text in said for line in text.splitlines() if "MARK" in line] == []
