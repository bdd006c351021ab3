"""Reading the YAML files that users write: job specs, export recipes and training configs."""

import difflib
from collections.abc import Iterator
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from grounding.errors import InputError
from grounding.io.storage import Location
from grounding.io.tables import read_text

Model = TypeVar("Model", bound=BaseModel)


class StrictModel(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)


class _Loader(yaml.SafeLoader):
    """PyYAML lets a repeated key replace the first without a word."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys = [key.value for key, _ in node.value]
        for place, (key, _) in enumerate(node.value):
            if key.value in keys[:place]:
                raise yaml.MarkedYAMLError(
                    problem=f'"{key.value}" is given twice', problem_mark=key.start_mark
                )
        return super().construct_mapping(node, deep)


def read_yaml(path: str) -> dict[str, Any]:
    try:
        values = yaml.load(read_text(Location.parse(path)), _Loader)
    except yaml.YAMLError as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", error)
        line = f" line {mark.line + 1}" if mark else ""
        raise InputError(f"{path}{line} is not valid YAML: {problem}.") from error
    if not isinstance(values, dict):
        raise InputError(f'{path} must hold lines of "key: value".')
    return values


def validate(kind: type[Model], values: dict[str, Any], where: str) -> Model:
    version, newest = values.get("format_version"), kind.model_fields["format_version"].default
    if isinstance(version, int) and version > newest:
        raise InputError(
            f"{where} has format {version}, and this release reads up to {newest}. Upgrade "
            "grounding."
        )
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        raise InputError(f"{where}: {' '.join(dict.fromkeys(_problems(kind, error)))}") from error


def _problems(kind: type[BaseModel], error: ValidationError) -> Iterator[str]:
    schema = kind.model_json_schema()
    keys = {
        key
        for part in (schema, *schema.get("$defs", {}).values())
        for key in part.get("properties", ())
    }
    for problem in error.errors():
        path = [str(part) for part in problem["loc"]]
        if problem["type"] == "extra_forbidden":
            close = difflib.get_close_matches(path[-1], keys - {path[-1]}, 1)
            yield f'"{".".join(path)}" is not a known key.' + (
                f' Did you mean "{close[0]}"?' if close else ""
            )
            continue
        name = ".".join(part for part in path if part in keys)
        message = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "missing":
            yield f'"{name}" is missing.'
        elif problem["type"] == "value_error":
            yield f"{name}{' ' if name else ''}{message}."
        else:
            yield f'"{name}" is {problem["input"]!r}: {message[0].lower()}{message[1:]}.'
