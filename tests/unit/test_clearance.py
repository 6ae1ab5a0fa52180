"""No code but the executor's can write to a cluster that is not op-dev's sandbox."""

import ast
from pathlib import Path

import kubectl_plugins

SOURCE = Path(kubectl_plugins.__file__).parent
MAY_SEND_WRITES = {
    "cluster/writing.py": "the Writer, which checks its permits",
    "cluster/client.py": "the transport, and probes, which store nothing",
    "cluster/transport.py": "the transport",
    "dev/sandbox/account.py": "a token is not stored",
    "dev/projects/resync/calls.py": "it talks to the operator",
    "dev/projects/resync/kinds.py": "it puts back a status, as the operator that it runs would",
}
SANDBOX_ONLY = "dev/check/"


def calls_of(*names):
    for path in SOURCE.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] in names:
                yield path.relative_to(SOURCE).as_posix(), node


def test_only_the_writer_sends_anything_but_a_get():
    senders = {
        path
        for path, call in calls_of("request", "send")
        if len(call.args) > 1 and ast.unparse(call.args[0]) != "'GET'" and not path.startswith(SANDBOX_ONLY)
    }
    assert senders == MAY_SEND_WRITES.keys()


def test_only_the_executor_hands_out_permits():
    assert {path for path, _ in calls_of("cleared_for")} == {"actions/runtime/executor.py", "cluster/writing.py"}
    assert {path for path, _ in calls_of("Clearance")} == {"safety/gate.py"}
