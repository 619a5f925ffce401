"""LiteRT itself, on a file as it is."""


def interpreter(path, **options):
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    kernels = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    return Interpreter(str(path), experimental_op_resolver_type=kernels, **options)


def inferences(path, *feeds):
    """After each, the outputs by name."""
    runtime, results = interpreter(path), []
    inputs = {
        each["name"] or f"tensor_{each['index']}": each["index"] for each in runtime.get_input_details()
    }
    for name, array in feeds[0].items():
        runtime.resize_tensor_input(inputs[name], array.shape)
    runtime.allocate_tensors()
    for feed in feeds:
        for name, array in feed.items():
            runtime.set_tensor(inputs[name], array)
        runtime.invoke()
        outputs = runtime.get_output_details()
        results.append(
            {each["name"] or f"tensor_{each['index']}": runtime.get_tensor(each["index"]) for each in outputs}
        )
    return results
