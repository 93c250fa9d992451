"""Quantization-aware training whose forward pass is the integer network."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike

from jacl.core.annotations import PlainArray
from jacl.core.config import read_flag
from jacl.core.errors import naming, require
from jacl.core.sharding import on_mesh_of, with_inferred_sharding
from jacl.core.spec import Spec, spec_of
from jacl.graph.passes.remove_state import start_from_initial_state
from jacl.graph.source import Network
from jacl.models.model import Model, Outputs, build_model
from jacl.models.signature import Signature
from jacl.models.unchanged import unchanged_network
from jacl.profiles import ProfileName
from jacl.quantizing.calibration import Batch
from jacl.quantizing.conversion import Converted, convert
from jacl.quantizing.float_data import read_floats
from jacl.quantizing.parameters import Grid, Parameter
from jacl.quantizing.pipeline import first_recipe, run_stages
from jacl.quantizing.request import Activations, Layers, Request
from jacl.quantizing.source import Interface
from jacl.quantizing.stored_graph import restored_graph, stored_graph
from jacl.quantizing.straight_through import run_with_slopes, snapped_parameter

Params = Mapping[str, Mapping[str, jax.Array]]


class Trainable:
    """An integer network with float parameters, from `trainable`. Its scales are fixed. It can be pickled.

    Attributes:
        params: The float parameters as they were calibrated: `params[layer]["weights"]` and `params[layer]["bias"]`.
    """

    def __init__(self, stored: Mapping[str, Any], params: Mapping[str, Mapping[str, Any]]) -> None:
        self._stored, self._interface = stored, Interface(*stored["interface"])
        self.params: dict[str, dict[str, jax.Array]] = jax.tree.map(jnp.array, dict(params))
        self._converted = _restored(stored["float_io"], params)
        self._signature = Signature.of(self._network(self._converted))
        self._compiled = jax.jit(self._run)

    def apply(self, params: Params, *inputs: PlainArray) -> Outputs:
        """Run the integer network on a batch of the float model's inputs, and return the real values of its outputs.

        The parameters are rounded, and each layer gives the profile's exact bytes. Derivatives pass straight through
        every rounding, and are 0 where a value saturates. A parameter beyond the end of its grid gets only a gradient
        whose descent leads back.
        """
        with naming("Trainable.apply"):
            self._check(params)
        return self._compiled(params, *self._signature.admit(inputs))

    def freeze(self, params: Params, *, float_io: bool = False) -> Model:
        """Return the model that computes what `apply` does with these parameters.

        Its inputs and outputs are integers, unless `float_io` is set.
        """
        with naming("Trainable.freeze"):
            self._check(params)
            for path, leaf in jax.tree.leaves_with_path(params):
                read_floats(f"params{jax.tree_util.keystr(path)}", leaf, np.dtype(np.float32))
            stored = self._stored["float_io" if read_flag("float_io", float_io) else "integer_io"]
            return build_model(self._network(_restored(stored, params)))

    def _network(self, converted: Converted) -> Network:
        return self._interface.source(converted).translate(self._stored["profile"])

    def _asdict(self) -> dict[str, Any]:
        """Return the constructor's arguments, as a pickle holds them."""
        return {"stored": self._stored, "params": jax.tree.map(np.asarray, self.params)}

    def _check(self, params: Params) -> None:
        for parameter in self._converted.parameters.values():
            name = f"params[{parameter.layer!r}][{parameter.role!r}]"
            try:
                given = spec_of(name, params[parameter.layer][parameter.role])
            except (KeyError, IndexError, TypeError):
                given = None
            expected = Spec(parameter.values.shape, parameter.values.dtype)
            require(given == expected, name, given or "missing", f"it must be {expected}, as in Trainable.params")

    def _run(self, params: Params, *inputs: PlainArray) -> Outputs:
        arrays, batched = self._signature.read(inputs), self._signature.batched
        samples = [array for array, has_batch in zip(arrays, batched, strict=True) if has_batch]
        with on_mesh_of(samples):
            outputs = with_inferred_sharding(self._run_batch, samples)(params, arrays)
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def _run_batch(self, params: Params, arrays: list[jax.Array]) -> list[jax.Array]:
        stored, reals, batched = {}, {}, self._signature.batched
        for key, parameter in self._converted.parameters.items():
            values, grid = params[parameter.layer][parameter.role], parameter.grid
            stored[key] = grid.store(jax.lax.stop_gradient(values)) if grid else values
            reals[key] = snapped_parameter(grid, stored[key], values, parameter.is_scaled_later) if grid else values
        graph = start_from_initial_state(self._converted.graph)
        if not any(batched):
            return [jnp.asarray(result) for result in run_with_slopes(graph, stored, reals, arrays)]
        run = jax.vmap(
            lambda *sample: run_with_slopes(graph, stored, reals, sample), [0 if has else None for has in batched]
        )
        results = run(*(array[:, None] if has else array for array, has in zip(arrays, batched, strict=True)))
        return [jnp.asarray(result[:, 0] if result.shape[1:2] == (1,) else result) for result in results]

    def __repr__(self) -> str:
        count = sum(parameter.values.size for parameter in self._converted.parameters.values())
        activations, profile = self._stored["activations"], self._stored["profile"]
        return f"<jacl.Trainable of {count:,} parameters, {activations}, profile {profile!r}>"


def _stored(converted: Converted) -> dict[str, Any]:
    """Return a graph as plain data, without the values of its parameters."""
    constants = {key: array for key, array in converted.graph.constants.items() if key not in converted.parameters}
    parameters = {
        key: (each.layer, each.role, each.grid and dataclasses.astuple(each.grid), each.is_scaled_later)
        for key, each in converted.parameters.items()
    }
    graph = stored_graph(dataclasses.replace(converted.graph, constants=constants))
    return {"graph": graph, "names": dict(converted.names), "parameters": parameters}


def _restored(stored: Mapping[str, Any], params: Mapping[str, Mapping[str, Any]]) -> Converted:
    graph, parameters, constants = restored_graph(stored["graph"]), {}, {}
    for key, (layer, role, fields, is_scaled_later) in stored["parameters"].items():
        values, grid = np.array(params[layer][role], np.float32), fields and Grid(*fields)
        parameters[key] = Parameter(layer, role, values, grid, is_scaled_later)
        constants[key] = np.asarray(grid.store(values)) if grid else values
    return Converted(
        dataclasses.replace(graph, constants={**graph.constants, **constants}), stored["names"], parameters
    )


def trainable(
    model: Model,
    batches: Iterable[Batch] | None = None,
    *,
    profile: ProfileName = "litert",
    activations: Activations = np.int8,
    weights: DTypeLike = np.int8,
    keep_float: Layers = (),
    percentile: float = 100,
) -> Trainable:
    """Calibrate a float model for quantization-aware training. The arguments are those of `quantize_model`.

    `network.apply(params, x)` is the integer network itself, with straight-through gradients. It works under
    `jax.grad`, `jax.jit` and sharding. `network.freeze(params)` gives the `Model` with the same bytes.

    >>> import jacl, jax, numpy as np
    >>> w, x = np.eye(4, dtype=np.float32), np.linspace(-1, 1, 32, dtype=np.float32).reshape(8, 4)
    >>> network = jacl.trainable(jacl.trace(lambda x: x @ w, x[:1]), [x])
    >>> gradients = jax.grad(lambda params: network.apply(params, x).sum())(network.params)
    >>> gradients["fully_connected_0"]["bias"].tolist()
    [8.0, 8.0, 8.0, 8.0]
    >>> network.freeze(jax.tree.map(lambda p, g: p - 0.01 * g, network.params, gradients))
    <jacl.Model int8[1, 4] -> int8[1, 4], profile 'litert'>
    """
    with naming("trainable"):
        floats = unchanged_network(model)
        request = Request.read(floats, profile, activations, weights, keep_float, percentile, float_io=False)
        recipe = run_stages(first_recipe(model, batches, dataclasses.replace(request, is_for_training=True)))
        graphs = {"float_io": convert(recipe, True, rounds_io=True), "integer_io": convert(recipe, False)}
        params: dict[str, dict[str, np.ndarray]] = {}
        for parameter in graphs["float_io"].parameters.values():
            params.setdefault(parameter.layer, {})[parameter.role] = parameter.values
        stored = {
            "profile": request.profile,
            "activations": str(request.activations or "auto"),
            "interface": tuple(Interface.of(floats)),
            **{name: _stored(converted) for name, converted in graphs.items()},
        }
        return Trainable(stored, params)
