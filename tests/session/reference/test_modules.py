"""An export against its eager module. Each fault exists only while the model is exported."""

import functools
import math
import warnings

import numpy as np
import pytest

import explorer

pytestmark = pytest.mark.framework("torch")


@pytest.fixture(scope="module")
def models():
    from tests.session.reference import models

    return models


@pytest.fixture
def exported(tmp_path):
    import torch

    def export(model, args, exporter, dynamic=None, **options):
        path = tmp_path / "model.onnx"
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            if exporter == "openvino":
                import openvino

                path = path.with_suffix(".xml")
                openvino.save_model(openvino.convert_model(model, example_input=args), path, False)
            elif exporter == "dynamo":
                shapes = dynamic and [dynamic] * len(args)
                torch.onnx.export(model, args, path, dynamic_shapes=shapes, verbose=False, **options)
            else:
                axes = dynamic and {"x": dynamic}
                torch.onnx.export(model, args, path, dynamo=False, input_names=["x"], dynamic_axes=axes)
        return explorer.explore(path)

    return export


def feed(session, *tensors):
    return {each.name: tensor.numpy() for each, tensor in zip(session.graph.inputs, tensors, strict=True)}


def hooks(model):
    return sum(len(each._forward_hooks) + len(each._forward_pre_hooks) for each in model.modules())


EXPORTERS = ["dynamo", "tracing", "openvino"]


@pytest.mark.parametrize("exporter", EXPORTERS)
@pytest.mark.parametrize("kind", ["Transformer", "Convolutional"])
def test_a_healthy_export_is_called_healthy(models, exported, exporter, kind):
    model, x = models.make(kind)
    session = exported(model, (x,), exporter)
    errors = session.errors(feed(session, x * 0.7), reference=model)
    assert errors.is_healthy and "healthy" in repr(errors) and not errors.jumps, errors
    assert len({row.module for row in errors.ranked}) >= 5
    assert hooks(model) == 0


@pytest.mark.parametrize("exporter", EXPORTERS)
@pytest.mark.parametrize(
    ("fault", "module", "code"),
    [
        ("axis", "blocks.1.attention", "softmax"),
        ("epsilon", "blocks.0.norm", "self.norm("),
        ("second call", "blocks.1.twice", "tanh"),
        ("second result", "blocks.0.split", "cumsum"),
        ("skipped", "blocks.1", "self.gate("),
        ("argument", "blocks.0", "* scale"),
    ],
)
def test_a_fault_is_pinned_to_its_module_and_line(models, exported, exporter, fault, module, code):
    model, x = models.make("Transformer")
    with models.broken(model, fault):
        session = exported(model, (x,), exporter)
    errors = session.errors(feed(session, x), reference=model)
    worst, second = errors.ranked[:2]
    assert worst.module == module and second.local < 1e-5 < worst.local, errors
    assert worst.source.file == models.__file__ and code in worst.source.code, errors
    assert f"models.py:{worst.source.line}" in repr(errors) and not errors.is_healthy
    amounts = session.ir.current.measurements["errors"].overlay().amounts
    assert [key for key, amount in amounts.items() if amount] == [worst.node.id]


def test_the_numbers_are_torch_s_own(models, exported):
    model, x = models.make("Transformer")
    seen = []
    norm = model.blocks[0].norm
    with norm.register_forward_hook(lambda _, args, result: seen.append(result.detach())):
        right = model(x)["logits"].detach()
        with models.broken(model, "epsilon"):
            wrong = model(x)["logits"].detach()
    with models.broken(model, "epsilon"):
        session = exported(model, (x,), "tracing")
    errors = session.errors([feed(session, x)] * 2, reference=model)
    assert errors.ranked[0].local == pytest.approx(
        float((seen[1] - seen[0]).norm() / seen[0].norm()), rel=1e-3
    )
    total = errors.tensors[session.graph.outputs[0].name]
    assert total == pytest.approx(float((wrong - right).norm() / right.norm()), rel=1e-3)


@pytest.mark.parametrize("exporter", ["dynamo", "tracing"])
def test_two_faults_are_both_found_among_fused_modules(models, exported, exporter):
    model, x = models.make("Convolutional")
    with models.broken(model, "variance"), models.broken(model, "slope"):
        session = exported(model, (x,), exporter)
    errors = session.errors(feed(session, x), reference=model)
    assert {row.module for row in errors.ranked if row.local > 1e-5} == {"stages.1.1", "act"}, errors


@pytest.mark.parametrize(
    ("bake", "note"), [("divisor", ""), ("slice", "its shape is"), ("view", "fails here"), ("branch", "")]
)
def test_what_capture_baked_in_shows_at_another_input(models, exported, bake, note):
    import torch

    model, x = models.Baking(bake).eval(), torch.ones(2, 5, 8)
    session = exported(model, (x,), "tracing", {1: "length"})
    assert session.errors(feed(session, x), reference=model).is_healthy
    errors = session.errors(feed(session, -torch.rand(2, 7, 8)), reference=model)
    worst = errors.ranked[0]
    assert worst.module == "baked" and note in worst.note and (worst.local == math.inf) == bool(note), errors
    assert all(row.local < 1e-5 for row in errors.ranked[1:]), errors


def test_an_export_without_names_is_matched_by_its_numbers(models, exported, tmp_path):
    import onnx

    model, x = models.make("Transformer")
    with models.broken(model, "axis"):
        exported(model, (x,), "tracing")
    proto = onnx.load(tmp_path / "model.onnx")
    for node in proto.graph.node:
        node.name = ""
    errors = explorer.explore(proto).errors({"x": x.numpy()}, reference=model)
    assert {row.module for row in errors.ranked if row.local > 1e-5} == {"blocks.1.attention"}, errors


def test_a_wrapper_on_either_side_and_fixed_arguments(models, exported):
    import torch

    model, x = models.make("Transformer")
    wrapper = torch.nn.Sequential(model).eval()
    for export, reference, path in (wrapper, model, "blocks.0.norm"), (model, wrapper, "0.blocks.0.norm"):
        with models.broken(model, "epsilon"):
            session = exported(export, (x,), "dynamo")
        assert session.errors(feed(session, x), reference=reference).ranked[0].module == path
    worst = session.errors(feed(session, x), reference=functools.partial(model, temperature=9.0)).ranked[0]
    assert worst.module == "" and "temperature" in worst.source.code


def test_a_result_that_was_not_exported_is_no_fault(models, exported):
    model, x = models.WithExtra().eval(), models.make("Transformer")[1]
    model.has_extra = False
    session = exported(model, (x,), "tracing")
    model.has_extra = True
    assert session.errors(feed(session, x), reference=model).is_healthy


def test_lists_of_inputs_reach_their_parameter(models, exported):
    import torch

    model, args = (
        models.Nested().eval(),
        ({"a": torch.rand(3), "b": torch.rand(3)}, [torch.rand(3), torch.rand(3)]),
    )
    assert exported(model, args, "dynamo").errors(reference=model).is_healthy


def test_the_module_is_left_as_it_was(models, exported):
    import torch

    model, x = models.make("Convolutional")
    with models.broken(model, "variance"):
        session = exported(model, (x,), "tracing")
    model.train()
    before = {name: each.clone() for name, each in model.state_dict().items()}
    session.errors(reference=model)
    with pytest.raises(explorer.ExplorerError, match=r"Transformer raised in embed, given x: RuntimeError"):
        session.errors(reference=(other := models.make("Transformer")[0]))
    assert all(each.training for each in model.modules()) and hooks(model) == hooks(other) == 0
    assert all(torch.equal(each, before[name]) for name, each in model.state_dict().items())


def test_inputs_that_do_not_fit_are_refused(models, exported):
    model, x = models.make("Transformer")
    session = exported(model, (x,), "tracing")
    with pytest.raises(explorer.ExplorerError, match="has shape"):
        session.errors({"x": np.ones((1, 2, 3), "f4")}, reference=model)
    with pytest.raises(explorer.ExplorerError, match=r"eager nn\.Module, not a Tensor"):
        session.errors(reference=x)


@pytest.mark.parametrize(
    ("family", "exporter", "size"),
    [
        ("Dinov2", "dynamo", {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}),
        (
            "ResNet",
            "tracing",
            {"embedding_size": 8, "hidden_sizes": [8, 16], "depths": [1, 2], "layer_type": "basic"},
        ),
    ],
    ids=["DINOv2", "ResNet"],
)
def test_each_norm_of_a_real_architecture_is_pinned(exported, family, exporter, size):
    import torch
    import transformers

    torch.manual_seed(0)
    config = getattr(transformers, f"{family}Config")(image_size=28, **size)
    model, x = getattr(transformers, f"{family}Model")(config).eval(), torch.randn(2, 3, 28, 28)
    session = exported(model, (x,), exporter)
    assert session.errors(feed(session, x), reference=model).is_healthy
    for path, norm in model.named_modules():
        if isinstance(norm, torch.nn.LayerNorm | torch.nn.BatchNorm2d):
            right, norm.eps = norm.eps, 0.05
            errors = session.errors(feed(session, x), reference=model)
            assert [row.module for row in errors.ranked if row.local > 1e-5] == [path], errors
            norm.eps = right
