"""The parts of Paddle's protobuf messages that are read. The rest is kept as it is."""

from explorer.dialects.schemas import describe

# The kinds of variable.
TENSOR, FEED_LIST, FETCH_LIST, SCOPES, ARRAY = 7, 9, 10, 11, 13

messages = describe(
    "paddle",
    {
        "Program": "1 blocks Block*, 4 version Version",
        "Version": "1 version int64",
        "Block": "1 idx int32, 2 parent_idx int32, 3 vars Variable*, 4 ops Op*",
        "Variable": "1 name string, 2 type VariableType, 3 persistable bool, 4 need_check_feed bool",
        "VariableType": "1 kind int32, 3 dense Holder, 4 array Holder",
        "Holder": "1 tensor Tensor, 2 lod_level int32",
        "Tensor": "1 data_type int32, 2 dims int64*",
        "Op": "1 inputs Slot*, 2 outputs Slot*, 3 type string, 4 attrs Attribute*",
        "Slot": "1 parameter string, 2 arguments string*",
        "Attribute": """1 name string, 2 type int32, 3 i int32, 4 f float, 5 s string, 6 ints int32*,
            7 floats float*, 8 strings string*, 10 b bool, 11 bools bool*, 12 block_idx int32, 13 l int64,
            14 blocks_idx int32*, 15 longs int64*, 16 float64s double*, 17 var_name string,
            18 vars_name string*, 19 float64 double, 20 scalar Scalar, 21 scalars Scalar*""",
        "Scalar": "1 type int32, 2 b bool, 3 i int64, 4 r double",
    },
    syntax="proto2",
)
