"""Runs the PTX of the GPU kernels in NumPy, all threads in step, as NVIDIA's manual defines each instruction.

It checks that every access is aligned and in bounds, that each byte of the result is written exactly once, and that a
barrier separates each use of shared memory from a conflicting one.
"""

import contextlib
import ctypes
import ctypes.util
import functools
import operator
import re
import sys

import ml_dtypes
import numpy as np

from jacl.arithmetic.host_values import HostValue

_WARP = 32
_POISON = 0x5A
# A global address holds the number of its array above these bits.
_OFFSET_BITS = 40
_DTYPES = {
    "s8": np.int8,
    "u8": np.uint8,
    "s16": np.int16,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "u16": np.uint16,
    "b32": np.int32,
    "s32": np.int32,
    "u32": np.uint32,
}
_DTYPES |= {"b64": np.int64, "s64": np.int64, "u64": np.uint64, "f32": np.float32, "f64": np.float64, "pred": np.bool_}
_SAME_TYPE = {
    "add": operator.add,
    "sub": operator.sub,
    "div": lambda a, b: a / b if a.dtype.kind == "f" else np.trunc(a / b).astype(a.dtype),
    "rem": np.fmod,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "not": operator.invert,
    "min": np.minimum,
    "max": np.maximum,
    "sqrt": np.sqrt,
    "cvta": lambda address: address,
}


@functools.lru_cache(maxsize=64)
def _parse(source):
    """Return the instructions as (guard, name's parts, operands), and the position of each label."""
    instructions, labels = [], {}
    for line in source[source.index("{") + 1 : source.rindex("ret;")].strip().splitlines():
        if line.endswith(":"):
            labels[line[:-1]] = len(instructions)
        elif not line.startswith("."):
            guard, name, rest = re.fullmatch(r"(?:@(\S+) )?(\S+) ?(.*);", line).groups()
            operands = [text[1:-1].split(",") if text[:1] == "{" else text for text in rest.split(", ") if text]
            instructions.append((guard, name.split("."), operands))
    return instructions, labels


@contextlib.contextmanager
def _with_denormals():
    """XLA's threads flush denormals to zero, and a GPU does not."""
    library, saved = ctypes.CDLL(ctypes.util.find_library("m")), ctypes.create_string_buffer(64)
    library.fegetenv(saved)
    library.fesetenv(ctypes.c_void_p(-1) if sys.platform == "linux" else library._FE_DFL_ENV)
    yield
    library.fesetenv(saved)


def run(program, results, *operands):
    """Return what `jacl.kernels.gpu.custom_call.call` would."""
    outputs = [np.zeros(result.shape, result.dtype) for result in results]
    arrays = [np.ascontiguousarray(array).reshape(-1).view(np.uint8) for array in (*operands, *outputs)]
    machine = _Machine(program, arrays, len(operands))
    with np.errstate(all="ignore"), _with_denormals():
        machine.run()
    assert all((own == 1).all() for own in machine.writes.values()), "a byte of a result is not written exactly once"
    written = zip(machine.arrays[len(operands) :], outputs, strict=True)
    return tuple(array[: output.nbytes].view(output.dtype).reshape(output.shape) for array, output in written)


class _SharedMemory:
    """Every block's bytes. Since the last barrier, `written` and `read` mark those that some thread has touched."""

    def __init__(self, blocks, size):
        self.size, self.bytes = size, np.full(blocks * size, _POISON, np.uint8)
        self.written, self.read, self.in_flight, self.stored = (np.zeros(blocks * size, bool) for _ in range(4))
        self.groups, self.products = [[]], [[]]

    def load(self, addresses):
        assert not (self.written | self.in_flight)[addresses].any(), "shared memory is read before it is complete"
        self.read[addresses] = True
        return self.bytes[addresses]

    def store(self, addresses, values, is_asynchronous=False):
        assert not (self.read | self.written | self.in_flight)[addresses].any(), "shared memory is still in use"
        assert not any(used[addresses].any() for group in self.products for used in group), "wgmma still reads it"
        self.bytes[addresses], self.stored[addresses] = values, not is_asynchronous
        (self.in_flight if is_asynchronous else self.written)[addresses] = True
        self.groups[-1] += [addresses] * is_asynchronous

    def wait(self, pending):
        while len(self.groups) - 1 > pending:
            for addresses in self.groups.pop(0):
                self.in_flight[addresses], self.written[addresses] = False, True

    def barrier(self):
        self.written[:] = self.read[:] = False


class _Machine:
    def __init__(self, program, arrays, operand_count):
        self.program, self.count = program, program.blocks * program.block_threads
        # An aligned word that holds an array's last bytes can always be read.
        self.arrays = [np.pad(array, (0, -array.size % 4), constant_values=_POISON) for array in arrays]
        self.writes = {at: np.zeros(arrays[at].size, np.int32) for at in range(operand_count, len(arrays))}
        self.block, thread = np.divmod(np.arange(self.count, dtype=np.int32), program.block_threads)
        self.registers = {"%tid.x": thread, "%ctaid.x": self.block, "%ctaid.y": 0 * thread, "scratch": 0 * thread}
        shared = re.search(r"scratch\[(\d+)\]", program.source)
        self.shared = _SharedMemory(program.blocks, int(shared[1]) if shared else program.shared_bytes)
        cluster = re.search(r"reqnctapercluster (\d+)", program.source)
        self.cluster = int(cluster[1]) if cluster else 1
        self.active, self.running, self.parked = None, np.ones(self.count, bool), {}

    def run(self):
        (instructions, labels), position = _parse(self.program.source), 0
        while position < len(instructions):
            self.running = self.running | self.parked.pop(position, False)
            guard, (name, *kinds), operands = instructions[position]
            self.active, position = self.running & (True if guard is None else self.registers[guard]), position + 1
            if name == "bra" and kinds:
                assert not self.active.any() or (self.active == self.running).all(), "a uniform branch diverges"
                position = labels[operands[0]] if self.active.any() else position
            elif name == "bra" and labels[operands[0]] < position:  # The threads that leave a loop wait behind it.
                self.parked[position] = self.parked.get(position, False) | (self.running & ~self.active)
                self.running, position = self.active, labels[operands[0]] if self.active.any() else position
            elif name == "bra":  # It goes forward, where its threads wait for the others.
                self.parked[labels[operands[0]]], self.running = self.active, self.running & ~self.active
                position = position if self.running.any() else labels[operands[0]]
            elif "sat" in kinds and name == "add":
                self.set(operands[0], np.clip(self.get(operands[1], "f32") + self.get(operands[2], "f32"), 0, 1))
            elif name in _SAME_TYPE:
                self.set(operands[0], _SAME_TYPE[name](*(self.get(operand, kinds[-1]) for operand in operands[1:])))
            else:
                getattr(self, f"do_{name}")(kinds, *operands)

    def get(self, operand, kind="s32"):
        if operand in self.registers:
            return self.registers[operand].view(_DTYPES[kind])
        if operand[:2] in ("0f", "0d"):
            return np.full(self.count, int(operand[2:], 16), f"u{len(operand) // 2 - 1}").view(_DTYPES[kind])
        return np.full(self.count, np.array(int(operand)).astype(_DTYPES[kind]))

    def get_bytes(self, *operands, kind="s8"):
        return np.stack([self.get(operand) for operand in operands], -1).view(_DTYPES[kind])

    def set(self, register, values):
        assert values.dtype.itemsize == {"c": 1, "w": 4, "d": 8}[register[1]], "a result has the wrong width"
        if register in self.registers and not self.active.all():
            values = np.where(self.active, values, self.registers[register].view(values.dtype))
        self.registers[register] = np.ascontiguousarray(values)

    def set_bytes(self, register, values):
        self.set(register, np.ascontiguousarray(values.astype(np.uint8)).view(np.int32)[:, 0])

    # Memory.

    def global_bytes(self, operand, size):
        """Return the number of the array that the active threads address, and the positions of their bytes."""
        base, displacement = operand[1:-1].split("+")
        addresses = self.get(base, "s64")[self.active] + int(displacement)
        numbers, starts = np.divmod(addresses, 2**_OFFSET_BITS)
        number = numbers[0] if len(numbers) else 0
        assert (numbers == number).all(), "out of bounds"
        assert (starts + size <= len(self.arrays[number])).all(), "out of bounds"
        assert (starts % size == 0).all(), "misaligned"
        return number, starts[:, None] + np.arange(size)

    def shared_bytes(self, operand, size, blocks=1):
        base, displacement = operand[1:-1].split("+")
        starts = self.get(base)[self.active] + int(displacement)
        assert ((starts >= 0) & (starts + size <= blocks * self.shared.size)).all(), "out of bounds"
        assert (starts % size == 0).all(), "misaligned"
        return (self.block[self.active] // blocks * blocks * self.shared.size + starts)[:, None] + np.arange(size)

    def do_ld(self, kinds, targets, address):
        if kinds[0] == "param":
            return self.set(targets, np.full(self.count, int(address[len("[operand") : -1]) << _OFFSET_BITS))
        targets, dtype = [targets] if isinstance(targets, str) else targets, np.dtype(_DTYPES[kinds[-1]])
        if kinds[0] == "shared":
            loaded = self.shared.load(self.shared_bytes(address, dtype.itemsize * len(targets)))
        else:
            number, positions = self.global_bytes(address, dtype.itemsize * len(targets))
            assert number not in self.writes, "a result is read"
            loaded = self.arrays[number][positions]
        for target, column in zip(targets, loaded.view(dtype).T, strict=True):
            values = np.zeros(self.count, dtype if dtype.itemsize == 4 else np.int32)
            values[self.active] = column
            self.set(target, values)

    def do_st(self, kinds, address, words):
        size = np.dtype(_DTYPES[kinds[-1]]).itemsize * len(words)
        values = self.get_bytes(*words, kind="u8")[self.active, :size]
        if blocks := {"shared": 1, "shared::cluster": self.cluster}.get(kinds[0]):
            return self.shared.store(self.shared_bytes(address, size, blocks), values)
        number, positions = self.global_bytes(address, size)
        if positions.size:
            assert number in self.writes, "an operand is written"
            self.arrays[number][positions] = values
            np.add.at(self.writes[number], positions, np.int32(1))

    def do_cp(self, kinds, *operands):
        if kinds[1] == "commit_group":
            self.shared.groups.append([])
        elif kinds[1] == "wait_group":
            self.shared.wait(int(operands[0]))
        else:
            number, positions = self.global_bytes(operands[1], size := int(operands[2]))
            self.shared.store(
                self.shared_bytes(operands[0], size), self.arrays[number][positions], is_asynchronous=True
            )

    def do_bar(self, kinds, number, count=None):
        by_block = self.running.reshape(self.program.blocks, -1)
        assert (by_block == by_block[:, :1]).all(), "a barrier diverges"
        self.shared.barrier()

    def do_barrier(self, kinds):
        if kinds[1] == "wait":
            self.do_bar(kinds, 0)

    def do_mapa(self, kinds, target, address, rank):
        """An address in a cluster counts from the start of its first block's shared memory."""
        assert int(rank) < self.cluster
        self.set(target, self.get(address) + int(rank) * self.shared.size)

    def do_ldmatrix(self, kinds, targets, address):
        matrices = self.shared.load(self.shared_bytes(address, 16)).view(np.int32).reshape(-1, 4, _WARP)
        for index, target in enumerate(targets):
            self.set(target, matrices[:, index].reshape(-1))

    # Arithmetic.

    def do_mov(self, kinds, target, source):
        joined = isinstance(source, list)
        self.set(target, self.get_bytes(*source, kind="s64")[:, 0] if joined else self.get(source, kinds[0]))

    def do_shl(self, kinds, target, value, shift):
        values = self.get(value, kinds[0])
        self.set(
            target,
            np.where(self.get(shift, "u32") < 8 * values.itemsize, values << self.get(shift).astype(values.dtype), 0),
        )

    def do_shr(self, kinds, target, value, shift):
        values = self.get(value, kinds[0])
        self.set(target, values >> np.minimum(self.get(shift, "u32"), 8 * values.itemsize - 1).astype(values.dtype))

    def do_shf(self, kinds, target, low, high, shift):
        self.set(target, (self.get_bytes(low, high, kind="s64")[:, 0] >> (self.get(shift) & 31)).astype(np.int32))

    def do_clz(self, kinds, target, value):
        self.set(target, 32 - np.frexp(self.get(value, "u32").astype(np.float64))[1])

    def product(self, kinds, first, second):
        """A "wide" product has twice the bits of its factors, and "hi" is its upper half."""
        first, second = self.get(first, kinds[-1]), self.get(second, kinds[-1])
        if kinds[0] in ("wide", "hi"):
            wide = first.astype(np.int64) * second
            return wide if kinds[0] == "wide" else (wide >> 32).astype(np.int32)
        return first * second

    def do_mul(self, kinds, target, first, second):
        self.set(target, self.product(kinds, first, second))

    def do_mad(self, kinds, target, first, second, addend):
        self.set(target, self.product(kinds, first, second) + self.get(addend, "s64"))

    def do_fma(self, kinds, target, *sources):
        if kinds[-1].endswith("x2"):
            first, second, term = (self.get_bytes(source, kind=kinds[-1][:-2]) for source in sources)
            return self.set(target, (first.astype(float) * second + term).astype(term.dtype).view(np.int32)[:, 0])
        if kinds[-1] == "f64":
            first, second, term = (self.get(source, "f64").astype(np.longdouble) for source in sources)
            return self.set(target, (first * second + term).astype(np.float64))
        first, second, term = (HostValue(self.get(source, "f32")) for source in sources)
        self.set(target, first.fused_multiply_add(second, term).array)

    def do_lop3(self, kinds, target, *sources):
        *words, table = (self.get(source) for source in sources)
        rows = [row for row in range(8) if table[0] >> row & 1]
        terms = [[word if row >> 2 - at & 1 else ~word for at, word in enumerate(words)] for row in rows]
        self.set(target, np.bitwise_or.reduce(np.bitwise_and.reduce(terms, 1)))

    def do_setp(self, kinds, target, first, second):
        self.set(target, getattr(operator, kinds[0])(self.get(first, kinds[1]), self.get(second, kinds[1])))

    def do_selp(self, kinds, target, chosen, otherwise, where):
        self.set(target, np.where(self.registers[where], self.get(chosen, kinds[0]), self.get(otherwise, kinds[0])))

    def do_cvt(self, kinds, target, *sources):
        if kinds[0] == "pack":
            limits = np.iinfo(_DTYPES[kinds[2]])
            upper, lower = (
                self.get(source).clip(limits.min, limits.max) & (2**limits.bits - 1) for source in sources[:2]
            )
            return self.set(target, (self.get(sources[2]) << 16 if sources[2:] else 0) | upper << limits.bits | lower)
        if kinds[-2].endswith("x2"):
            halves = [self.get(source, "f32").astype(_DTYPES[kinds[-2][:-2]]) for source in reversed(sources)]
            return self.set(target, np.stack(halves, -1).view(np.int32)[:, 0])
        values = self.get_bytes(*sources, kind="f16")[:, 0] if kinds[-1] == "f16" else self.get(sources[0], kinds[-1])
        if to_whole := {"rzi": np.trunc, "rni": np.rint, "rmi": np.floor, "rpi": np.ceil}.get(kinds[0]):
            values = to_whole(values).astype(np.float64)
            values = values if kinds[-2][0] == "f" else np.nan_to_num(values).clip(-(2**31), 2**31 - 1)
        self.set(target, values.astype(_DTYPES[kinds[-2]]))

    def do_prmt(self, kinds, target, first, second, selector):
        source, nibbles = self.get_bytes(first, second), [int(selector) >> shift & 15 for shift in (0, 4, 8, 12)]
        self.set_bytes(target, np.stack([source[:, n & 7] >> (7 if n & 8 else 0) for n in nibbles], -1))

    def do_dp4a(self, kinds, target, first, second, total):
        first, second = self.get_bytes(first, kind=f"{kinds[0][0]}8"), self.get_bytes(second, kind=f"{kinds[1][0]}8")
        self.set(target, np.einsum("ij,ij->i", first, second, dtype=np.int32) + self.get(total))

    def do_dp2a(self, kinds, target, first, second, total):
        assert kinds[1] == "s32"
        halves = self.get_bytes(second, kind=f"{kinds[2][0]}8").reshape(-1, 2, 2)[:, int(kinds[0] == "hi")]
        products = np.einsum("ij,ij->i", self.get_bytes(first).view(np.int16), halves, dtype=np.int32)
        self.set(target, products + self.get(total))

    def do_shfl(self, kinds, target, value, operand, last, members):
        lanes, operand = np.arange(self.count) % _WARP, self.get(operand)
        sources = {"bfly": lanes ^ operand, "down": lanes + operand, "idx": operand % _WARP}[kinds[1]]
        self.set(target, self.get(value)[np.arange(self.count) + np.where(sources < _WARP, sources - lanes, 0)])

    def do_vote(self, kinds, target, where, members):
        words = np.packbits(self.registers[where], bitorder="little").view(np.int32)
        self.set(target, words.repeat(_WARP))

    def do_popc(self, kinds, target, value):
        self.set(target, np.bitwise_count(self.get(value, "u32")).astype(np.int32))

    def do_redux(self, kinds, target, value, members):
        self.set(target, getattr(np, kinds[1])(self.get(value).reshape(-1, _WARP), 1).repeat(_WARP))

    def do_mma(self, kinds, targets, a, b, sums):
        def matrices(words, kind):
            """Each warp's 8 rows or columns, whose depth is spread over four lanes."""
            return self.get_bytes(*words, kind=kind).reshape(self.count // _WARP, 8, -1).astype(np.float32)

        columns = matrices(b, kinds[-2]).mT
        products = np.hstack([(matrices(a[half::2], kinds[-3]) @ columns).reshape(-1, 2) for half in (0, 1)])
        for target, total, product in zip(targets, sums, products.astype(_DTYPES[kinds[-1]]).T, strict=True):
            self.set(target, self.get(total, kinds[-1]) + product)

    def do_wgmma(self, kinds, *operands):
        """Products are computed at once, but their stages count as being read until they are awaited."""
        pending = self.shared.products
        if kinds[0] == "commit_group":
            pending.append([])
        elif kinds[0] == "wait_group":
            while len(pending) - 1 > int(operands[0]):
                self.shared.read |= np.any(pending.pop(0), 0)
        elif kinds[0] == "mma_async":
            sums, rows, columns = operands[:3]
            matrix = self.held_rows(rows, kinds[-1]) if isinstance(rows, list) else self.swizzled(rows, 64, kinds[-1])
            products = matrix @ self.swizzled(columns, 2 * len(sums), kinds[-1]).mT
            by_lane = (
                products.reshape(-1, 2, 8, len(sums) // 4, 4, 2).transpose(0, 2, 4, 3, 1, 5).reshape(self.count, -1)
            )
            for total, product in zip(sums, by_lane.astype(_DTYPES[kinds[-3]]).T, strict=True):
                self.set(total, self.get(total, kinds[-3]) + product)

    def held_rows(self, words, kind):
        """Return each warpgroup's 64 rows of 16 half floats, of which each warp holds 16 as for `mma`."""
        values = self.get_bytes(*words, kind=kind).astype(np.float32)
        return values.reshape(-1, 8, 4, 2, 2, 2).transpose(0, 4, 1, 3, 2, 5).reshape(-1, 64, 16)

    def swizzled(self, descriptor, count, kind):
        """Read each warpgroup's rows of 32 bytes, as a descriptor with the 128-byte swizzle says."""
        fields, shared = self.get(descriptor, "u64")[::128].astype(np.int64), self.shared
        assert (fields >> 62 == 1).all()
        row = np.arange(count)[:, None]
        offsets = ((fields & 0x3FFF) << 4)[:, None, None] + row // 8 * ((fields >> 32 & 0x3FFF) << 4)[:, None, None]
        offsets = offsets + row % 8 * 128 + np.arange(32)
        assert (offsets < shared.size).all(), "out of bounds"
        addresses = (self.block[::128] * shared.size)[:, None, None] + (offsets ^ (offsets >> 7 & 7) << 4)
        assert not shared.stored[addresses].any(), "wgmma reads what a thread stored, which needs a fence"
        shared.products[-1].append(np.zeros_like(shared.read))
        shared.products[-1][-1][addresses] = True
        return shared.load(addresses).view(_DTYPES[kind]).astype(np.float32)
