"""HloModuleProtos, written without jaxlib."""

from itertools import count

import numpy as np

from explorer.dialects.hlo.schema import messages


def shape(*sizes):
    return {"element_type": "F32", "dimensions": sizes}


class Module:
    """Instructions go into the computation that was begun last. The last of all is the entry."""

    def __init__(self):
        self.proto, self._ids = messages.HloModuleProto(name="sample"), count(1)

    def begin(self, name):
        self._computation = self.proto.computations.add(name=name, id=next(self._ids))
        self.proto.entry_computation_id = self._computation.id
        return self._computation.id

    def op(self, opcode, name, sizes, *operands, **fields):
        self._computation.root_id = key = next(self._ids)
        self._computation.instructions.add(
            opcode=opcode, name=name, shape=shape(*sizes), id=key, operand_ids=operands, **fields
        )
        return key

    def parameter(self, name, sizes, number=0):
        return self.op("parameter", name, sizes, parameter_number=number)

    def constant(self, name, data):
        data = np.float32(data)
        return self.op("constant", name, data.shape, literal={"shape": shape(*data.shape), "f32s": data.flat})

    def save(self, path):
        path.write_bytes(self.proto.SerializeToString())
        return path
