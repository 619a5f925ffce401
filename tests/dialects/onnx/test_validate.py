"""The structural check that other tests rely on finds each kind of fault."""

import pytest

from explorer.dialects.files import read_model
from explorer.ir.draft import Draft
from explorer.ir.validate import validate
from explorer.support.errors import ModelError
from tests.dialects.onnx.models import branching

# Nodes: Neg, If, Abs, Add. Values: c, x, a, y, then each branch's r.
FAULTS = {
    "absent or out of scope": lambda d: d.put_node(0, d.nodes[0]._replace(inputs=(4,))),
    "not an output of its producer": lambda d: d.put_node(0, None),
    "has no producer": lambda d: d.put_block(0, d.main._replace(inputs=(0,))),
    "not a body of its owner": lambda d: d.put_node(1, d.nodes[1]._replace(bodies={})),
    "returns a value": lambda d: d.put_block(0, d.main._replace(outputs=(99,))),
    "cycle: .* reads": lambda d: d.put_node(0, d.nodes[0]._replace(inputs=(3,))),
    "cycle: .* waits": lambda d: d.put_node(0, d.nodes[0]._replace(controls=(0,))),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_faults_are_found(cause):
    draft = Draft(read_model(branching()))
    validate(draft.freeze())
    FAULTS[cause](draft)
    with pytest.raises(ModelError, match=cause):
        validate(draft.freeze())
