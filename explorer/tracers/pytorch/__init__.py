"""PyTorch's ONNX exporter and Inductor. They run in the user's process, where the module is."""

from explorer.plugins.tracer import Option, Tracer
from explorer.tracers.pytorch.launching import REQUIREMENT, launcher

ONNX_EXPORTER = Tracer(
    name="torch.onnx",
    requirement=REQUIREMENT,
    dialects=("pytorch",),
    run=launcher("onnx_exporter", "torch", "onnxscript"),
    # Any other keyword of `torch.onnx.export` is handed on too.
    options={
        "opset_version": Option(0, "the opset to export to, in place of torch's default"),
        "input_names": Option(None, "names for the inputs"),
        "output_names": Option(None, "names for the outputs"),
        "optimize": Option(True, "run the exporter's optimiser"),
    },
)
INDUCTOR = Tracer(
    name="inductor", requirement=REQUIREMENT, dialects=("pytorch",), run=launcher("inductor", "torch")
)
