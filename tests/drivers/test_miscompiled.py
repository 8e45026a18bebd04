"""First contact on Rusticl 22.3, which miscompiled the convolutions of Tandem 0.1."""

import os

import numpy as np
import onnx
import pytest
from files import PROGRAMS, parsed
from onnx.reference import ReferenceEvaluator

# The taps of that release's gemm_rows.h, whose `advance` changes a struct that is passed by value.
# Within today's GEMM the driver builds them rightly, so they are also tried with a fault put in.
OLD_TAPS = """#define OLD_TAPS
    typedef struct { int y; int x; int channel; } OldTap;
    static inline OldTap old_tap_of(AShape shape, int term) {
        const Sliding s = shape.conv;
        const uint cell = (uint)term / shape.channels;
        const OldTap tap = {cell / s.x.size * s.y.dilation, cell % s.x.size * s.x.dilation,
                            term - cell * shape.channels};
        return tap;
    }
    static inline OldTap old_advance(AShape shape, OldTap tap, int terms) {
        const Sliding s = shape.conv;
        _Pragma("unroll 1")
        for (tap.channel += terms; tap.channel >= shape.channels; tap.channel -= shape.channels) {
            tap.x += s.x.dilation;
            if (tap.x == s.x.size * s.x.dilation) { tap.x = 0; tap.y += s.y.dilation; }
        }
        return tap;
    }""".replace("\n", " ")
USE_OLD_TAPS = """OLD_TAPS
#define Tap OldTap
#define tap_of old_tap_of
#define advance old_advance
"""


@pytest.mark.parametrize("spoiled", [False, True])
def test_a_convolution_is_right_or_an_error(on_driver, tmp_path, spoiled):
    random = np.random.default_rng(0)
    x, w = (random.standard_normal(s, np.float32) for s in [(1, 16, 20, 20), (32, 16, 3, 3)])
    graph = "g (float[1, 16, 20, 20] x) => (float[1, 32, 9, 9] y)"
    model = parsed(graph + "{ y = Conv <strides = [2, 2]> (x, w) }", w=w)
    (expected,) = ReferenceEvaluator(model).run(None, {"x": x})
    onnx.save(model, tmp_path / "model.onnx")
    np.save(tmp_path / "x.npy", x)
    (tmp_path / "old.h").write_text(OLD_TAPS.replace("tap.x = 0", f"tap.x = {spoiled:d}") + "\n")
    place = "static inline bool present(AShape shape"
    driver = {
        "TANDEM_OPENCL_LIBRARY": str(PROGRAMS / "libfake_opencl.so"),
        "FAKE_CL": f"prelude={tmp_path / 'old.h'};find={place};put={USE_OLD_TAPS}{place}",
    }

    def is_wrong(**settings):
        words = ["run", "model.onnx", "-i", "x.npy", "-o", "out", "--device", "opencl"]
        done = on_driver("rusticl22", "tandem", *words, **driver, **settings)
        if done.returncode != 0:
            assert "known answers" in done.stderr
            return False
        return not np.allclose(np.load(tmp_path / "out/output_0.npy"), expected, atol=1e-3)

    assert not is_wrong()
    assert not spoiled or is_wrong(TANDEM_FIRST_CONTACT="off", TANDEM_CACHE_DIR=os.devnull)
