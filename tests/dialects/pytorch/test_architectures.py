"""Real architectures, made small. Their shapes and results are torch's own, at several sizes."""

import pytest

import explorer
from explorer.ir import dims
from explorer.shapes.infer import infer
from tests.dialects.pytorch.stored import without_stored_types
from tests.dialects.pytorch.test_against_torch import assert_close
from tests.helpers.shape_truth import wrong_facts

pytestmark = pytest.mark.framework("torch", "transformers")


def architecture(name):
    """The model, its inputs at a batch and two lengths, their free axes, and one of its inner scopes."""
    import torch
    import transformers as hf

    class Decoder(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.lm = hf.LlamaForCausalLM(hf.LlamaConfig(**small, vocab_size=20, num_key_value_heads=1))

        def forward(self, ids, keys, values):
            cache = hf.DynamicCache()
            cache.update(keys, values, 0)
            return self.lm(ids, past_key_values=cache).logits, cache.layers[0].keys

    def images(side):
        return lambda n, s, t: (torch.randn(n, 3, *side(s, t)),)

    def ids(n, s):
        return torch.randint(20, (n, s))

    small = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
    if name == "resnet":
        config = hf.ResNetConfig(embedding_size=4, hidden_sizes=[4, 8], depths=[1, 1], layer_type="basic")
        return (
            hf.ResNetModel(config),
            images(lambda s, t: (9 * s, 9 * t)),
            [(0, 2, 3)],
            "encoder.stages.1.layers.0",
        )
    if name == "dinov2":
        model = hf.Dinov2Model(hf.Dinov2Config(**small, image_size=28))
        return model, images(lambda s, t: (42, 56)), [(0,)], "encoder.layer.0.mlp"
    if name == "distilbert":
        model = hf.DistilBertModel(
            hf.DistilBertConfig(vocab_size=20, dim=8, n_layers=1, n_heads=2, hidden_dim=8)
        )
        return model, lambda n, s, t: (ids(n, s), ids(n, s) % 2), [(0, 1)] * 2, "transformer.layer.0.ffn"
    if name == "whisper":
        sizes = {"d_model": 12, "encoder_layers": 1, "encoder_ffn_dim": 8, "max_source_positions": 5}
        model = hf.models.whisper.modeling_whisper.WhisperEncoder(hf.WhisperConfig(**sizes))
        return model, lambda n, s, t: (torch.randn(n, 80, 10),), [(0,)], "layers.0.self_attn"
    free = [(0, 1), (0, 2), (0, 2)]
    return (
        Decoder(),
        lambda n, s, t: (ids(n, s), torch.randn(n, 1, t, 4), torch.randn(n, 1, t, 4)),
        free,
        "lm.model.layers.0.mlp",
    )


@pytest.mark.parametrize("name", ["resnet", "dinov2", "distilbert", "whisper", "decoder"])
def test_its_tree_shapes_and_results_are_torchs_own(name, tmp_path):
    import torch

    from tests.dialects.pytorch.programs import as_array, every_value

    torch.manual_seed(0)
    model, inputs, free, scope = architecture(name)
    axes = [dict.fromkeys(each, torch.export.Dim.DYNAMIC) for each in free]
    program = torch.export.export(model.eval(), inputs(2, 5, 7), dynamic_shapes=axes)
    torch.export.save(program, tmp_path / "model.pt2")
    session = explorer.explore(tmp_path / "model.pt2")
    classes = {path: type(each).__name__ for path, each in model.named_modules()}
    modules = {each for node in session.graph.nodes for each in node.modules}
    assert scope in {each.path for each in modules}
    assert all(each.class_name.endswith(classes[each.path]) for each in modules)

    graph = infer(without_stored_types(session.graph.ir))
    assert not graph.problems
    assert all(dims.is_resolved(dim) for value in graph.values for dim in graph.type(value.id).shape)
    session.run()
    for sizes in (3, 4, 9), (5, 11, 6), (2, 8, 8):
        given = inputs(*sizes)
        assert wrong_facts(graph, every_value(program, given)) == []
        feed = {value.name: each.numpy() for value, each in zip(session.graph.inputs, given, strict=True)}
        assert_close(next(iter(session.runner.infer(feed).values())), as_array(model(*given)[0]))
    assert session.verify().verdict == "equal"
