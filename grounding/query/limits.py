"""The numbers that limit a query's hits, as users give them to a job or a search."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PositiveInt

from grounding.io.yaml_files import StrictModel, validate


def _count_or_all(value: Any) -> Any:
    if value != "all" and not (str(value).isdecimal() and int(value) > 0):
        raise ValueError(f'is {value!r}; it must be a whole number from 1, or "all"')
    return value if value == "all" else int(value)


Fraction = Annotated[float, Field(ge=0, le=1)]
TopK = Annotated[int | Literal["all"], BeforeValidator(_count_or_all)]


class _Limits(StrictModel):
    format_version: Literal[1] = 1
    limit: PositiveInt
    top_k: TopK | None
    threshold: Fraction


def read_limits(**given: Any) -> dict[str, Any]:
    """As the searcher takes them."""
    return validate(_Limits, given, "the search").model_dump(exclude={"format_version"})
