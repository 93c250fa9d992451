"""Loops and branches against live LiteRT, and files whose loops never end."""

import jax
import numpy as np
import pytest

import jacl
from jacl.analysis.inspect.report import Inspection
from jacl.analysis.inspect.text import summary
from jacl.formats.tflite.opening import read_tflite
from tests.support.arrays import assert_same
from tests.support.data import DATA, needs_data
from tests.support.tflite.control import apply, function, loop
from tests.support.tflite.interfaces import free
from tests.support.tflite.runtimes import assert_matches
from tools.litert import LiteRT
from tools.tflite_writer import ModelWriter

NUMBER = ((1,), np.int32)


def number(graph, value):
    return graph.constant(np.int32([value]))


def below(limit):
    return lambda graph, x, *others: [apply(graph, "LESS", x, number(graph, limit), dtype=bool)]


def doubling(start=None):
    """Doubles a number until it reaches 100, which 0 never does."""
    writer = ModelWriter()
    x = writer.tensor(*NUMBER)
    first = x if start is None else number(writer, start)
    return writer.finish([x], loop(writer, [NUMBER], [first], below(100), lambda g, x: [apply(g, "ADD", x, x)]))


def by_litert(content, samples):
    litert = LiteRT(content)
    return np.concatenate([litert(sample[None])[0] for sample in samples])


def test_each_sample_of_a_batch_takes_its_own_number_of_steps():
    model, x = jacl.load_tflite(doubling()), np.int32([1, 3, 99, 100])
    expected = by_litert(doubling(), x)
    mesh = jax.sharding.Mesh(jax.devices("cpu"), ("batch",))
    sharded = jax.device_put(x, jax.NamedSharding(mesh, jax.P("batch")))
    assert_same(model(x), expected)
    assert_same(model.predict(x, batch_size=1), expected)
    assert_same(jax.jit(lambda model, x: model(x))(model, sharded), expected)
    assert_same(jax.vmap(model)(x.reshape(2, 2)).ravel(), expected)
    assert_same(jax.export.export(jax.jit(model))(x).call(x), expected)
    assert_same(
        jax.jit(jax.shard_map(model, mesh=mesh, in_specs=jax.P("batch"), out_specs=jax.P("batch")))(x), expected
    )
    assert jacl.compare(model, "xnnpack", x).equal


def test_a_loop_that_never_ends_is_an_error():
    with pytest.raises(jacl.ModelError, match="WHILE: it does not end within the limit of 1,000,000 steps"):
        jacl.load_tflite(doubling(start=0))
    model, x = jacl.load_tflite(doubling()), np.int32([1, 0])
    for call in (model, model.intermediates, lambda x: model.step((), x), lambda x: jacl.compare(model, "acl", x)):
        with pytest.raises(jacl.ModelError, match="did not end within the limit of 1,000,000 steps"):
            call(x)
    with pytest.raises((jax.errors.JaxRuntimeError, ValueError), match="did not end"):
        np.asarray(jax.jit(model)(x))
    assert jax.jit(model)(x + 1).tolist() == [128, 128]


def test_an_exported_loop_runs_to_its_end():
    writer = ModelWriter()
    x = writer.tensor(*NUMBER)
    results = loop(writer, [NUMBER], [x], below(1_500_000), lambda g, x: [apply(g, "ADD", x, number(g, 1))])
    exported = jax.export.export(jax.jit(jacl.load_tflite(writer.finish([x], results))), platforms=["cpu", "cuda"])
    assert exported(np.int32([0])).call(np.int32([0])).tolist() == [1_500_000]


def test_nested_loops_share_the_limit():
    def body(graph, x):
        inner = loop(graph, [NUMBER], [x], below(500_000), lambda g, x: [apply(g, "ADD", x, number(g, 1))])
        return [apply(graph, "SUB", inner[0], inner[0])]

    writer = ModelWriter()
    x = writer.tensor(*NUMBER)
    model = jacl.load_tflite(writer.finish([x], loop(writer, [NUMBER], [x], below(1), body)))
    assert_same(model(np.int32([5])), np.int32([5]))
    with pytest.raises(jacl.ModelError, match="did not end"):
        model(np.int32([0]))


def growing(counter_is_input=False, stride=1):
    """Appends the counter to a vector in each step."""

    def body(graph, at, values):
        return [apply(graph, "ADD", at, number(graph, stride)), apply(graph, "CONCATENATION", values, at, axis=0)]

    writer = ModelWriter()
    x = writer.tensor(*NUMBER)
    results = loop(writer, [NUMBER] * 2, [x if counter_is_input else number(writer, 0), x], below(3), body)
    return writer.finish([x], results[1:])


def test_a_loop_whose_shapes_change_is_unrolled_if_its_steps_are_known(monkeypatch):
    assert_same(jacl.load_tflite(growing())(np.int32([7])), LiteRT(growing())(np.int32([7]))[0])
    with pytest.raises(jacl.ModelError, match=r"its body turns int32\[1\], int32\[1\] into int32\[1\], int32\[2\]"):
        jacl.load_tflite(growing(counter_is_input=True))
    with pytest.raises(jacl.ModelError, match="does not end within 512 steps, and must be unrolled because its body"):
        jacl.load_tflite(growing(stride=0))
    monkeypatch.setattr("jacl.formats.tflite.importer.MOST_CALLED_OPERATORS", 50)
    with pytest.raises(jacl.ModelError, match="more than 50 operators"):
        jacl.load_tflite(growing(stride=0))


def test_inspect_counts_the_products_of_every_step():
    def body(graph, at, x):
        w = graph.constant(np.ones((3, 3), np.float32))
        return [apply(graph, "ADD", at, number(graph, 1)), apply(graph, "FULLY_CONNECTED", x, w, -1, keepNumDims=False)]

    writer = ModelWriter()
    x = writer.tensor((1, 3), np.float32)
    content = writer.finish([x], loop(writer, [NUMBER, ((1, 3), np.float32)], [number(writer, 0), x], below(5), body))
    report = Inspection(read_tflite(content), "litert").report()
    assert report["macs"] == 5 * 9
    assert report["layers"][0]["kernels"]
    assert "WHILE" in summary(report)


def test_bad_subgraphs_are_refused():
    def model(then, otherwise):
        writer = ModelWriter()
        flag, x = writer.tensor((1,), bool), writer.tensor(*NUMBER)
        function(writer, [NUMBER], lambda graph, x: [x])
        function(writer, [NUMBER], lambda graph, x: [apply(graph, "CONCATENATION", x, x, axis=0)])
        function(writer, [NUMBER], lambda graph, x: [apply(graph, "Mystery", x)])
        function(writer, [], lambda graph: [number(graph, 1)])
        y = writer.operator(
            "IF", [flag, x], writer.tensor(*NUMBER), thenSubgraphIndex=then, elseSubgraphIndex=otherwise
        )
        return writer.finish([flag, x], [y])

    messages = {0: "calls itself", 2: "one branch gives", 3: "custom operator 'Mystery'", 4: "takes 0", 9: "is missing"}
    for index, message in messages.items():
        with pytest.raises(jacl.ModelError, match=message):
            jacl.load_tflite(model(1, index))


@needs_data
@pytest.mark.parametrize("profile", ["litert", "xnnpack"])
@pytest.mark.parametrize("name", ["keras_lstm_float", "keras_lstm_dynamic_range", "l2_norm_composite"])
def test_converted_models_give_their_recorded_outputs(name, profile):
    path = DATA / "models" / "recent" / f"{name}.tflite"
    model, recorded = jacl.load_tflite(path, profile=profile), np.load(path.with_suffix(".npz"))
    assert_matches([np.stack([model(x) for x in recorded["input0"]])], [recorded[f"{profile}0"]])


@needs_data
def test_a_counted_loop_is_batched_and_its_weights_are_leaves_with_a_gradient():
    path = DATA / "models" / "recent" / "keras_lstm_float.tflite"
    model, recorded = jacl.load_tflite(path), np.load(path.with_suffix(".npz"))
    x, expected = recorded["input0"][:, 0], recorded["litert0"][:, 0]
    mesh = jax.sharding.Mesh(jax.devices("cpu"), ("batch",))
    mapped = jax.jit(jax.shard_map(model, mesh=mesh, in_specs=jax.P("batch"), out_specs=jax.P("batch")))
    assert_matches([model(x), mapped(x)], [expected] * 2)
    gradients = jax.tree.leaves(jax.grad(lambda model: model(x).sum(), allow_int=True)(model))
    assert any(gradient.size == 64 * 16 and gradient.any() for gradient in gradients)


@pytest.mark.parametrize("skipped", [1, 2])
def test_a_list_that_is_updated_by_slices_needs_no_unrolling(skipped):
    """TensorFlow's form of `items[at] = item`. If it skips two rows, it is something else."""

    def body(graph, at, items, item):
        def vector(scalar, other):
            first = graph.operator("RESHAPE", [scalar, number(graph, 1)], graph.tensor((1,), np.int32))
            return graph.operator("CONCATENATION", [first, number(graph, other)], graph.tensor((2,), np.int32), axis=0)

        later, doubled = apply(graph, "ADD", at, graph.constant(np.int32(skipped))), apply(graph, "ADD", item, item)
        head = apply(graph, "SLICE", items, graph.constant(np.int32([0, 0])), vector(at, -1))
        tail = apply(graph, "SLICE", items, vector(later, 0), graph.constant(np.int32([-1, -1])))
        return [
            later,
            apply(graph, "CONCATENATION", free(graph, head, 0), doubled, free(graph, tail, 0), axis=0),
            doubled,
        ]

    writer = ModelWriter()
    x, parameters = writer.tensor((1, 3), np.float32), [((), np.int32), ((8, 3), np.float32), ((1, 3), np.float32)]
    first = [writer.constant(np.int32(0)), writer.constant(np.ones((8, 3), np.float32)), x]
    content = writer.finish([x], loop(writer, parameters, first, below(4), body)[1:2])
    model, item = jacl.load_tflite(content), np.float32([[1, 2, 3]])
    assert_same(model(item), LiteRT(content)(item)[0])
    assert ("stablehlo.while" in jax.jit(model).lower(item).as_text()) == (skipped == 1)
