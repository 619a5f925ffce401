import os
import sys

import pytest
from hypothesis import settings

from explorer.passes import registry

# Tests import the runtimes themselves, as independent truth. Both would send telemetry.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.modules["openvino_telemetry"] = None

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def forget_user_passes():
    yield
    for name in list(registry._added):
        registry.unregister(name)
