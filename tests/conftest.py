import os
import sys

from hypothesis import settings

# Tests import the runtimes themselves, as independent truth. Both would send telemetry.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.modules["openvino_telemetry"] = None

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")
