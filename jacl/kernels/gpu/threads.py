"""The instructions in which GPU kernels are written, one thread at a time. Each method appends PTX.

>>> threads = Threads(block_threads=128)
>>> _ = (threads.thread * 3).minimum(100)
>>> str(threads).splitlines()[-2:]
['mul.lo.s32 %w2, %w0, 3;', 'min.s32 %w3, %w2, 100;']
"""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from jacl.core import dtypes
from jacl.kernels.gpu.registers import Listing, Pointer, Register, Where, Word, type_name

WARP = 32
_AHEAD = ".L2::256B"
_ACCESS_TYPES = {1: "u8", 2: "u16", 4: "b32", 8: "v2.b32", 16: "v4.b32"}


def _sign(dtype: np.dtype) -> str:
    return "u" if dtype.kind == "u" else "s"


def _product_types(dtype: np.dtype) -> tuple[str, str]:
    return "f32" if dtypes.is_float(dtype) else "s32", type_name(dtype)


class Threads(Listing):
    """The program that every thread of a kernel runs.

    Attributes:
        thread: This thread's number in its block. A warp is 32 consecutive threads.
        block: The block's number in the grid.
    """

    def __init__(self, block_threads: int) -> None:
        super().__init__()
        self.block_threads = block_threads
        self._scalars: dict[Pointer, list[Word]] = {}
        self.thread = self.word("mov.u32", "%tid.x")
        self.block: Any = self.word("mov.u32", "%ctaid.x")

    def index(self) -> Register:
        """Return this thread's number in the grid."""
        return self.block * self.block_threads + self.thread

    def loop(self, count: Word, body: Callable[[Word, list[Any]], list[Any]], carry: Sequence[Word]) -> list[Any]:
        """Run `carry = body(step, carry)` for each of `count` steps, and at least once. Return the last carry."""
        if isinstance(count, int) and count == 1:
            return body(0, list(carry))
        return self.repeat(lambda step, state: (body(step, state), step + 1 < count), carry, isinstance(count, int))

    def repeat(
        self,
        body: Callable[[Register, list[Any]], tuple[list[Any], Any]],
        carry: Sequence[Word],
        is_uniform: bool = False,
    ) -> list[Any]:
        """Run `carry, goes_on = body(step, carry)` until that is false, which `is_uniform` if all threads agree."""
        step, *state = map(self.variable, (0, *carry))
        label = self.new_name("L")
        self.line(f"{label}:")
        self.line('.pragma "nounroll";')
        with self.scope():
            results, goes_on = body(step, list(state))
            self._assign([*state, step], [*results, step + 1])
            self.instruction("bra.uni" if is_uniform else "bra", label, where=goes_on)
        return list(state)

    def branch(
        self,
        where: Register,
        then: Callable[..., list[Any]],
        otherwise: Callable[..., list[Any]],
        carry: Sequence[Word],
    ) -> list[Any]:
        """Return `then(carry)` for the threads in which a condition holds, and `otherwise(carry)` for the others."""
        state = [self.variable(word) for word in carry]
        for skips, body in ((~where, then), (where, otherwise)):
            label = self.new_name("L")
            self.instruction("bra", label, where=skips)
            with self.scope():
                self._assign(state, body(list(state)))
            self.line(f"{label}:")
        return list(state)

    def _assign(self, variables: Sequence[Register], values: Sequence[Word]) -> None:
        """The copies let a value be another of the variables."""
        for variable, copy in zip(variables, [self.variable(value) for value in values], strict=True):
            self.instruction(f"mov.b{8 * variable.dtype.itemsize}", variable, copy)

    @contextlib.contextmanager
    def scope(self) -> Iterator[None]:
        scalars = dict(self._scalars)
        with super().scope():
            yield
        self._scalars = scalars

    # Memory. Every access is aligned to its size.

    def load(self, source: Pointer, size: int, where: Where = True, fill: Word = 0, ahead: bool = False) -> list[Word]:
        """Read 1, 2, 4, 8 or 16 bytes as words. Threads for which `where` fails get `fill` in each word.

        With `ahead`, the L2 cache fetches the 256 bytes around a global address.
        """
        words = [self.new_register() if where is True else self.variable(fill) for _ in range(-(-size // 4))]
        self.instruction(
            f"ld.{source.space_for_loads}{_AHEAD * ahead}.{_ACCESS_TYPES[size]}", words, source, where=where
        )
        return list(words)

    def load_scalar(self, source: Pointer, size: int) -> list[Word]:
        """Read a parameter once, however often it is asked for. What is derived from it can then be shared too."""
        if source not in self._scalars:
            self._scalars[source] = self.load(source, size)
        return self._scalars[source]

    def load_value(self, source: Pointer, dtype: np.dtype, where: Where = True) -> Register:
        """Read one float, or integer of up to 32 bits, as rules see it. Threads for which `where` fails get 0."""
        if dtypes.is_float(dtype):
            return self.unpack(self.load(source, dtype.itemsize, where), dtype)[0]
        value = self.new_register() if where is True else self.variable(0)
        self.instruction(f"ld.{source.space_for_loads}.{type_name(dtype)}", value, source, where=where)
        return value

    def store(self, target: Pointer, words: Sequence[Word], size: int, where: Where = True) -> None:
        """Write the first 1, 2, 4, 8 or 16 bytes of `words`."""
        self.instruction(f"st.{target.space}.{_ACCESS_TYPES[size]}", target, self._held(words), where=where)

    def shared_memory(self, size: int) -> Pointer:
        """Reserve bytes that the threads of a block share. A kernel may do so once, for at most 48 KiB."""
        self.line(f".shared .align 128 .b8 scratch[{size}];")
        return Pointer("shared", self.word("mov.u32", "scratch"), 0)

    def dynamic_shared_memory(self) -> Pointer:
        """Return the shared memory whose size the grid gives."""
        return Pointer("shared", self.word("mov.u32", "scratch"), 0)

    def barrier(self) -> None:
        """Wait for all the threads of the block."""
        self.instruction("bar.sync", 0)

    def start_copy(
        self, target: Pointer, source: Pointer, where: Where, through_l1: bool, size: int = 16, ahead: bool = False
    ) -> None:
        """Start to copy 8 or 16 bytes from global to shared memory. `through_l1` keeps 16 in the L1 cache too."""
        cache = "ca" if through_l1 or size < 16 else "cg"
        self.instruction(f"cp.async.{cache}.shared.global{_AHEAD * ahead}", target, source, size, where=where)

    def commit_copies(self) -> None:
        """Make one group of the copies that this thread started since the last group."""
        self.instruction("cp.async.commit_group")

    def await_copies(self, pending: int) -> None:
        """Wait until only this thread's last `pending` groups of copies may be unfinished."""
        self.instruction("cp.async.wait_group", pending)

    # Clusters of blocks, on Hopper.

    def store_in_cluster(self, target: Pointer, block: int, word: Word, size: int, where: Where) -> None:
        """Write to a place in the shared memory of the cluster's `block`-th block."""
        base = self.word("mapa.shared::cluster.u32", target.base, block)
        remote = Pointer("shared", base, target.displacement)
        self.instruction(f"st.shared::cluster.{_ACCESS_TYPES[size]}", remote, self._held([word]), where=where)

    @contextlib.contextmanager
    def cluster_barrier(self) -> Iterator[None]:
        """Arrive at a barrier of the cluster's threads, do some other work, and then wait."""
        self.instruction("barrier.cluster.arrive.aligned")
        yield
        self.instruction("barrier.cluster.wait.aligned")

    # Integers.

    def within(self, word: Word, length: int) -> Where:
        """Return whether `0 <= word < length`."""
        return 0 <= word < length if isinstance(word, int) else self.value(bool, "setp.lt.u32", word, length)

    def select(self, where: Where, chosen: Word, otherwise: Word) -> Word:
        if isinstance(where, bool):
            return chosen if where else otherwise
        return where.select(chosen, otherwise)

    def copies(self, words: Sequence[Word]) -> list[Word]:
        """Return the same values in new registers."""
        return [word ^ self.hidden_zero() for word in words]

    # The four bytes of a word.

    def permute(self, first: Word, second: Word, selector: int) -> Word:
        """PTX's `prmt`: each nibble of `selector` picks one of eight bytes. Adding 8 to it gives that byte's sign."""
        return self.word("prmt.b32", first, second, selector)

    def byte(self, word: Word, position: int, dtype: np.dtype) -> Word:
        """Return one byte of a word, read as an int8 or a uint8."""
        return self.permute(word, 0, 0x4440 + position if dtype.kind == "u" else 0x8880 + 0x1111 * position)

    def low_and_high_bytes(self, words: Sequence[Word]) -> list[list[Word]]:
        """Return the words that hold the low bytes of 16-bit values, and those that hold their high bytes."""
        pairs = list(zip(words[::2], [*words[1::2], 0], strict=False))
        return [[self.permute(*pair, selector) for pair in pairs] for selector in (0x6420, 0x7531)]

    def funnel_shift(self, low: Word, high: Word, shift: Word) -> Word:
        """Return the word that starts at bit `shift % 32` of `low`, and continues in `high`."""
        return self.word("shf.r.wrap.b32", low, high, shift)

    def masked_xor(self, word: Word, mask: int, other: int) -> Word:
        """Return `word & mask ^ other`. With two constants, the assembler would take two instructions."""
        return self.word("lop3.b32", word, mask, *self._held([other]), 0x6A)

    def subtract_halves(self, first: Word, second: Word, dtype: np.dtype) -> Word:
        """Subtract two pairs of half floats. Before Hopper, bfloat16 has only the multiply-add."""
        minus_ones = int(np.asarray([-1, -1], dtype).view(np.int32)[0])
        return self.word(f"fma.rn.{type_name(dtype)}x2", *self._held([second, minus_ones, first]))

    def multiply_halves(self, first: Word, second: Word, dtype: np.dtype) -> Word:
        return self.word(f"fma.rn.{type_name(dtype)}x2", *self._held([first, second, 0]))

    def unpack(self, words: Sequence[Any], dtype: np.dtype) -> list[Register]:
        """Return the values that some words hold, in the dtype in which rules see them."""
        words = self._held(words)
        if dtype.itemsize >= 4:
            pairs = (self.value(dtype, "mov.b64", words[at : at + 2]) for at in range(0, len(words), 2))
            return list(pairs) if dtype.itemsize == 8 else [word.view(dtype) for word in words]
        if dtype.itemsize == 1:
            return [self.byte(word, at, dtype) for word in words for at in range(4)]  # type: ignore[misc]
        if dtype == dtypes.FLOAT16:
            return [self.value(np.float32, "cvt.f32.f16", half) for word in words for half in (word, word >> 16)]
        if dtype == dtypes.BFLOAT16:
            return [half.view(np.float32) for word in words for half in (word << 16, word & -(2**16))]
        selectors = (0x9910, 0xBB32) if dtype.kind == "i" else (0x4410, 0x4432)
        return [self.permute(word, 0, selector) for word in words for selector in selectors]  # type: ignore[misc]

    def pack(self, values: Sequence[Any], dtype: np.dtype) -> list[Word]:
        """Return the words that hold some values as `dtype`. Integers saturate, and floats are rounded."""
        if dtype.itemsize == 4:
            return list(values)
        if dtype.itemsize == 8:
            return [(value.bits >> shift).astype(np.int32) for value in values for shift in (0, 32)]
        values = self._held([*values, *[0] * (len(values) % 2)])
        pairs = [(values[at + 1], values[at]) for at in range(0, len(values), 2)]
        if dtypes.is_float(dtype):
            return [self.word(f"cvt.rn.{type_name(dtype)}x2.f32", *pair) for pair in pairs]
        name = f"cvt.pack.sat.{type_name(dtype)}.s32"
        if dtype.itemsize == 2:
            return [self.word(name, *pair) for pair in pairs]
        uppers = [self.word(f"{name}.b32", *pair, 0) for pair in pairs[1::2]]
        return [self.word(f"{name}.b32", *pair, upper) for pair, upper in zip(pairs[::2], [*uppers, 0], strict=False)]

    def join(self, pieces: Sequence[Sequence[Word]], size: int) -> list[Word]:
        """Return the words that hold pieces of `size` bytes, one after the other."""
        words = [word for piece in pieces for word in piece]
        for width, selector in ((1, 0x0040), (2, 0x5410)):
            if size <= width and len(words) > 1:
                words = [self.permute(low, high, selector) for low, high in zip(words[::2], words[1::2], strict=True)]
        return words

    def dot4(self, weights: Word, values: Word, dtype: np.dtype, total: Word) -> Word:
        """Add to `total` the products of four int8 weights and four values of `dtype`."""
        return self.word(f"dp4a.s32.{_sign(dtype)}32", weights, values, total)

    def dot2(self, weights: Word, values: Word, half: int, dtype: np.dtype, total: Word) -> Word:
        """Add to `total` the products of two int16 weights and the lower (0) or upper (1) two values of `dtype`."""
        return self.word(f"dp2a.{('lo', 'hi')[half]}.s32.{_sign(dtype)}32", weights, values, total)

    # Whole warps.

    def exchange(self, word: Word, distance: int) -> Register:
        """Return the word of the lane whose number is this lane's XOR `distance`."""
        return self.word("shfl.sync.bfly.b32", word, distance, WARP - 1, -1)

    def exchange_value(self, value: Register, distance: int) -> Register:
        """Do the same for a number of 32 or 64 bits."""
        return self.unpack([self.exchange(word, distance) for word in self.pack([value], value.dtype)], value.dtype)[0]

    def across_lanes(self, combine: Callable[[Any, Any], Any], value: Register, lanes: int = WARP) -> Register:
        """Combine the values of each run of `lanes` lanes, a power of two. All of them get the result."""
        for bit in range(lanes.bit_length() - 1):
            value = combine(value, self.exchange_value(value, 1 << bit))
        return value

    def count_bits(self, word: Word) -> Register:
        return self.word("popc.b32", word)

    def ballot(self, where: Register) -> Register:
        """Return a word with a bit for each lane in which a condition holds."""
        return self.word("vote.sync.ballot.b32", where, -1)

    def reduce_in_warp(self, operation: str, word: Word) -> Register:
        """Return the "min" or the "max" of all the lanes' int32 words."""
        return self.word(f"redux.sync.{operation}.s32", word, -1)

    def from_lane(self, word: Word, lane: Word) -> Register:
        """Return the word of another lane of the warp."""
        return self.word("shfl.sync.idx.b32", word, lane, WARP - 1, -1)

    def from_next_lane(self, word: Word) -> Word:
        """Return the word of the next lane. The last lane gets its own."""
        return self.word("shfl.sync.down.b32", word, 1, WARP - 1, -1)

    def load_matrices(self, row: Pointer) -> list[Word]:
        """PTX's `ldmatrix`: lane `8 * i + g` names 16 bytes, whose `q`-th word is result `i` of lane `4 * g + q`."""
        words = [self.new_register() for _ in range(4)]
        self.instruction("ldmatrix.sync.aligned.m8n8.x4.shared.b16", words, row)
        return list(words)

    def multiply_tiles(
        self,
        a: Sequence[Word],
        b: Sequence[Word],
        sums: Sequence[Word],
        dtype: np.dtype,
        b_dtype: np.dtype | None = None,
    ) -> list[Word]:
        """A warp's `mma` of a 16-row tile by an 8-column tile, added to `sums`. Bytes may differ in their sign.

        Lane `4 * g + q` gives the `q`-th quarter of the depth: in `a`, one or two words each of rows `g` and
        `g + 8`, alternating; in `b`, as many of column `g`. It holds the sums of columns `2 * q` and `2 * q + 1`,
        for row `g` and then for row `g + 8`.
        """
        results = [self.new_register() for _ in range(4)]
        total, factor = _product_types(dtype)
        types = f"{total}.{factor}.{type_name(b_dtype or dtype)}.{total}"
        name = f"mma.sync.aligned.m16n8k{16 * len(b) // dtype.itemsize}.row.col.{types}"
        self.instruction(name, results, self._held(a), self._held(b), self._held(sums))
        return list(results)

    # Warpgroups of four warps, on Hopper.

    def warpgroup_barrier(self, group: Word) -> None:
        """Wait for all the threads of this warpgroup, which is the block's `group`-th."""
        self.instruction("bar.sync", group + 1, 4 * WARP)

    def multiply_in_warpgroup(
        self, rows: Pointer, columns: Pointer, dtype: np.dtype, sums: Sequence[Register], depth: int = 128
    ) -> None:
        """Start to add the product of 64 rows and `2 * len(sums)` columns, of 128 swizzled bytes each, to variables.

        Each warp holds 16 of the rows, and `sums` lists the four words of `multiply_tiles` for every 8 columns. Bytes
        well past `depth` are left out.
        """
        options = (1, 1, 1, 0, 0) if dtypes.is_float(dtype) else (1,)
        starts = range(0, min(depth, 128), 32)
        products = [(self._descriptor(rows + at), self._descriptor(columns + at), sums) for at in starts]
        self._start_products(products, dtype, options)

    def multiply_registers_in_warpgroup(
        self, products: Sequence[tuple[Sequence[Word], Pointer, Sequence[Register]]], dtype: np.dtype
    ) -> None:
        """Do the same for several products of 16 half floats, whose rows are in registers as for `multiply_tiles`."""
        described = [(self._held(rows), self._descriptor(columns), sums) for rows, columns, sums in products]
        self._start_products(described, dtype, (1, 1, 1, 0))

    def _start_products(self, products: Sequence[tuple[Any, ...]], dtype: np.dtype, options: tuple[int, ...]) -> None:
        total, factor = _product_types(dtype)
        self.instruction("wgmma.fence.sync.aligned")
        for rows, columns, sums in products:
            name = f"wgmma.mma_async.sync.aligned.m64n{2 * len(sums)}k{32 // dtype.itemsize}.{total}.{factor}.{factor}"
            self.instruction(name, list(sums), rows, columns, *options)
        self.instruction("wgmma.commit_group.sync.aligned")

    def _descriptor(self, start: Pointer) -> Register:
        """Describe rows of 128 swizzled bytes, in groups of eight."""
        low = (start.base >> 4) + (start.displacement // 16 + 2**16)
        return self.value(np.int64, "mov.b64", self._held([low, 2**30 + 1024 // 16]))

    def await_products(self, pending: int) -> None:
        """Wait until only this warp's last `pending` calls of `multiply_in_warpgroup` may be unfinished."""
        self.instruction("wgmma.wait_group.sync.aligned", pending)

    def _held(self, words: Sequence[Word]) -> list[Register]:
        """Put constants into registers, for the instructions that take no others."""
        return [
            self.word("mov.b32", word) if isinstance(word, int) or word.number is not None else word for word in words
        ]
