"""The protobuf messages of TensorFlow's files.

A map is described as the list of entries that it is on the wire, which keeps the file's order.
"""

from typing import Any, TypeAlias

from explorer.dialects.schemas import describe

Message: TypeAlias = Any

REFERENCE = 100  # Added to a type's code for a reference to a TensorFlow 1 variable.
# In the order of their codes, from 1.
TYPE_NAMES = (
    "FLOAT DOUBLE INT32 UINT8 INT16 INT8 STRING COMPLEX64 INT64 BOOL QINT8 QUINT8 QINT32 BFLOAT16 QINT16 "
    "QUINT16 UINT16 COMPLEX128 HALF RESOURCE VARIANT UINT32 UINT64 FLOAT8_E5M2 FLOAT8_E4M3FN FLOAT8_E4M3FNUZ "
    "FLOAT8_E4M3B11FNUZ FLOAT8_E5M2FNUZ INT4 UINT4 INT2 UINT2 FLOAT4_E2M1FN"
)
_FULL_TYPES = {  # Runs of names, by the code of the first.
    0: "UNSET VAR ANY PRODUCT NAMED",
    20: "FOR_EACH",
    100: "CALLABLE",
    200: "BOOL UINT8 UINT16 UINT32 UINT64 INT8 INT16 INT32 INT64 HALF FLOAT DOUBLE COMPLEX64 COMPLEX128 "
    "STRING BFLOAT16",
    1000: "TENSOR ARRAY OPTIONAL LITERAL ENCODED SHAPE_TENSOR",
    10102: "DATASET RAGGED ITERATOR",
    10202: "MUTEX_LOCK LEGACY_VARIANT",
}
_ENUMS = {
    "DataType": {
        "DT_INVALID": 0,
        **{f"DT_{name}": code for code, name in enumerate(TYPE_NAMES.split(), 1)},
        **{f"DT_{name}_REF": code for code, name in enumerate(TYPE_NAMES.split(), 1 + REFERENCE)},
    },
    "FullTypeId": {
        f"TFT_{name}": code
        for first, run in _FULL_TYPES.items()
        for code, name in enumerate(run.split(), first)
    },
}

# A GraphDef is described in full, since its text form names every field.
_GRAPH = {
    "GraphDef": "1 node NodeDef*, 2 library Library, 3 version int32, 4 versions Versions, "
    "5 debug_info Debug",
    "Versions": "1 producer int32, 2 min_consumer int32, 3 bad_consumers int32*",
    "NodeDef": "1 name string, 2 op string, 3 input string*, 4 device string, 5 attr Attr*, "
    "6 experimental_debug_info Sources, 7 experimental_type FullType",
    "Sources": "1 original_node_names string*, 2 original_func_names string*",
    "FullType": "1 type_id FullTypeId, 2 args FullType*, 3 s string|, 4 i int64|",
    "Attr": "1 key string, 2 value AttrValue",
    "AttrValue": "1 list AttrList|, 2 s bytes|, 3 i int64|, 4 f float|, 5 b bool|, 6 type DataType|, "
    "7 shape Shape|, 8 tensor Tensor|, 9 placeholder string|, 10 func Call|",
    "AttrList": "2 s bytes*, 3 i int64*, 4 f float*, 5 b bool*, 6 type DataType*, 7 shape Shape*, "
    "8 tensor Tensor*, 9 func Call*",
    "Call": "1 name string, 2 attr Attr*",
    "Shape": "2 dim Dim*, 3 unknown_rank bool",
    "Dim": "1 size int64, 2 name string",
    "Tensor": "1 dtype DataType, 2 tensor_shape Shape, 3 version_number int32, 4 tensor_content bytes, "
    "5 float_val float*, 6 double_val double*, 7 int_val int32*, 8 string_val bytes*, 9 scomplex_val float*, "
    "10 int64_val int64*, 11 bool_val bool*, 12 dcomplex_val double*, 13 half_val int32*, "
    "14 resource_handle_val Handle*, 15 variant_val Variant*, 16 uint32_val uint32*, 17 uint64_val uint64*, "
    "18 float8_val bytes",
    "Handle": "1 device string, 2 container string, 3 name string, 4 hash_code uint64, "
    "5 maybe_type_name string, 6 dtypes_and_shapes Held*",
    "Held": "1 dtype DataType, 2 shape Shape",
    "Variant": "1 type_name string, 2 metadata bytes, 3 tensors Tensor*",
    "Library": "1 function FunctionDef*, 2 gradient Gradient*, 3 registered_gradients RegisteredGradient*",
    "Gradient": "1 function_name string, 2 gradient_func string",
    "RegisteredGradient": "1 gradient_func string, 2 registered_op_type string",
    "FunctionDef": "1 signature OpDef, 3 node_def NodeDef*, 4 ret Pair*, 5 attr Attr*, 6 control_ret Pair*, "
    "7 arg_attr ArgAttrsEntry*, 8 resource_arg_unique_id NumberPair*",
    "Pair": "1 key string, 2 value string",
    "NumberPair": "1 key uint32, 2 value uint32",
    "ArgAttrsEntry": "1 key uint32, 2 value ArgAttrs",
    "ArgAttrs": "1 attr Attr*",
    "OpDef": "1 name string, 2 input_arg ArgDef*, 3 output_arg ArgDef*, 4 attr AttrDef*, 5 summary string, "
    "6 description string, 8 deprecation Deprecation, 16 is_aggregate bool, 17 is_stateful bool, "
    "18 is_commutative bool, 19 allows_uninitialized_input bool, 20 control_output string*, "
    "21 is_distributed_communication bool",
    "ArgDef": "1 name string, 2 description string, 3 type DataType, 4 type_attr string, "
    "5 number_attr string, 6 type_list_attr string, 7 handle_data Held*, "
    "16 is_ref bool, 17 experimental_full_type FullType",
    "AttrDef": "1 name string, 2 type string, 3 default_value AttrValue, 4 description string, "
    "5 has_minimum bool, 6 minimum int64, 7 allowed_values AttrValue",
    "Deprecation": "1 version int32, 2 explanation string",
    "Debug": "1 files string*, 2 traces NamedTrace*, 4 frames_by_id NumberedFrame*, "
    "5 name_to_trace_id TraceName*, 6 traces_by_id NumberedTrace*",
    "NamedTrace": "1 key string, 2 value Trace",
    "NumberedFrame": "1 key fixed64, 2 value Frame",
    "TraceName": "1 key string, 2 value fixed64",
    "NumberedTrace": "1 key fixed64, 2 value Trace",
    "Trace": "1 file_line_cols Frame*, 2 frame_id fixed64*",
    "Frame": "1 file_index int32|, 2 line int32, 3 col int32, 4 func string, 5 code string",
}
# Of these, only what is read.
_AROUND = {
    "SavedModel": "1 saved_model_schema_version int64, 2 meta_graphs MetaGraphDef*",
    "MetaGraphDef": "1 meta_info_def MetaInfo, 2 graph_def GraphDef, 5 signature_def NamedSignature*",
    "MetaInfo": "4 tags string*, 5 tensorflow_version string",
    "NamedSignature": "1 key string, 2 value Signature",
    "Signature": "1 inputs NamedPort*, 2 outputs NamedPort*",
    "NamedPort": "1 key string, 2 value Port",
    "Port": "1 name string",
    "BundleHeader": "1 num_shards int32",
    "BundleEntry": "1 dtype DataType, 2 shape Shape, 3 shard_id int32, 4 offset int64, 5 size int64, "
    "7 slices bytes*",
}

messages = describe("tensorflow", _GRAPH | _AROUND, _ENUMS)
