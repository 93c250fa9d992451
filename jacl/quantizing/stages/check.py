"""Measures the finished network against the float one, and warns if it is poor or is not what was asked for."""

import dataclasses
import warnings
from collections.abc import Iterator

from jacl.core import dtypes
from jacl.graph.rewrites.decompose import function_of
from jacl.quantizing.measuring import measure
from jacl.quantizing.mixing import no_kernel, uniform_choices
from jacl.quantizing.quality import POOR
from jacl.quantizing.recipe import Recipe
from jacl.quantizing.rules import Precision


def check(recipe: Recipe) -> Recipe:
    """Fill `measurement`, if there are data. A network that is to be trained may start out poor."""
    if recipe.measurement is None and recipe.samples and not recipe.request.is_for_training:
        recipe = dataclasses.replace(recipe, measurement=measure(recipe))
    for message in (*_missing_kernels(recipe), *_losses(recipe)):
        warnings.warn(message, stacklevel=4)
    return recipe


def _missing_kernels(recipe: Recipe) -> Iterator[str]:
    """A mix that was chosen has floats by design. Its report says where."""
    form, request = recipe.form, recipe.request
    precision, profile = request.activations or Precision.INT8, f"under profile {request.profile!r}"
    uniform = uniform_choices(recipe, precision, "")
    forced = [node for node in form.graph.nodes if uniform[form.name(node)].reason == no_kernel(precision)]
    if forced and all(choice.precision is recipe.choices[name].precision for name, choice in uniform.items()):
        listed = ", ".join(f"{form.name(node)} ({function_of(node)})" for node in forced)
        yield f"these layers stay in float, because they have no {precision} kernel {profile}: {listed}"
    wide = [name for name, weights in recipe.weights.items() if weights.stored.dtype == dtypes.INT8]
    if wide and request.weights == dtypes.INT4:
        yield f"these layers get int8 weights, because they have no int4 kernel {profile}: {', '.join(wide)}"


def _losses(recipe: Recipe) -> Iterator[str]:
    request = recipe.request
    ways = ["activations='auto'"] * (request.activations is not None)
    ways += ["weights=np.int8"] * (request.weights == dtypes.INT4) + ["percentile=100"] * (request.percentile < 100)
    for name, error in recipe.measurement.outputs.items() if recipe.measurement else ():
        if error > POOR:
            problem = f"the result is poor: the error of {name!r} is {error:.0%} of its spread on the calibration data"
            yield f"{problem}. Try {' or '.join(ways)}; jacl.quantization_report shows each layer's error"
