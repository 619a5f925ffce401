import pytest

import explorer
from tests.helpers.shared import shared_file


@pytest.mark.framework("paddle")
def test_paddle_fuses_linear_layers():
    session = explorer.trace(shared_file("corpus/paddle/samplenet.pdmodel"), "paddle")
    fusion = next(step for step in session.steps if step.name == "fc_fuse_pass")
    assert {node.op for node in fusion.diff.added} == {"fc"}
    assert "conv_bn_fuse_pass" in [each.name for each in session.idle]
    assert session.verify().verdict == "equal"
