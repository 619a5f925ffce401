"""Timings and checks at full size. Run each script from the checkout: `python -m benchmarks.NAME --help`."""

import os
import sys

# Benchmarks import the runtimes, as peers and as the truth, and a downloader. All would send telemetry.
os.environ["ORT_DISABLE_TELEMETRY"] = os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
