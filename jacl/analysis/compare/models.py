"""Runs two models side by side, such as a quantized one and its float original, and compares their real values."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np

from jacl.analysis.compare.differences import Difference, with_sample
from jacl.analysis.compare.masks import Masks
from jacl.analysis.compare.report import Comparison
from jacl.analysis.runner import Runner, Sample, UnfusedNetwork
from jacl.core import dtypes
from jacl.core.annotations import AnyArray
from jacl.core.errors import require
from jacl.core.quantization import along_axis
from jacl.core.spec import Spec
from jacl.graph.source import Network
from jacl.models.model import Model, network_of, sized_for, split_samples
from jacl.models.signature import shape_text
from jacl.ops.quantization.conversion import QuantizeConfig, quantize


def samples_for_both(model: Model, other: Model, inputs: Sequence[AnyArray]) -> list[tuple[Sample, Sample]]:
    """Check a batch of either model's inputs, and return each sample for both."""
    given, wanted = [getattr(array, "dtype", None) for array in inputs], [info.dtype for info in model.inputs]
    if given != wanted and given == [info.dtype for info in other.inputs]:
        return [(ours, theirs) for theirs, ours in paired(other, model, split_samples(other, inputs))]
    return paired(model, other, split_samples(model, inputs))


def paired(model: Model, other: Model, samples: Sequence[Sample]) -> list[tuple[Sample, Sample]]:
    """Give each sample of `model` its counterpart for `other`, with the same real values."""
    shapes = [[shape_text(info.shape, info.free_axes) for info in side.inputs] for side in (model, other)]
    is_free = any(info.free_axes for side in (model, other) for info in side.inputs)
    fits = shapes[0] == shapes[1] or (is_free and len(shapes[0]) == len(shapes[1]))
    require(fits, "the list of one model's input shapes", shapes[1], f"the other has {shapes[0]}")
    ours, theirs = ([value.spec for value in network_of(side).graph.inputs] for side in (model, other))
    return [
        (sample, [_converted(*parts, other.profile) for parts in zip(sample, ours, theirs, strict=True)])
        for sample in samples
    ]


def compare_models(
    model: Model, other: Model, samples: Sequence[tuple[Sample, Sample]], isolated: bool, stream: bool, tolerance: float
) -> Comparison:
    """Compare the tensors that have the same name and shape, and the outputs. Masked values count as equal."""
    network, reference = (network_of(sized_for(*pair)) for pair in zip((model, other), samples[0], strict=True))
    partners = _partners(network, reference)
    rows = {
        index: Difference(position, layer.operator, network.names[index])
        for position, layer in enumerate(network.source.layers)
        for index in network.results(position)
        if index in partners
    }
    require(rows, "the number of tensors that both models have", 0, "they need equal names, or outputs of equal shapes")
    specs = {
        index: (network.graph.tensors[index].spec, reference.graph.tensors[partners[index]].spec) for index in rows
    }
    # In isolation the quantized model reads the float one's tensors, whichever side it is.
    is_float_first = _quantized_count(network) < _quantized_count(reference)
    runs = [Runner(UnfusedNetwork(side), stream) for side in (network, reference)]
    lead, follower = (0, 1) if is_float_first else (1, 0)
    squares = {index: np.zeros(2) for index in rows}  # Of the errors, and of the leading side's values.
    masks = Masks((model, other)[lead], [sample[lead] for sample in samples])
    for number, sample in enumerate(samples):
        indices = {index: (index, partners[index]) for index in rows}
        leading = runs[lead](sample[lead])
        profile = (model, other)[follower].profile
        replacements = {
            pair[follower]: _converted(leading[pair[lead]], specs[index][lead], specs[index][follower], profile)
            for index, pair in (indices if isolated else {}).items()
        }
        tensors = {lead: leading, follower: runs[follower](sample[follower], replacements)}
        for index, pair in indices.items():
            reals = [_real(tensors[side][pair[side]], specs[index][side]) for side in (0, 1)]
            is_masked = masks.where((network, reference)[lead].names[pair[lead]], reals[lead], reals[follower])
            reals = [np.where(is_masked, 0, real) for real in reals]
            rows[index] = with_sample(rows[index], number, reals[0], reals[1], tolerance)
            with np.errstate(invalid="ignore"):
                errors = np.where(reals[0] == reals[1], 0, reals[0] - reals[1])
            squares[index] += np.square(errors).sum(), np.square(reals[lead][np.isfinite(reals[lead])]).sum()
    return Comparison(
        sides=(_description(network), _description(reference)),
        samples=len(samples),
        isolated=isolated,
        stream=stream,
        tolerance=tolerance,
        differences=tuple(dataclasses.replace(row, error=_ratio(*squares[index])) for index, row in rows.items()),
        unrecorded=(),
        fits=(),
    )


def _partners(network: Network, reference: Network) -> dict[int, int]:
    by_name = {name: index for index, name in reference.names.items()}
    partners = {index: by_name[name] for index, name in network.names.items() if name in by_name}
    if len(network.source.outputs) == len(reference.source.outputs):
        partners = dict(zip(network.source.outputs, reference.source.outputs, strict=True)) | partners
    ours, theirs = network.graph.tensors, reference.graph.tensors
    return {index: other for index, other in partners.items() if ours[index].spec.shape == theirs[other].spec.shape}


def _real(stored: np.ndarray, spec: Spec) -> np.ndarray:
    if spec.quantization is None:
        return np.abs(stored) if stored.dtype.kind == "c" else stored.astype(np.float64)
    zero_point = along_axis(spec.quantization.zero_point, spec.quantization.axis)
    return (stored.astype(np.float64) - zero_point) * along_axis(spec.quantization.scale, spec.quantization.axis)


def _converted(stored: np.ndarray, given: Spec, wanted: Spec, profile: str) -> np.ndarray:
    if given == wanted:
        return stored
    real = _real(stored, given)
    if wanted.quantization is None:
        return real.astype(wanted.dtype)
    config = QuantizeConfig(profile=profile)
    return np.asarray(quantize(real.astype(np.float32), wanted.quantization, wanted.dtype, config=config).values)


def _quantized_count(network: Network) -> int:
    return sum(tensor.is_quantized or tensor.blocks is not None for tensor in network.source.tensors)


def _description(network: Network) -> str:
    """Name a model by its activations, as in "int8 (litert)", or as mixed if most of those are floats."""
    specs = [value.spec for value in network.graph.tensors.values()]
    kinds = [spec.dtype for spec in specs if spec.quantization is not None or spec.dtype == dtypes.FLOAT32]
    if not _quantized_count(network) or not kinds:
        return str(dtypes.FLOAT32)
    most = max(kinds, key=kinds.count)
    return f"{'mixed' if most == dtypes.FLOAT32 else most} ({network.profile})"


def _ratio(errors: float, values: float) -> float:
    return math.sqrt(errors / values) if values else math.inf if errors else 0.0
