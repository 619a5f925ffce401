import pytest

import explorer


@pytest.mark.without_framework("torch")
@pytest.mark.parametrize("tool", ["torch.onnx", "inductor"])
def test_the_extra_is_named(tool):
    with pytest.raises(explorer.ExplorerError, match=r"lacks torch: pip install 'ir-explorer\[torch\]'"):
        explorer.trace("model.pt2", tool)
