from tests.olm.conftest import _stage, stage  # noqa: F401
