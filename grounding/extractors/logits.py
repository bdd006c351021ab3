"""A detector's graph and its index entries give a logit as (product + shift) * scale."""

from grounding.engines.base import Arrays


def with_gain_and_bias(arrays: Arrays) -> Arrays:
    """The same arrays, under the names and in the form of `Regions`."""
    others = {name: values for name, values in arrays.items() if name not in ("shift", "scale")}
    return others | {"logit_gain": arrays["scale"], "logit_bias": arrays["shift"] * arrays["scale"]}


def with_shift_and_scale(arrays: Arrays) -> Arrays:
    """The reverse of `with_gain_and_bias`."""
    others = {name: values for name, values in arrays.items() if not name.startswith("logit_")}
    gain, bias = arrays["logit_gain"], arrays["logit_bias"]
    return others | {"shift": bias / gain, "scale": gain}
