"""A word that several threads count in."""

import numpy as np

from jacl.kernels.cpu.vectors import Pointer, Vector

_SPINS_BEFORE_YIELDING = 2000


class Counter:
    def __init__(self, address: Pointer) -> None:
        self.address = address

    def add(self, amount: int) -> Vector:
        """Add atomically, and return the value before."""
        return self.address.function.value(f"atomicrmw add {self.address}, i64 {amount} acq_rel", np.int64, None)

    def exchange(self, word: Vector) -> Vector:
        """Store atomically, and return the value before."""
        return self.address.function.value(f"atomicrmw xchg {self.address}, {word} acq_rel", np.int64, None)

    def read(self) -> Vector:
        return self.address.function.value(f"load atomic i64, {self.address} acquire, align 8", np.int64, None)

    def wait_for(self, count: Vector) -> None:
        function = self.address.function
        spins = function.stack(8)
        spins.store(function.index(0))
        with function.forever() as leave_if:
            leave_if(self.read() >= count)
            spins.store(spins.load(np.int64) + 1)
            with function.when(spins.load(np.int64) > _SPINS_BEFORE_YIELDING):
                function.call("sched_yield", [], np.int32, None)
