"""What each picture shows. A guide's function starts from the `session` that the guide's code has left."""

from collections.abc import Callable

from tools.manual.studio import DOCS, Studio

Pose = Callable[[Studio], None]
FOR_GUIDES: dict[str, Pose] = {}
FOR_REFERENCE: dict[str, Pose] = {}

TIDY = "Lay out the result alone"
MINILM = "session = explorer.explore('minilm.onnx')"
STEPPED = """[
    explorer.get_pass('set_opset').with_options(version=20),
    'simplify_shapes', 'fuse_layer_norm', 'fuse_gelu', 'merge_duplicate_constants', 'eliminate_dead_code',
]"""
QUANTIZED = """
session = explorer.compare('minilm.onnx', 'minilm_q.onnx')
ids = [101, 2009, 2499, 2006, 2026, 3698, 1012, 102]
inputs = {'input_ids': [ids], 'attention_mask': [[1] * 8], 'token_type_ids': [[0] * 8]}
"""
DINOV2 = """
import torch, transformers
torch.manual_seed(0)
model = transformers.AutoModel.from_pretrained('facebook/dinov2-small').eval()
image = torch.randn(1, 3, 224, 224)
session = explorer.explore(model, args=(image,))
"""
TRANSFORMER = f"""
import sys, jax
sys.path.append({str(DOCS.parent)!r})
from tests.dialects.hlo import programs
lowered = jax.jit(programs.transformer).lower(*programs.transformer_inputs(4))
"""
OTHER_EPSILON = """
torch.onnx.export(model, (image,), 'dinov2_export.onnx', verbose=False)
model.encoder.layer[5].norm2.eps = 1e-3
session = explorer.explore('dinov2_export.onnx')
session.errors({'pixel_values': image.numpy()}, reference=model);
"""


def picture(among: dict[str, Pose]) -> Callable[[Pose], Pose]:
    def register(pose: Pose) -> Pose:
        among[pose.__name__] = pose
        return pose

    return register


@picture(FOR_GUIDES)
def source(studio: Studio) -> None:
    studio.show().click("Pass list")
    studio.select("node")


@picture(FOR_GUIDES)
def trace(studio: Studio) -> None:
    screen = studio.show("session.goto([step.name for step in session.steps].index('GeluFusionL2') - 1);")
    screen.click("Next pass").root.get_by_label("Patterns").get_by_role("button").first.click()


@picture(FOR_GUIDES)
def why(studio: Studio) -> None:
    screen = studio.show().click("Pass list")
    studio.select("session.graph.outputs[0].producer")
    screen.click(TIDY).root.get_by_text("Why this shape?").click()
    screen.settle().root.get_by_role("tabpanel", name="Shapes").get_by_text("/Range").first.click()


@picture(FOR_GUIDES)
def state(studio: Studio) -> None:
    screen = studio.show(height=720).click("Pass list")
    studio.select("session.graph.variables['past_key_values.0.keypresent.0.key'].readers[0]")
    screen.panel("State")


@picture(FOR_GUIDES)
def verify(studio: Studio) -> None:
    screen = studio.show()
    screen.root.get_by_text("Step 2 differs").click()
    screen.root.get_by_label("Findings").get_by_text("cheaper_erf").click()
    screen.shows_step(2).press("Escape")


@picture(FOR_GUIDES)
def errors(studio: Studio) -> None:
    screen = studio.show().click("Pass list").click(TIDY).click("Collapse all")
    screen.panel("Numbers")
    screen.root.get_by_text("Colour by own error").click()
    screen.click("Fit")


@picture(FOR_GUIDES)
def profile(studio: Studio) -> None:
    studio.show().click("Pass list").panel("Profile")


@picture(FOR_GUIDES)
def editing(studio: Studio) -> None:
    screen = studio.show().click(TIDY)
    studio.select("session.graph.search('op:Softmax')[0]")
    x, y = screen.place("Softmax")
    screen.canvas.click(position={"x": x, "y": y}, button="right")


@picture(FOR_REFERENCE)
def stepping(studio: Studio) -> None:
    """The README's animation."""
    screen = studio.show(f"{MINILM}\nsession.pipeline = {STEPPED}")
    studio.frame(2)
    screen.click("Next pass")
    for _ in range(3):
        screen.click("Next pass")
        studio.frame(2.5)
    for side in "before", "after":
        screen.root.get_by_text(side, exact=True).click()
        studio.frame(1.2)


@picture(FOR_REFERENCE)
def viewer(studio: Studio) -> None:
    screen = studio.show(MINILM).click("Pass list")
    screen.root.get_by_label("Search", exact=True).fill("op:Softmax")
    screen.root.get_by_label("Search results").wait_for()
    studio.page.keyboard.press("Enter")


@picture(FOR_REFERENCE)
def panels(studio: Studio) -> None:
    screen = studio.show(f"{MINILM}\nsession.run().verify();")
    studio.select("session.graph.node('/encoder/layer.0/attention/self/query/MatMul')")
    screen.panel("Node")


@picture(FOR_REFERENCE)
def steps(studio: Studio) -> None:
    screen = studio.show(f"{MINILM}\nsession.apply('infer_shapes');", height=720)
    screen.click("Next pass").click("Text view")


@picture(FOR_REFERENCE)
def origins(studio: Studio) -> None:
    screen = studio.show("session = explorer.explore('piper.onnx')\nsession.apply('infer_shapes');")
    screen.click("Pass list").click(TIDY).click("Collapse all").click("Fit").panel("Shapes")


@picture(FOR_REFERENCE)
def groups(studio: Studio) -> None:
    screen = studio.show(DINOV2).click("Pass list")
    studio.select("session.graph.search('op:gelu scope:layer.1')[0]")
    screen.press("Escape", "-")


@picture(FOR_REFERENCE)
def quantized(studio: Studio) -> None:
    screen = studio.show(f"{QUANTIZED}\nsession.errors(inputs);").click("Pass list").click(TIDY)
    screen.panel("Numbers").get_by_label("Layers, the worst first").get_by_text("MatMulInteger").first.click()


@picture(FOR_REFERENCE)
def reference(studio: Studio) -> None:
    screen = studio.show(f"{DINOV2}\n{OTHER_EPSILON}").click("Pass list")
    screen.panel("Numbers").get_by_text("norm2").first.click()


@picture(FOR_REFERENCE)
def mlir(studio: Studio) -> None:
    screen = studio.show(f"{TRANSFORMER}\nsession = explorer.explore(lowered)").click("Pass list")
    studio.select("session.graph.search('op:*dot_general scope:mlp')[0]")
    screen.press("Escape")


@picture(FOR_REFERENCE)
def xla(studio: Studio) -> None:
    screen = studio.show(f"{TRANSFORMER}\nsession = explorer.trace(lowered, 'xla')")
    studio.run("session.goto([step.name for step in session.steps].index('fusion'));")
    screen.settle().panel("Changes")


@picture(FOR_REFERENCE)
def iree(studio: Studio) -> None:
    screen = studio.show("session = explorer.explore(explorer.examples.path('perceptron.log'))")
    studio.run("session.goto([step.name for step in session.steps].index('FormDispatchRegionsPass'));")
    screen.settle().panel("Changes")


@picture(FOR_REFERENCE)
def tflite(studio: Studio) -> None:
    studio.show("session = explorer.explore('dtln_noise_suppression.tflite')").click("Pass list")
