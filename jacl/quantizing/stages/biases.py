"""Takes from each bias the mean error that rounding the weights causes, which is known as bias correction."""

import dataclasses

import numpy as np

from jacl.core import dtypes
from jacl.graph.rewrites.editor import options
from jacl.ops.linear.conv_transpose import conv_transpose2d
from jacl.quantizing.layer_weights import input_moments, weighted_sums
from jacl.quantizing.recipe import Recipe
from jacl.quantizing.stages.weights import smoothing_of


def correct_biases(recipe: Recipe) -> Recipe:
    """Change `biases`, if there are data. The edges of an image are disregarded.

    A dynamic-range layer with int8 weights has too little such error to gain, as the mean includes rows that may not
    matter, such as padding.
    """
    biases = dict(recipe.biases)
    for layer in recipe.form.layers if recipe.statistics else ():
        if recipe.precision(layer).is_static or recipe.weights[recipe.form.name(layer)].stored.dtype == dtypes.INT4:
            name, (means, _) = recipe.form.name(layer), input_moments(recipe, layer, smoothing_of(recipe, layer))
            phases = (
                np.prod(options(layer).stride) if layer.operator is conv_transpose2d else 1
            )  # Each meets some taps.
            biases[name] = biases[name] - weighted_sums(layer, recipe.weights[name].errors(), means / phases)
    return dataclasses.replace(recipe, biases=biases)
