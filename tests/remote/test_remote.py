import subprocess
import sys

import pytest

import scenarios


@pytest.mark.parametrize("name", scenarios.SCENARIOS)
def test_scenario(name: str) -> None:
    subprocess.run([sys.executable, scenarios.__file__, name], check=True, timeout=60)
