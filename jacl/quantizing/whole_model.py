"""Post-training quantization of a whole model."""

from collections.abc import Iterable

import numpy as np
from jax.typing import DTypeLike

from jacl.core.errors import invalid, naming
from jacl.models.model import Model, build_model, network_of
from jacl.models.unchanged import unchanged_network
from jacl.profiles import ProfileName
from jacl.quantizing.calibration import Batch
from jacl.quantizing.pipeline import first_recipe, run_stages
from jacl.quantizing.report import QuantizationReport
from jacl.quantizing.request import Activations, Layers, Request
from jacl.quantizing.source import QuantizedSource, quantized_source


def quantize_model(
    model: Model,
    batches: Iterable[Batch] | None = None,
    *,
    profile: ProfileName = "litert",
    activations: Activations = "auto",
    weights: DTypeLike = np.int8,
    keep_float: Layers = (),
    percentile: float = 100,
    float_io: bool = False,
) -> Model:
    """Quantize a float model, traced or loaded, and check the result against it.

    By default a network that int8 serves well becomes int8 as a whole. In any other, each layer gets the fastest of
    the runtime's precisions that keeps the quality: int8, dynamic range, int16 or float32. See `quantization_report`.

    Args:
        model: A float model from `trace` or `load_tflite`. Float16 and dynamic-range weights count as floats.
        batches: Typical inputs: an iterable of arrays, or of tuples for several inputs. It is read once. Only
            `activations="dynamic"` can do without.
        profile: The runtime whose bytes the result gives.
        activations: "auto", or else the precision of every layer that has a kernel for it: int8, int16 for 16x8, or
            "dynamic" for integer weights and float values.
        weights: int8 or int4.
        keep_float: Layers to leave in float: each by the name of its result, by its operator or by its position.
        percentile: Below 100, the outliers of each activation saturate. Those of the outputs never do.
        float_io: Whether the inputs and outputs stay float32, as they always do with "dynamic". Otherwise they have the
            dtype of the activations. With "auto" that is int8, or int16 for one that int8 cannot hold.

    Returns:
        A `Model` with the float one's signature, free axes, metadata and tensor names.

    Raises:
        ValidationError: If "auto" cannot keep the quality. The message names the tensor, and the ways out.

    Warns:
        UserWarning: If an explicit choice gives a poor result, or a layer has no kernel for it.

    >>> import jacl, jax, numpy as np
    >>> w, x = np.eye(4, dtype=np.float32), np.linspace(-1, 1, 32, dtype=np.float32).reshape(8, 4)
    >>> jacl.quantize_model(jacl.trace(lambda x: jax.nn.relu(x @ w), x[:1]), [x])
    <jacl.Model int8[1, 4] -> int8[1, 4], profile 'litert'>
    """
    with naming("quantize_model"):
        floats = unchanged_network(model)
        request = Request.read(floats, profile, activations, weights, keep_float, percentile, float_io)
        recipe = run_stages(first_recipe(model, batches, request))
        return build_model(quantized_source(recipe, floats).translate(request.profile))


def quantization_report(model: Model) -> QuantizationReport:
    """Return each layer's precision, the reason for it and its error, for a model from `quantize_model`.

    >>> import jacl, jax, numpy as np
    >>> w, x = np.eye(4, dtype=np.float32), np.linspace(-1, 1, 32, dtype=np.float32).reshape(8, 4)
    >>> report = jacl.quantization_report(jacl.quantize_model(jacl.trace(lambda x: x @ w, x[:1]), [x]))
    >>> [(layer.tensor, layer.precision) for layer in report.layers]
    [('fully_connected_0', 'int8')]
    """
    source = network_of(model).source if isinstance(model, Model) else None
    if not isinstance(source, QuantizedSource) or source.report is None:
        with naming("quantization_report"):
            raise invalid("model", model, "it must come from quantize_model: a file does not hold the report")
    return source.report
