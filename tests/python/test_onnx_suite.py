"""Some of ONNX's own backend tests, through its own runner."""

import re
import unittest
import warnings

import onnx.backend.test
import tandem.onnx_backend

WANTED = re.compile(r"test_(conv_|lstm_|if_cpu|top_k_|cast_FLOAT_to_BFLOAT16|single_relu)")


def test_onnxs_runner_accepts_the_backend():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        tests = onnx.backend.test.BackendTest(tandem.onnx_backend).tests
    names = [name for name in vars(tests) if WANTED.match(name) and name.endswith("_cpu")]
    result = unittest.TestResult()
    unittest.TestSuite(map(tests, names)).run(result)
    assert result.testsRun > 15
    assert result.errors + result.failures + result.skipped == []
