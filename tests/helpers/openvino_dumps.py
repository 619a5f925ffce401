"""A script in which OpenVINO alone dumps the model `sys.argv[1]` after each pass, into the working folder."""

OWN_RUN = """
import os, sys
sys.modules["openvino_telemetry"] = None
import openvino
from openvino._offline_transformations import apply_moc_transformations
core = openvino.Core()
model = core.read_model(sys.argv[1])
os.environ["OV_ENABLE_SERIALIZE_TRACING"] = "1"
apply_moc_transformations(model, False)
"""
