import pytest

pytest.register_assert_rewrite(f"{__package__}.harness")

from .harness import Lab  # noqa: E402


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path)
