"""Values on which LiteRT stops with an error. A model raises on them too, however it is called."""

import pickle

import jax
import numpy as np
import pytest

import jacl
from tests.support.arrays import assert_same
from tests.support.tflite import RandomModel
from tests.support.tflite.control import apply, function, loop
from tests.support.tflite.runtimes import assert_matches
from tests.support.tiers import tiered
from tools.litert import LiteRT
from tools.tflite_writer import ModelWriter

TABLE, BYTES = np.float32([[1, 2], [3, 4], [5, 6]]), (0.5, 3)
FROM_A_CALLBACK = (jax.errors.JaxRuntimeError, ValueError)
_NONE = {"fusedActivationFunction": 0}
# The operator, its inputs with None for the one that is fed, good values for that, bad ones, and its options.
CASES = {
    "gather": ("GATHER", [TABLE, None], np.int32([1, 0]), [[2, 0], [0, -1]], {"axis": 1}),
    "gather by int64": ("GATHER", [TABLE, None], np.int64([2, 0]), [[3, 0]], {"axis": 0}),
    "gather_nd": ("GATHER_ND", [TABLE, None], np.int32([[2, 1]]), [[[0, 2]], [[3, 0]], [[1, -1]]], {}),
    "lookup": ("EMBEDDING_LOOKUP", [None, TABLE], np.int32([2, 0]), [[3, 0], [0, -1]], {}),
    "scatter": ("SCATTER_ND", [None, TABLE[0], np.int32([3])], np.int32([[0], [2]]), [[[0], [3]], [[-1], [0]]], {}),
    "sparse": ("SPARSE_TO_DENSE", [None, np.int32([3]), TABLE[0], np.float32(0)], np.int32([0, 2]), [[0, 3]], {}),
    "segments": ("UNSORTED_SEGMENT_SUM", [TABLE[0], None, np.int32([2])], np.int32([-1, 1]), [[0, 2]], {}),
    "slice": ("SLICE", [TABLE, None, np.int32([2, 1])], np.int32([1, 1]), [[2, 0], [0, 2], [-1, 0]], {}),
    "reverse": ("REVERSE_SEQUENCE", [TABLE, None], np.int32([2, 0, -1]), [[3, 0, 0]], {"seqDim": 1, "batchDim": 0}),
    "divide": ("DIV", [np.int32([7, -(2**31)]), None], np.int32([-2, -1]), [[1, 0]], _NONE),
    "divide bytes": ("DIV", [np.int8([70, -70]), None], np.int8([0, 9]), [[0, 3]], _NONE),
    "floor_divide": ("FLOOR_DIV", [np.int32([7, -(2**31)]), None], np.int32([-2, -1]), [[1, 0]], {}),
    "floor_divide floats": ("FLOOR_DIV", [TABLE[0], None], np.float32([0.3, -1]), [[1, -0.0]], {}),
    "modulo": ("FLOOR_MOD", [np.int32([7, -7]), None], np.int32([-2, 3]), [[0, 1]], {}),
    "power": ("POW", [np.int32([1, -7]), None], np.int32([0, 3]), [[-1, 1]], {}),
    "sqrt": ("SQRT", [None], np.int8([3, 90]), [[2, 90]], {}),
    "rsqrt": ("RSQRT", [None], np.int8([3, 4]), [[4, -128]], {}),
}


def one_operator(name, inputs, good, options):
    model = RandomModel(0, "float32")

    def quantization(values):
        return BYTES if values.dtype == np.int8 else ()

    tensors = [
        model.feed(good, quantization(good)) if x is None else model.constant(x, *quantization(x)) for x in inputs
    ]
    like = next((x for x in inputs if x is not None and x.dtype == np.float32), good)
    return model.done(name, tensors, model.output(quantization(like), like.dtype), **options)[0]


@pytest.mark.parametrize("case", tiered(list(CASES), one_in=2))
def test_a_model_raises_where_litert_does(case):
    name, inputs, good, bad_values, options = CASES[case]
    content = one_operator(name, inputs, good, options)
    model = jacl.load_tflite(content)
    assert_matches([model(good)], LiteRT(content)(good))
    for bad in np.array(bad_values, good.dtype):
        with pytest.raises(RuntimeError, match="failed to invoke"):
            LiteRT(content)(bad)
        with pytest.raises(jacl.ModelError, match=rf"the model stopped at {name} \(operator 0\): "):
            model(bad)


GOOD, BAD = np.int32([[2], [0], [1], [1]]), np.int32([[2], [0], [3], [1]])
OUTSIDE = "an index lies outside its axis, of length 3"


def lookup(table=TABLE):
    return jacl.load_tflite(one_operator("GATHER", [table, None], np.int32([[0]]), {"axis": 0}))


def _sharded(model, ids):
    mesh = jax.sharding.Mesh(jax.devices("cpu"), ("batch",))
    return model(jax.device_put(ids, jax.NamedSharding(mesh, jax.P("batch"))))


def _mapped_over_devices(model, ids):
    mesh = jax.sharding.Mesh(jax.devices("cpu"), ("batch",))
    return jax.jit(jax.shard_map(model, mesh=mesh, in_specs=jax.P("batch"), out_specs=jax.P("batch")))(ids)


def _gradient(model, ids):
    weights = np.ones((4, 1, 2), np.float32)
    return jax.jit(jax.grad(lambda weights, ids: (model(ids) * weights).sum()))(weights, ids)


PLAIN_CALLS = {
    "predict": lambda model, ids: model.predict(ids, batch_size=1),
    "step": lambda model, ids: model.step((), ids)[1],
    "intermediates": lambda model, ids: model.intermediates(ids).popitem()[1],
    "pickle": lambda model, ids: pickle.loads(pickle.dumps(model))(ids),
    "sharded": _sharded,
}
TRANSFORMED_CALLS = {
    "jit": lambda model, ids: jax.jit(model)(ids),
    "as an argument": lambda model, ids: jax.jit(lambda model, ids: model(ids))(model, ids),
    "vmap": lambda model, ids: jax.vmap(model)(ids[:, None])[:, 0],
    "scan": lambda model, ids: jax.lax.scan(model.step, (), ids[:, None])[1][:, 0],
    "grad": _gradient,
    "shard_map": _mapped_over_devices,
}


@pytest.mark.parametrize("way", [*PLAIN_CALLS, *TRANSFORMED_CALLS])
def test_every_kind_of_call_raises(way):
    call, model = (PLAIN_CALLS | TRANSFORMED_CALLS)[way], lookup()
    with pytest.raises(jacl.ModelError if way in PLAIN_CALLS else FROM_A_CALLBACK, match=OUTSIDE):
        np.asarray(call(model, BAD))
    assert_same(call(model, GOOD), TABLE[GOOD])


def test_a_comparison_and_a_quantized_model_raise():
    with pytest.raises(jacl.ModelError, match=OUTSIDE):
        jacl.compare(lookup(), "xnnpack", BAD)
    with pytest.raises(jacl.ModelError, match=OUTSIDE):
        jacl.quantize_model(lookup(), [GOOD])(BAD)


def test_an_export_gives_nan_or_is_refused():
    spec = jax.ShapeDtypeStruct(jax.export.symbolic_shape("batch, 1"), np.int32)
    exported = jax.export.export(jax.jit(lookup()), platforms=["cpu", "cuda"])(spec)
    assert_same(exported.call(GOOD), TABLE[GOOD])
    assert np.isnan(exported.call(BAD)).all()
    integers = lookup(np.int32(TABLE))
    with pytest.raises(jacl.ModelError, match=rf"cannot raise the error .*{OUTSIDE}.*export model.unchecked\(\)"):
        jax.export.export(jax.jit(integers))(spec)
    assert_same(jax.export.export(jax.jit(integers.unchecked()))(spec).call(GOOD), np.int32(TABLE)[GOOD])


def test_indices_that_are_proven_valid_need_no_check():
    writer = ModelWriter()
    x, ids = writer.tensor((1, 3), np.float32), writer.tensor((1,), np.int32)
    best = apply(writer, "ARG_MAX", x, writer.constant(np.int32([1])), dtype=np.int32, outputType=2)
    low, high = (writer.constant(np.int32([end])) for end in (0, 2))
    clipped = apply(writer, "MINIMUM", apply(writer, "MAXIMUM", ids, low), high)
    rows = [apply(writer, "GATHER", writer.constant(np.int32(TABLE)), at, axis=0) for at in (best, clipped)]
    model, inputs = jacl.load_tflite(writer.finish([x, ids], rows)), (np.float32([[0, 5, 1]]), np.int32([9]))
    results = jax.export.export(jax.jit(model))(*inputs).call(*inputs)
    assert [result.tolist() for result in results] == [[[3, 4]], [[5, 6]]]


NUMBER = ((1,), np.int32)


def _look_up(graph, at):
    return apply(graph, "GATHER", graph.constant(np.int32([2, 0, 3])), at, axis=0)


def test_only_the_branch_that_runs_is_checked():
    writer = ModelWriter()
    flag, x = writer.tensor((1,), bool), writer.tensor(*NUMBER)
    function(writer, [NUMBER], lambda graph, x: [_look_up(graph, x)])
    function(writer, [NUMBER], lambda graph, x: [x])
    y = writer.operator("IF", [flag, x], writer.tensor(*NUMBER), thenSubgraphIndex=1, elseSubgraphIndex=2)
    model = jacl.load_tflite(writer.finish([flag, x], [y]))
    assert model(np.array([True, False]), np.int32([0, 7])).tolist() == [2, 7]
    with pytest.raises(jacl.ModelError, match=rf"GATHER in IF \(operator 0\): {OUTSIDE}"):
        model(np.array([False, True]), np.int32([0, 7]))


@pytest.mark.parametrize("is_counted", [False, True])
def test_an_error_in_an_early_step_of_a_loop_is_kept(is_counted):
    def condition(graph, step, x):
        return [apply(graph, "LESS", step, graph.constant(np.int32([2])), dtype=bool)]

    def body(graph, step, x):
        return [apply(graph, "ADD", step, graph.constant(np.int32([1]))), _look_up(graph, x)]

    writer = ModelWriter()
    start, x = writer.tensor(*NUMBER), writer.tensor(*NUMBER)
    first = [writer.constant(np.int32([0])) if is_counted else start, x]
    model = jacl.load_tflite(writer.finish([start, x], loop(writer, [NUMBER] * 2, first, condition, body)[1:]))
    assert model(np.int32([0, 0]), np.int32([0, 1])).tolist() == [3, 2]
    for bad in (2, 5):  # In the last step, and in the first.
        with pytest.raises(jacl.ModelError, match=OUTSIDE):
            model(np.int32([0, 0]), np.int32([0, bad]))
