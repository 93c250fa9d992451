"""The kernels that move values against NumPy, with every buffer against a guard page."""

import os

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jacl
from jacl.core.explanation import Target
from jacl.core.spec import spec_of, values_of
from jacl.kernels.call import Call
from jacl.kernels.cpu import kernel
from jacl.kernels.cpu.instruction_sets.host import host_instruction_set
from jacl.kernels.cpu.lowering import LOWERINGS
from jacl.kernels.cpu.program.network import Input, Network
from jacl.kernels.views import View, composed
from jacl.ops.movement.moves import Moves
from tests.kernels.cpu.back_ends import BACK_ENDS
from tests.kernels.cpu.cases import Maker
from tests.kernels.cpu.guarded import run_in_pieces
from tests.support import arrays

SEEDS = 4 * int(os.environ.get("JACL_SEEDS", "2"))
pytestmark = pytest.mark.skipif(host_instruction_set() is None, reason="this CPU has no generated kernels")
DTYPES = (np.int8, np.uint8, np.bool_, jnp.bfloat16, np.int16, np.float32, np.float32, np.complex64)


class Cases(Maker):
    """Each case is an operator, its arrays, its config's fields, and NumPy's result."""

    def array(self, shape, dtype=None):
        dtype = np.dtype(dtype or self.pick(*DTYPES))
        stored = self.random.integers(0, 2 if dtype == np.bool_ else 256, (*shape, dtype.itemsize), np.uint8)
        return stored.view(dtype).reshape(shape)

    def shape(self, rank=None):
        while True:
            shape = [self.pick(1, 2, 3, 4, 5, 8, 13, 16, 37, 70, 300) for _ in range(rank or self.between(1, 4))]
            if 4 < np.prod(shape) < 60_000:
                return tuple(shape)

    def transpose(self):
        x = self.array(self.shape(self.between(2, 5)))
        axes = self.random.permutation(x.ndim).tolist()
        return jacl.transpose, (x,), {"axes": axes}, x.transpose(axes)

    def complex_part(self):
        x = self.array(self.shape(), np.complex64)
        return self.pick((jacl.real_part, (x,), {}, x.real), (jacl.imaginary_part, (x,), {}, x.imag))

    def slices(self, shape):
        steps = [self.pick(1, 1, 1, -1, -1, 2, 3, -2) for _ in shape]
        ends = [(self.pick(0, length // 3), length - 1 - self.pick(0, length // 3)) for length in shape]
        return [
            slice(low, high + 1, step) if step > 0 else slice(high, low - 1 if low else None, step)
            for (low, high), step in zip(ends, steps, strict=True)
        ]

    def strided_slice(self):
        x = self.array(self.shape())
        index = self.slices(x.shape)
        fields = {f"{name}s": [getattr(each, name) for each in index] for name in ("start", "stop")}
        return jacl.strided_slice, (x,), fields | {"strides": [each.step for each in index]}, x[*index]

    def dynamic_slice(self):
        x = self.array((self.pick(4, 9), self.pick(16, 70), self.pick(16, 37), self.pick(1, 3)))
        sizes = [self.pick(length, length - 1 or 1, self.between(length * 3 // 4 + 1, length)) for length in x.shape]
        starts = self.indices(4, 5)
        firsts = np.clip(starts.tolist(), 0, np.subtract(x.shape, sizes))
        return jacl.dynamic_slice, (x, starts), {"sizes": sizes}, x[*map(slice, firsts, firsts + sizes)]

    def crop(self):
        x = self.random.integers(0, 100, (9, 13, self.pick(1, 3, 40))).astype(self.pick(np.uint8, np.int32, np.float16))
        return jacl.crop, (x,), {"first": (1, 11), "last": (7, 2)}, x[1:8, 11:1:-1].astype(np.float32)

    def tile(self):
        x = self.array((*self.shape(2), self.pick(1, 1, 3)))
        repeats = [self.pick(1, 2, 3) for _ in range(2)] + [self.pick(1, 2, 21)]
        return jacl.tile, (x,), {"repeats": repeats}, np.tile(x, repeats)

    def depth_to_space(self):
        (channels, height, width), side = self.shape(3), self.pick(2, 3)
        blocks = self.array((height, width, side, side, channels))
        x, y = blocks.reshape(height, width, -1), blocks.swapaxes(1, 2).reshape(side * height, side * width, -1)
        layout, order = self.pick(("NHWC", (0, 1, 2)), ("NCHW", (2, 0, 1)))
        return jacl.depth_to_space, (x.transpose(order),), {"block": side, "layout": layout}, y.transpose(order)

    def bitcast(self):
        x = self.array(self.shape(), np.float32)
        return jacl.bitcast, (x,), {"dtype": np.uint8}, x

    def concatenate(self):
        first = self.array(self.shape())
        axis, lengths = self.pick(-1, self.between(0, first.ndim - 1)) % first.ndim, self.pick((1, 2), (1, 5, 40))
        shapes = [
            (*first.shape[:axis], self.pick(*lengths), *first.shape[axis + 1 :]) for _ in range(self.between(1, 4))
        ]
        parts = [self.array(shape, first.dtype) for shape in shapes]
        return jacl.concatenate, (parts,), {"axis": axis}, np.concatenate(parts, axis)

    def requantized_stack(self):
        shape = self.shape()
        parts, fields = [self.values(shape) for _ in range(3)], {"axis": self.between(0, len(shape))}
        with jacl.use_backend("xla"):
            return jacl.stack, (parts,), fields, jacl.stack(parts, config=jacl.ConcatenateConfig(**fields)).values

    def indices(self, shape, length):
        return self.random.integers(-2, length + 2, shape).astype(self.pick(np.int32, np.int32, np.int16, np.uint32))

    def gather(self):
        x = self.array((self.between(1, 3), *self.shape(3)))
        indices = self.indices((len(x), self.between(1, 9)), x.shape[2])
        padded, inside = np.insert(x, x.shape[2], 0, 2), (indices >= 0) & (indices < x.shape[2])
        expected = [own[:, at] for own, at in zip(padded, np.where(inside, indices, x.shape[2]), strict=True)]
        return jacl.gather, (x, indices), {"axis": 2, "batch_dims": 1}, np.stack(expected)

    def gather_nd(self):
        x = self.values((5, 7, self.pick(1, 3, 70)))
        indices = self.indices((self.between(1, 40), 2), 6)
        expected = np.full((len(indices), x.shape[2]), x.quantization.zero_point, x.dtype)
        inside = ((indices >= 0) & (indices < (5, 7))).all(1)
        expected[inside] = np.asarray(x.values)[*indices[inside].T]
        return jacl.gather_nd, (x, indices), {}, expected

    def dilate(self):
        x = self.array(self.shape(self.between(1, 3)))
        strides, widths = (
            [self.pick(1, 2, 3) for _ in x.shape],
            self.random.integers(0, 3, (x.ndim, 2)) * self.pick(0, 1),
        )
        spread = np.zeros((np.array(x.shape) - 1) * strides + 1, x.dtype)
        spread[*(slice(None, None, stride) for stride in strides)] = x
        return jacl.dilate, (x,), {"strides": strides, "widths": widths}, np.pad(spread, widths)


def parameters():
    names = "transpose strided_slice tile depth_to_space bitcast concatenate requantized_stack gather gather_nd dilate"
    for name in [*names.split(), "dynamic_slice", "crop"]:
        for seed in range(SEEDS * (3 if name in ("transpose", "strided_slice", "concatenate") else 1)):
            for isa in BACK_ENDS.values():
                if isa is host_instruction_set():
                    yield pytest.param(name, seed, isa, marks=[pytest.mark.aarch64] * (seed < 2), id=f"{name}-{seed}")
                elif isa.name.removeprefix("emulated_") in ("avx2", "avx512", "neon"):
                    yield pytest.param(name, seed, isa, marks=pytest.mark.thorough, id=f"{name}-{seed}-{isa.name}")


@pytest.mark.parametrize(("name", "seed", "isa"), list(parameters()))
def test_equals_numpy(name, seed, isa):
    operator, arguments, fields, expected = getattr(Cases([seed, *name.encode()]), name)()
    task = operator._plan(operator._bind(arguments, {"config": operator.config_type(**fields)})).kernel
    inputs = [np.asarray(x) for x in jax.tree.leaves(values_of(arguments))]
    call, network = Call(task.problem, tuple(inputs), task.packed, Target("cpu"), "auto"), Network(isa)
    assert kernel.refusal(call) is None
    LOWERINGS[type(call.problem)].add(network, call, [Input(at) for at in range(len(inputs))])
    for at_start in (False, True):
        random = np.random.default_rng([seed, at_start])
        result = run_in_pieces(network, inputs, random, at_start) if network.stages else inputs[0]
        assert result.tobytes() == np.asarray(expected).tobytes()


@pytest.mark.parametrize("seed", range(8))
def test_composed_views_give_what_the_steps_give(seed):
    make, shortened = Cases(seed), 0
    for _ in range(100):
        shape = [make.pick(1, 2, 3, 4, 6) for _ in range(4)]
        expected = np.arange(np.prod(shape)).reshape(shape)
        moves = Moves.of(spec_of("x", expected))
        for _ in range(3):
            order, shape = make.random.permutation(4).tolist(), make.random.permutation(moves.shape).tolist()
            axis, index = make.between(0, 3), make.slices(moves.shape)
            moves, expected = make.pick(
                (moves.transpose(*order), expected.transpose(order)),
                (moves.reshape(*shape), expected.reshape(shape)),
                (moves.tile(1, 2, 1, 1), np.tile(expected, (1, 2, 1, 1))),
                (moves.take(axis, range(moves.shape[axis])[index[axis]]), expected[*[slice(None)] * axis, index[axis]]),
            )
        views, actual = composed(step.view for step in moves.steps), np.arange(np.prod(moves.x.shape))
        for view in views:
            actual = actual[view.positions()]
        assert actual.tolist() == expected.ravel().tolist()
        shortened += len(views) == 1
    assert shortened > 60


def test_a_transposition_and_its_inverse_are_no_move():
    moves = Moves.of(spec_of("x", np.zeros((2, 3, 4)))).transpose(2, 0, 1).reshape(4, 6).transpose(1, 0)
    assert composed(step.view for step in moves.steps) == [View.of([24])]


def test_moves_joins_and_gathers_stay_in_a_models_one_call():
    random, quantization = np.random.default_rng(0), jacl.Quantization(0.05, 3)
    table, w = arrays.quantized(random, (50, 24), np.int8), arrays.quantized(random, (36, 24), np.int8)

    def network(ids):
        y = jacl.fully_connected(jacl.gather(table, ids[0]), w, config=jacl.FullyConnectedConfig(output=quantization))
        heads = jacl.transpose(jacl.reshape(y, config=jacl.ReshapeConfig(shape=(1, 7, 3, 12))))
        first, _, last = jacl.split(heads, config=jacl.SplitConfig(sections=3, axis=3))
        last = jacl.reverse(jacl.QuantizedArray(last.values, jacl.Quantization(0.03)))
        return jacl.concatenate([first, last], config=jacl.ConcatenateConfig(axis=2)), first

    ids = random.integers(-1, 51, (3, 7), np.int32)
    model = jacl.trace(network, ids[:1], profile="acl")
    assert jax.jit(lambda ids: model(ids)).lower(ids).as_text().count("custom_call") == 1
    with jacl.use_backend("xla"):
        expected = [network(sample[None]) for sample in ids]
    for actual, parts in zip(model(ids), zip(*expected, strict=True), strict=True):
        np.testing.assert_array_equal(actual, np.concatenate([part.values for part in parts]))
