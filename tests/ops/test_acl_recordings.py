"""Outputs and verdicts recorded from the real Arm Compute Library."""

import functools
import json

import jax
import numpy as np
import pytest

import jacl
from tests.support.arrays import assert_same
from tests.support.data import DATA, HAVE_DATA, needs_data

pytestmark = needs_data

CASES = json.loads((DATA / "acl" / "index.json").read_text())["cases"] if HAVE_DATA else []
DTYPES = {
    "F16": np.float16,
    "F32": np.float32,
    "S32": np.int32,
    **dict.fromkeys(["U8", "QASYMM8"], np.uint8),
    **dict.fromkeys(["QS8", "QASYMM8_SIGNED", "QSYMM8_PER_CHANNEL"], np.int8),
    **dict.fromkeys(["S16", "QS16", "QSYMM16"], np.int16),
}
# The verdicts on which jacl differs from ACL on purpose, as docs/acl.md lists them.
OTHER_VERDICTS = {"non-square kernel": "ok", "s32 to s16": "ok", "kernel larger than input": "error"}


@functools.cache
def recorded(family):
    return dict(np.load(DATA / "acl" / f"{family}.npz"))


class Call:
    """Translates a case into `(operator, arguments, config)`."""

    def __init__(self, case):
        self.case, self.params, self.tensors = case, case["params"], case["tensors"]

    def plain(self, name):
        if name not in self.tensors:
            return None
        if self.case["family"] == "validate":
            return jax.ShapeDtypeStruct(self.tensors[name]["shape"], DTYPES[self.tensors[name]["dtype"]])
        return recorded(self.case["family"])[f"{self.case['id']}/{name}"]

    def quantization(self, name, axis=0):
        tensor = self.tensors.get(name, {})
        if tensor.get("dtype") in ("QS8", "QS16"):
            return jacl.FixedPoint(self.params["fixed_point_position"])
        if "scale" not in tensor or tensor["dtype"] == "S32":
            return None
        scales = tensor["scale"]
        return jacl.Quantization(scales if len(scales) > 1 else scales[0], tensor.get("offset", 0), axis)

    def array(self, name, axis=0):
        quantization = self.quantization(name, axis)
        return self.plain(name) if quantization is None else jacl.QuantizedArray(self.plain(name), quantization)

    def window(self):
        get = self.params.get
        return {
            "stride": (get("stride_y", 1), get("stride_x", 1)),
            "padding": ((get("pad_top", 0), get("pad_bottom", 0)), (get("pad_left", 0), get("pad_right", 0))),
            "ceil_mode": get("rounding") == "CEIL",
            "layout": get("layout"),
        }

    def conv(self, operator=jacl.conv2d, axis=0):
        dilation = (self.params.get("dilation_y", 1), self.params.get("dilation_x", 1))
        config = jacl.Conv2dConfig(dilation=dilation, output=self.quantization("y"), **self.window())
        return operator, (self.array("x"), self.array("w", axis), self.array("bias")), config

    direct_conv = conv

    def depthwise(self):
        return self.conv(jacl.depthwise_conv2d, axis=-1 if self.params["layout"] == "NHWC" else 0)

    def fully_connected(self):
        config = jacl.FullyConnectedConfig(output=self.quantization("y"))
        return jacl.fully_connected, (self.array("x"), self.array("w"), self.array("bias")), config

    def pool(self):
        config = jacl.Pool2dConfig(
            kind={"MAX": "max", "AVG": "average"}[self.params["pool"]],
            window=(self.params["pool_h"], self.params["pool_w"]),
            count_padding=not self.params["exclude_padding"],
            **self.window(),
        )
        return jacl.pool2d, (self.array("x"),), config

    def pad(self):
        value = self.params.get("constant_value", 0) if self.params["mode"] == "CONSTANT" else None
        config = jacl.PadConfig(widths=self.params["pad_width"], mode=self.params["mode"], value=value)
        return jacl.pad, (self.array("x"),), config

    def offset_contribution(self):
        offsets = {name: self.params[name] for name in ("a_offset", "b_offset")}
        config = jacl.OffsetContributionConfig(depth=self.params.get("k", 1), **offsets)
        return jacl.offset_contribution, tuple(map(self.plain, ("x", "sum_col", "sum_row"))), config

    def gemmlowp_output_stage(self, acc=None):
        acc, get = self.plain("x") if acc is None else acc, self.params.get
        options = {"axis": -3 if get("layout") == "NCHW" else -1}
        if acc.dtype.kind != "f":
            options |= {
                "multiplier": get("multiplier", 2**30),
                "shift": get("shift", 0),
                "offset": get("offset", 0),
                "dtype": DTYPES[self.tensors["y"]["dtype"]],
                "bounds": (get("min"), get("max")) if "min" in self.params else None,
                "kind": "integer" if get("stage") == "QUANTIZE_DOWN" else "fixed_point",
            }
        return jacl.output_stage, (acc, self.plain("bias")), jacl.OutputStageConfig(**options)

    direct_conv_output_stage = gemmlowp_output_stage

    def gemmlowp(self):
        config = jacl.GemmlowpConfig(a_offset=self.tensors["x"]["offset"], b_offset=self.tensors["w"]["offset"])
        operands = self.plain("x"), self.plain("w")
        if "stage" in self.params:
            return self.gemmlowp_output_stage(jacl.gemmlowp(*operands, config=config))
        return jacl.gemmlowp, operands, config


def cases(validation):
    return [pytest.param(case, id=case["id"]) for case in CASES if (case["family"] == "validate") == validation]


@pytest.mark.parametrize("case", cases(validation=False))
def test_output(case):
    operator, arguments, config = getattr(Call(case), case["op"])()
    (actual,) = jax.tree.leaves(operator(*arguments, config=config))
    expected = recorded(case["family"])[f"{case['id']}/{'y_formula' if case['status'] == 'deviates' else 'y'}"]
    if case["family"] == "direct_conv_fixed_point_2017" and config.ceil_mode:
        # In 2017 a last window that starts past the input was dropped.
        assert all(0 <= ours - theirs <= 1 for ours, theirs in zip(actual.shape, expected.shape, strict=True))
        actual = actual[..., : expected.shape[2], : expected.shape[3]]
    if operator is jacl.conv2d and expected.dtype == np.float32:
        np.testing.assert_allclose(actual, expected, rtol=0, atol=2e-5, strict=True)
    else:
        assert_same(actual, expected)


@pytest.mark.parametrize("case", cases(validation=True))
def test_verdict(case):
    call = Call(case)
    operator, arguments, config = getattr(call, case["op"])()
    try:
        operator.validate(*arguments, config=config, out=call.plain("y"))
        verdict = "ok"
    except jacl.ValidationError:
        verdict = "error"
    assert verdict == OTHER_VERDICTS.get(case["tags"][0], case["verdict"]["24.11"])


def test_all_recorded_cases_are_run():
    assert len(cases(validation=False)) + len(cases(validation=True)) >= 383
