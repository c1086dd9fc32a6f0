from tests.judges.fixtures import mock_server  # noqa: F401
