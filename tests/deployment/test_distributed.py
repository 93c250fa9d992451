import socket

import numpy as np

from tests.deployment.distributed_worker import convolve
from tests.deployment.processes import started, status
from tests.support import digits
from tests.support.arrays import assert_same


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"127.0.0.1:{server.getsockname()[1]}"


def test_two_processes_give_the_bytes_of_one(tmp_path):
    images, weights = digits.IMAGES[:6], np.random.default_rng(0).integers(-128, 128, (4, 3, 3, 1), np.int8)
    np.savez(tmp_path / "given.npz", model=str(digits.PATH), images=images, weights=weights)
    address = free_address()
    with (
        started("distributed_worker.py", address, 0, folder=tmp_path) as first,
        started("distributed_worker.py", address, 1, folder=tmp_path) as second,
    ):
        assert (status(first), status(second)) == (0, 0)
    parts = [dict(np.load(tmp_path / f"part{index}.npz")) for index in range(2)]
    assert_same(np.concatenate([part["model"] for part in parts]), digits.SCORES[:6])
    assert_same(convolve(images, weights), np.concatenate([part["operator"] for part in parts]))
