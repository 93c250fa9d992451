"""What `quantize_weights` does with each leaf, how closely it rounds, and what it refuses."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jacl
from jacl.weights import calibration
from tests.weights.support import assert_close, normal, weights

X, IDS = normal(3, 64), np.array([1, 5, 2], np.int32)
PARAMS = {
    "block": {"w": weights(64, 64), "bias": weights(1, 64), "router": weights(64, 4), "mask": weights(64, 64, seed=1)},
    "table": weights(64, 64, seed=2),
    "tied": weights(64, 64, seed=3),
    "counts": np.ones((64, 64), np.int32),
    "name": "a network",
}


def network(params, x, ids):
    block = params["block"]
    x = (x + jnp.take(params["table"], ids, 0) + jnp.take(params["tied"], ids, 0)) @ block["w"] + block["bias"]
    return x @ params["tied"].T, x @ block["router"], block["mask"].sum()


def product(w, x):
    return x @ w.T


def bits_of(tree):
    leaves = {**tree["block"], **tree}
    return {name: leaf.bits for name, leaf in leaves.items() if isinstance(leaf, jacl.QuantizedWeight)}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, {"w": 8, "table": 8, "tied": 8}),
        ({"dtype": jnp.int4}, {"w": 4, "table": 8, "tied": 8}),
        ({"dtype": "int4", "overrides": {"^tab": jnp.int4, "block/w": np.int8}}, {"w": 8, "table": 4, "tied": 8}),
        ({"skip": "block"}, {"table": 8, "tied": 8}),
        ({"skip": ["/w$", "tied"]}, {"table": 8}),
        ({"skip": lambda name, leaf: name.startswith("t")}, {"w": 8}),
        ({"min_size": 5000}, {}),
    ],
)
def test_which_leaves_are_quantized(options, expected):
    tree = jacl.quantize_weights(network, PARAMS, X, IDS, **options)
    assert bits_of(tree) == expected
    assert all(tree["block"][name] is PARAMS["block"][name] for name in ("bias", "router", "mask"))
    assert (tree["counts"], tree["name"]) == (PARAMS["counts"], "a network")


def test_one_array_that_is_a_table_in_one_place_is_int8_in_both():
    table = PARAMS["table"]
    tree = jacl.quantize_weights(lambda p, at: p[0][at] @ p[1].T, [table, table], IDS, dtype=jnp.int4)
    assert [leaf.bits for leaf in tree] == [8, 8]


def test_a_second_call_quantizes_what_the_first_left():
    first = jacl.quantize_weights(network, PARAMS, X, IDS, skip="block")
    second = jacl.quantize_weights(network, first, X, IDS, dtype=jnp.int4)
    assert bits_of(second) == {"w": 4, "table": 8, "tied": 8}
    assert second["tied"] is first["tied"]


def test_the_report_names_each_array_and_the_reason(capsys):
    jacl.quantize_weights(network, PARAMS, X, IDS, dtype=jnp.int4, skip="table", verbose=True)
    lines = {line.split()[0]: line for line in capsys.readouterr().out.splitlines()}
    assert "int4 in blocks of 32 along axis 0, error 8." in lines["block/w"]
    assert lines["block/router"].endswith("left: a matrix of 4 by 64 is small")
    assert "left: no product" in lines["block/mask"]
    assert lines["table"].endswith("left: skip names it")
    assert lines["tied"].endswith("its rows are looked up")
    assert (
        lines["83,200"] == f"83,200 bytes became {83_200 - 2 * 16_384 + (4096 + 256 + 5 * 256) + (2048 + 256 + 256):,}"
    )


def test_types_give_types():
    abstract = jax.eval_shape(lambda: (PARAMS["table"], X))
    shapes = jacl.quantize_weights(product, *abstract, dtype=jnp.int4)
    traced = jax.jit(lambda w: jacl.quantize_weights(product, w, X, dtype=jnp.int4))(PARAMS["table"])
    assert jax.tree.flatten(shapes) == jax.tree.flatten(jax.eval_shape(lambda: traced))
    assert_close(traced, jacl.quantize_weights(product, PARAMS["table"], X, dtype=jnp.int4), 0)


def test_int8_is_the_nearest_multiple_of_each_rows_scale():
    w = weights(64, 64) * np.exp(3 * normal(64, 1))
    step = np.abs(w).max(1, keepdims=True) / 127
    assert (np.abs(jacl.quantize_weights(product, w, X).dequantize() - w) <= 0.5001 * step).all()


def plain_int4(w, block):
    """The value of the largest magnitude in a block becomes -8."""
    blocks = np.split(w, range(block, w.shape[1], block), 1)
    scales = [np.take_along_axis(part, np.abs(part).argmax(1)[:, None], 1) / -8 for part in blocks]
    return np.hstack([np.clip(np.round(part / s), -8, 7) * s for part, s in zip(blocks, scales, strict=True)])


@pytest.mark.parametrize(("depth", "block"), [(64, None), pytest.param(203, 64, marks=pytest.mark.thorough)])
def test_int4_has_less_error_than_plain_rounding(depth, block):
    w = weights(64, depth)
    leaf = jacl.quantize_weights(product, w, normal(depth), dtype=jnp.int4, block=block)
    assert leaf.block == (block or 32)
    assert np.linalg.norm(leaf.dequantize() - w) < 0.97 * np.linalg.norm(plain_int4(w, leaf.block) - w)


def test_small_weights_for_large_inputs_keep_their_precision():
    sizes = np.where(np.arange(64) % 16 == 0, 6, 1).astype(np.float32)[None]
    w, x = weights(64, 64) / sizes, normal(200, 64) * sizes
    rounded = np.asarray(jacl.quantize_weights(product, w, x, dtype=jnp.int4).dequantize())
    assert np.linalg.norm(x @ (rounded - w).T) < 0.65 * np.linalg.norm(x @ (plain_int4(w, 32) - w).T)


@pytest.mark.parametrize("dtype", [np.int8, pytest.param(jnp.int4, marks=pytest.mark.thorough)])
def test_a_head_whose_constant_columns_meet_huge_inputs_keeps_its_precision(dtype):
    w, x = weights(512, 64), X.copy()
    w[:, 5], x[:, 5] = 0.25 + w[:, 5] / 100, 300
    logits = jacl.with_quantized_weights(product)(jacl.quantize_weights(product, w, x, dtype=dtype), x)
    assert np.std(logits - x @ w.T) < (0.02 if dtype == np.int8 else 0.15) * np.std(x @ w.T, 1).mean()


@pytest.mark.thorough
def test_a_sparse_column_does_not_spoil_the_blocks_of_its_weights():
    w = weights(512, 96)
    w[:, 5] = 0.2 * (np.arange(512) == 7)
    rounded = np.asarray(jacl.quantize_weights(product, w, normal(96), dtype=jnp.int4).dequantize())
    assert np.linalg.norm(rounded[7, :32] - w[7, :32]) < 0.3 * np.linalg.norm(w[7, :32])


@pytest.mark.parametrize("dtype", [np.int8, jnp.int4])
@pytest.mark.parametrize("size", [0, 1e-30, 1e30])
def test_extreme_weights_keep_their_relative_error(dtype, size):
    w = weights(64, 64) * np.float32(size)
    w[3], w[:, 5], w[7, :32] = 0, 0, 0
    rounded = np.asarray(jacl.quantize_weights(product, w, X, dtype=dtype).dequantize(), np.float64)
    assert np.linalg.norm(rounded - w) <= 0.1 * np.linalg.norm(w.astype(np.float64))
    assert not rounded[w == 0].any()


@pytest.mark.thorough
@pytest.mark.parametrize("dtype", [jnp.bfloat16, np.float16, np.float64])
def test_a_leaf_keeps_its_dtype(dtype):
    leaf = jacl.quantize_weights(product, weights(64, 64).astype(dtype), X.astype(dtype), dtype=jnp.int4)
    expected = jax.dtypes.canonicalize_dtype(dtype)
    assert leaf.dtype == leaf.dequantize().dtype == expected
    assert_close(
        jacl.with_quantized_weights(product)(leaf, X.astype(dtype)), X.astype(expected) @ leaf.dequantize().T, 0.03
    )


def correlated(rows, layer, seed):
    """Rows that lie near a subspace, which is another for each layer."""
    return normal(rows, 8, seed=seed) @ normal(8, 80, seed=layer) + normal(rows, 80, seed=seed) / 4


def each_layer(w, x):
    return jax.lax.map(lambda pair: product(*pair), (w, x))


@pytest.mark.parametrize("dtype", [jnp.int4, pytest.param(np.int8, marks=pytest.mark.thorough)])
def test_batches_lower_the_error_of_each_layer_on_other_data(dtype, monkeypatch):
    w = weights(2, 64, 80)
    *batches, held_out = (np.stack([correlated(150, layer, seed) for layer in (0, 1)]) for seed in (2, 3, 4))

    def errors(**options):
        rounded = jacl.quantize_weights(each_layer, w, held_out, dtype=dtype, **options).dequantize()
        return np.linalg.norm(held_out @ (np.asarray(rounded) - w).mT, axis=(1, 2))

    calibrated = errors(batches=iter(batches))
    assert (calibrated < errors() / 2).all()
    monkeypatch.setattr(calibration, "_MOST_BYTES", 1)
    np.testing.assert_array_equal(errors(batches=[(batch,) for batch in batches]), calibrated)


@pytest.mark.thorough
def test_matrices_that_the_batches_never_reach_are_still_rounded_well():
    w = weights(2, 64, 80)
    leaf = jacl.quantize_weights(
        lambda w, x, at: x @ w[at].T, w, normal(80), 0, dtype=jnp.int4, batches=[(normal(80), 1)]
    )
    assert (np.linalg.norm(leaf.dequantize() - w, axis=(1, 2)) < 0.12 * np.linalg.norm(w, axis=(1, 2))).all()


@pytest.mark.parametrize("value", [np.nan, -np.inf])
def test_a_leaf_that_is_not_finite_is_named(value):
    w = weights(64, 64)
    w[3, 4] = value
    with pytest.raises(jacl.ValidationError, match="the leaf 'block/w' is NaN or infinite in 1 of its values"):
        jacl.quantize_weights(network, PARAMS | {"block": PARAMS["block"] | {"w": w}}, X, IDS)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dtype": np.uint8}, "dtype is 'uint8', but it must be np.int8 or jnp.int4"),
        ({"dtype": 4}, "dtype is 4"),
        ({"block": 48}, "multiple of 32"),
        ({"skip": "tabel"}, "matches no leaf. Their names are like 'block/bias'"),
        ({"skip": "*table"}, "must be a regular expression"),
        ({"overrides": {"table": np.int16}}, "an override is 'int16'"),
        ({"batches": []}, "at least one batch"),
        ({"batches": X}, "a list of batches"),
        ({"batches": [X]}, r"batches\[0\] is 'a ndarray', but it must be a tuple of the 2 arguments"),
        ({"batches": [(jax.ShapeDtypeStruct(X.shape, X.dtype), IDS)]}, "calibration needs values"),
        ({"batches": [(X * np.nan, IDS)]}, "an input of the leaf 'block/w' is NaN"),
    ],
)
def test_bad_options_say_why(options, message):
    with pytest.raises(jacl.ValidationError, match=f"^quantize_weights: .*{message}"):
        jacl.quantize_weights(network, PARAMS, X, IDS, **options)


def test_a_leaf_whose_arrays_were_changed_is_refused():
    leaf = jacl.quantize_weights(product, PARAMS["table"], X)
    for change in (lambda a: a.astype(jnp.bfloat16), lambda a: a[0], lambda a: a[:, :8]):
        with pytest.raises(jacl.ValidationError, match=r"is_leaf|cannot be cut"):
            jacl.with_quantized_weights(product)(jax.tree.map(change, leaf), X)
