"""The ops that many dialects have under much the same name: `addf`, `add`, `Add` and `add.Tensor`."""

from explorer.dialects.mlir.ops.rows import Rows, rows, stated
from explorer.ops import costs, elementwise
from explorer.ops.meaning import Trait

_FAMILIES = {
    "add addf addi addv2": elementwise.ADD,
    "subtract sub subf subi": elementwise.SUBTRACT,
    "multiply mul mulf muli": elementwise.MULTIPLY,
    "divide div divf divsi divui intdiv realdiv": elementwise.DIVIDE,
    "power pow powf": elementwise.POWER,
    "maximum maximumf maxnumf maxsi maxui": elementwise.MAXIMUM,
    "minimum minimumf minnumf minsi minui": elementwise.MINIMUM,
    "negate neg negf": elementwise.NEGATE,
    "abs absf absi": elementwise.ABS,
    "exponential exp": elementwise.EXP,
    "log": elementwise.LOG,
    "sqrt": elementwise.SQRT,
    "erf": elementwise.ERF,
    "tanh": elementwise.TANH,
    "logistic sigmoid": elementwise.SIGMOID,
    "gelu": elementwise.GELU,
    "relu": elementwise.RELU,
}

# Keys are in lower case and have no underscores. The rule of these is their dialect's: some broadcast.
POINTWISE: Rows = {
    **{word: stated(shared) for words, shared in _FAMILIES.items() for word in words.split()},
    **rows(
        "convert cast extf truncf extsi extui trunci sitofp uitofp fptosi fptoui indexcast indexcastui",
        "math",
        elementwise.POINTWISE,
        family="cast",
    ),
    **rows(
        "and or xor not andi ori xori logicaland logicalor logicalxor logicalnot bitwiseand bitwiseor "
        "bitwisexor bitwisenot shiftleft shiftrightarithmetic shiftrightlogical shli shrsi shrui "
        "logicalleftshift logicalrightshift arithmeticrightshift compare cmpf cmpi equal notequal greater "
        "greaterequal greaterorequal less lessequal lessorequal eq ne gt ge lt le select where clamp clip "
        "clampmin clampmax maskedfill remainder remf remsi remui mod fmod floordiv floordivide floordivsi "
        "ceildivsi ceildivui rsub rsqrt cbrt reciprocal square squareddifference sign floor ceil round "
        "roundeven roundnearesteven roundnearestafz trunc sine sin cosine cos tan asin acos atan atan2 sinh "
        "cosh asinh acosh atanh erfc erfinv exp2 expm1 exponentialminusone log2 log10 log1p logplusone fpowi "
        "ipowi fma copysign isfinite isnan isinf real imag complex popcnt clz countleadingzeros "
        "reduceprecision lgamma digamma nextafter",
        "math",
        elementwise.POINTWISE,
    ),
    **rows(
        "relu6 leakyrelu elu selu silu mish softplus hardswish hardsigmoid hardtanh",
        "activation",
        elementwise.POINTWISE,
    ),
}
OTHERS: Rows = {
    **rows("softmax logsoftmax safesoftmax prelu", "activation", rule=elementwise.same_shape),
    **rows(
        "layernorm nativelayernorm layernormalization batchnorm nativebatchnorm batchnormalization groupnorm "
        "nativegroupnorm instancenorm instancenormalization rmsnorm fusedbatchnormv3 l2normalization",
        "normalization",
    ),
    **rows(
        "maxpool maxpool1d maxpool2d maxpool3d maxpool2dwithindices avgpool avgpool1d avgpool2d avgpool3d "
        "averagepool averagepool2d adaptiveavgpool1d adaptiveavgpool2d globalaveragepool globalmaxpool",
        "pool",
    ),
    **rows(
        "sum mean prod amax amin argmax argmin any all var varmean std cumsum reducesum reducemean reducemax "
        "reducemin reduceprod reduceproduct reduceany reduceall reduction multireduction",
        "reduce",
    ),
    **rows(
        "reshape view unsafeview flatten unflatten collapse squeeze unsqueeze expanddims transpose permute t "
        "expand broadcast broadcastto tile repeat identity dropout collapseshape expandshape shapecast "
        "bitcast splat reinterpretcast subview import export barrier",
        "layout",
    ),
    **rows(
        "concat concatenate concatenation concatv2 cat stack pack unpack split slice stridedslice gather "
        "gathernd gatherelements scatter scatternd index indexselect indexput embedding pad constantpadnd "
        "reverse flip topk tril triu trilu extract insert extractslice insertslice fromelements empty "
        "listconstruct tupleconstruct listunpack update",
        "data",
    ),
    **rows("load store alloc alloca dealloc copy clone transferread transferwrite", "data", Trait.NONE),
    **rows("shape shapeastensor size dim rank", "shape", family="shape_of"),
    **rows("item numtotensor int iota range arange full zeros ones fill constantofshape", "shape"),
    **rows(
        "quantize dequantize quantizelinear dequantizelinear dynamicquantizelinear quantizepertensor "
        "quantizeperchannel qcast dcast scast",
        "quantize",
    ),
    **rows("dot matmul conv2d einsum lstm gru attention contract", "layer"),
    **rows("resize upsamplenearest2d upsamplebilinear2d", "layer", flops=costs.free),
    **rows("if condif case br condbr switch call return executeregion", "control", Trait.NONE),
    **rows("while whileloop loop scan forall parallel", "control", Trait.NONE, iterations=costs.unknown),
}
