"""One of two processes, which holds half of a batch. Arguments: the coordinator's address, and its own index."""

import sys

import jax
import numpy as np

import jacl


def convolve(images, weights):
    x = jacl.QuantizedArray(images, jacl.Quantization(1 / 255, -128))
    w = jacl.QuantizedArray(weights, jacl.Quantization(0.01))
    return jacl.conv2d(x, w, config=jacl.Conv2dConfig(padding="same", output=jacl.Quantization(0.03, 5))).values


def main(address, index):
    jax.distributed.initialize(
        address, 2, index, coordinator_bind_address=address, cluster_detection_method="deactivate"
    )
    sharding = jax.NamedSharding(jax.sharding.Mesh(jax.devices(), ("batch",)), jax.P("batch"))
    given = np.load("given.npz")
    images = jax.make_array_from_process_local_data(sharding, np.split(given["images"], 2)[index])
    results = {"model": jacl.load_tflite(given["model"].item())(images), "operator": convolve(images, given["weights"])}
    assert not any(result.is_fully_addressable for result in results.values())
    np.savez(f"part{index}.npz", **{name: result.addressable_data(0) for name, result in results.items()})


if __name__ == "__main__":
    jax.config.update("jax_num_cpu_devices", 1)
    main(sys.argv[1], int(sys.argv[2]))
