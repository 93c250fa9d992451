"""The stages that take a float model to a finished recipe, in order."""

from collections.abc import Callable, Iterable

from jacl.core.errors import require
from jacl.models.model import Model
from jacl.quantizing.calibration import Batch, Calibration
from jacl.quantizing.recipe import Recipe
from jacl.quantizing.request import Request
from jacl.quantizing.rules import Precision
from jacl.quantizing.stages.biases import correct_biases
from jacl.quantizing.stages.check import check
from jacl.quantizing.stages.equalize import equalize
from jacl.quantizing.stages.headroom import make_room_for_training
from jacl.quantizing.stages.masks import find_masks
from jacl.quantizing.stages.measures import choose_error_measures
from jacl.quantizing.stages.observe import observe
from jacl.quantizing.stages.precisions import choose_precisions
from jacl.quantizing.stages.ranges import choose_ranges
from jacl.quantizing.stages.scales import share_scales
from jacl.quantizing.stages.sensitivity import measure_sensitivity
from jacl.quantizing.stages.smoothing import smooth_outliers
from jacl.quantizing.stages.weights import round_weights

STAGES: tuple[Callable[[Recipe], Recipe], ...] = (
    observe,
    find_masks,
    choose_error_measures,
    measure_sensitivity,
    equalize,
    choose_ranges,
    make_room_for_training,
    smooth_outliers,
    choose_precisions,
    share_scales,
    round_weights,
    correct_biases,
    check,
)


def first_recipe(model: Model, batches: Iterable[Batch] | None, request: Request) -> Recipe:
    """Return the recipe in which nothing is decided yet."""
    rule = "calibration needs typical inputs: only activations='dynamic' does without"
    require(batches is not None or request.activations is Precision.DYNAMIC, "batches", None, rule)
    calibration = Calibration(model, batches, request)
    return Recipe(request, calibration.form, calibration)


def run_stages(recipe: Recipe) -> Recipe:
    for stage in STAGES:
        recipe = stage(recipe)
    return recipe
