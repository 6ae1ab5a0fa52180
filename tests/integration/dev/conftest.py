import contextlib

import pytest

from tests.support.dev import OpDev


@pytest.fixture
def op_dev(project, journal, tmp_path, control_plane):
    """Starts op-dev in the project, by default with the test control plane as its explicit context."""
    with contextlib.ExitStack() as stack:

        def start(*words, context="test", **options):
            defaults = {"home": tmp_path / "home", "kubeconfig": control_plane.kubeconfig, "JOURNAL": str(journal)}
            chosen = ["--context", context] if context else []
            return stack.enter_context(OpDev(project, [*chosen, *words], **defaults | options))

        yield start
