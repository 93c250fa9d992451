"""An inspection's report as text. It is made from the JSON form, so the two cannot disagree."""

from collections.abc import Iterator
from typing import Any

from jacl.core.display import Table, as_text, counted, percent, quantization_text
from jacl.models.signature import shape_text

Report = dict[str, Any]

_NUMERIC = {"Layer", "MACs", "At low", "At high", "Headroom"}
_MOST_PLACES = 8
_CALLERS = ("WHILE", "IF", "STABLEHLO_COMPOSITE")  # Their weights are in other subgraphs.


def summary(report: Report) -> str:
    """Return a table of the inputs, layers and outputs, then the totals and whatever is unsupported."""
    rows = list(_rows(report))
    headings = ["Layer", "Operator", "Shape", "Scale, zero point", "Weights", "MACs", "Kernel"]
    headings += [*(["At low", "At high", "Headroom"] if report["samples"] else []), "Tensor"]
    table = Table(headings, [[row.get(heading, "") for heading in headings] for row in rows], _NUMERIC)
    totals = (
        f"{counted(len(report['layers']), 'layer')}, {counted(report['macs'], 'MAC')} a sample, "
        f"{counted(report['constant_bytes'], 'byte')} of constants. "
        f"Profile {report['profile']}, kernels for {report['platform']}."
    )
    return as_text(
        [table, totals, *_interface(report), *_float_sections(report), *_observations(report), *_problems(report)]
    )


def _rows(report: Report) -> Iterator[dict[str, str]]:
    tensors = report["tensors"]
    yield from ({"Operator": "input", **_tensor_cells(tensors[index])} for index in report["inputs"])
    for layer in report["layers"]:
        first, *others = [_tensor_cells(tensors[index]) for index in layer["outputs"]] or [{}]
        yield _layer_cells(layer, tensors) | first
        yield from others
    yield from ({"Operator": "output", **_tensor_cells(tensors[index])} for index in report["outputs"])


def _layer_cells(layer: Report, tensors: list[Report]) -> dict[str, str]:
    cells = {"Layer": str(layer["layer"]), "Operator": layer["operator"]}
    cells["Kernel"] = "UNSUPPORTED" if layer["unsupported"] else ", ".join(layer["kernels"]) or "-"
    if layer["macs"] and layer["operator"] in _CALLERS:
        cells["MACs"] = f"{layer['macs']:,}"
    elif layer["macs"]:
        weights = next(tensors[index] for index in layer["inputs"][1:] if index is not None)
        per_channel = weights["quantization"] and weights["quantization"]["axis"] is not None
        cells |= {"MACs": f"{layer['macs']:,}", "Weights": _shape(weights) + " per channel" * bool(per_channel)}
    if sums := layer["accumulator"]:
        cells["Headroom"] = "OVERFLOW" if sums["headroom"] < 0 else f"{sums['headroom']} of {sums['bits']}"
    return cells


def _tensor_cells(tensor: Report) -> dict[str, str]:
    cells = {"Shape": _shape(tensor), "Tensor": tensor["name"]}
    if quantization := tensor["quantization"]:
        scales = list(map(float, quantization["scales"]))
        cells["Scale, zero point"] = quantization_text(scales, quantization["zero_points"])
    for end, share in (tensor["saturation"] or {}).items():
        cells[f"At {end}"] = "-" if share is None else percent(share)
    return cells


def _shape(tensor: Report) -> str:
    return f"{tensor['dtype']}{tensor['shape']}"


def _interface(report: Report) -> Iterator[str]:
    for signature in report["signatures"]:
        inputs, outputs = (", ".join(signature[side]) for side in ("inputs", "outputs"))
        is_shown = len(report["signatures"]) > 1 and signature["key"] == report["signature"]
        yield f"Signature {signature['key']}{' (shown)' * is_shown}: {inputs} -> {outputs}"
    for tensor in (report["tensors"][index] for index in report["inputs"]):
        if tensor["free_axes"]:
            shape = shape_text(tensor["shape"], tensor["free_axes"])
            yield f"Free axes: {tensor['name']} takes [{shape}], and is shown at {tensor['shape']}."
    labels, *normalization = report["metadata"].items()
    parts = [counted(len(labels[1]), "label")] if labels[1] else []
    parts += [f"{name} {','.join(f'{value:g}' for value in values)}" for name, values in normalization if values]
    if parts:
        yield f"Metadata: {'; '.join(parts)}."


def _float_sections(report: Report) -> list[str]:
    runs: list[list[int]] = []
    for position in report["float_layers"]:
        if runs and runs[-1][1] == position - 1:
            runs[-1][1] = position
        else:
            runs.append([position, position])
    spans = [str(first) if first == last else f"{first} to {last}" for first, last in runs[:_MOST_PLACES]]
    places = ", ".join(spans) + f" and {len(runs) - _MOST_PLACES} more" * (len(runs) > _MOST_PLACES)
    noun = "layer" if len(report["float_layers"]) == 1 else "layers"
    line = f"This quantized model has float sections, for which exactness is not promised: {noun} {places}."
    return [line] if runs else []


def _observations(report: Report) -> list[str]:
    if not report["samples"]:
        return []
    return [
        f"Measured on {counted(report['samples'], 'sample')}.",
        "At low, At high: the share of values at that end of the dtype's range, or '-' if the end is real zero.",
        "Headroom: the bits of the accumulator that no sum used.",
    ]


def _problems(report: Report) -> list[str]:
    lines = ["", "jacl cannot run this model:"] if report["unsupported"] else []
    for entry in report["unsupported"]:
        places = entry["places"]
        more = f" and {len(places) - _MOST_PLACES} more" if len(places) > _MOST_PLACES else ""
        lines.append(f"  {entry['problem']}" + f" ({', '.join(places[:_MOST_PLACES])}{more})" * bool(places))
    return lines
