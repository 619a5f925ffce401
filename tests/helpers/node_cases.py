"""ONNX's own node test cases, whose expected outputs are independent truth."""

import warnings
from functools import cache


@cache
def node_cases():
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return [case for case in collect_testcases(None) if case.model is not None and case.data_sets]
