"""The public interface of the code that is imported, as plain data.

It reads only what users can see, so that it runs on any release. `python interface.py OUT`
prints it, where OUT is a finished job's output.
"""

import dataclasses
import inspect
import json
import re
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq
import typer
from prometheus_client.parser import text_string_to_metric_families

import grounding
from grounding.cli.main import app


def parameters(name, function):
    for place, item in enumerate(inspect.signature(function).parameters.values()):
        where = place if item.kind is item.POSITIONAL_OR_KEYWORD else item.kind.description
        default = "" if item.default is item.empty else f" = {item.default!r}"
        yield f"{name}({where}: {item.name}{default})"


def python_names():
    for name in grounding.__all__:
        value = getattr(grounding, name)
        yield name
        if inspect.isfunction(value):
            yield from parameters(name, value)
        elif dataclasses.is_dataclass(value):
            yield from (f"{name}.{member}" for member in dir(value) if not member.startswith("_"))
            yield from (f"{name}({n}: {f.name})" for n, f in enumerate(dataclasses.fields(value)))
        elif inspect.isclass(value) and issubclass(value, Exception):
            yield from (f"{name} is a {base.__name__}" for base in value.__mro__[1:-1])
            yield f"{name}.exit_status = {value.exit_status}"
        elif inspect.isclass(value):
            yield from parameters(name, value)
            for member, method in inspect.getmembers(value, inspect.isfunction):
                if not member.startswith("_"):
                    yield from parameters(f"{name}.{member}", method)


def flags(command=None, path="grounding"):
    command = command or typer.main.get_command(app)
    yield path
    arguments = [item for item in command.params if item.param_type_name == "argument"]
    yield from (f"{path} argument {place}" for place in range(len(arguments)))
    for option in (item for item in command.params if item not in arguments):
        shown = option.get_help_record(typer.Context(command))[0]
        choices = re.findall(r"(?<=[\[<|])[a-z-]+(?=[\]>|])", shown) if "|" in shown else ()
        for flag in option.opts:
            yield f"{path} {flag}{'' if option.is_flag else ' VALUE'}"
            yield from (f"{path} {flag} {choice}" for choice in choices)
    for name, inner in getattr(command, "commands", {}).items():
        yield from flags(inner, f"{path} {name}")


def columns(output):
    for kind in ("tubes", "videos"):
        yield from (f"{kind}.{f.name}: {f.type}" for f in pq.read_table(output / kind).schema)


def metrics(output):
    for family in text_string_to_metric_families((output / "metrics.prom").read_text()):
        yield f"{family.name} {family.type}"
        for sample in family.samples:
            for label, value in sample.labels.items():
                varies = label in ("node", "le", "engine", "gpu")
                yield f"{family.name} {label}{'' if varies else '=' + value}"


def json_keys(output):
    record = json.loads((output / "job.json").read_text())
    yield from (f"job.json {key}" for key in record)
    yield from (f"job.json spec.{key}" for key in record["spec"])
    yield from (f"job.json spec.pools.{key}" for key in record["spec"]["pools"])
    yield from (f"job.json queries.{key}" for key in record["queries"][0])
    command = [sys.executable, "-m", "grounding", "status", output, "--json"]
    yield from (f"status --json {key}" for key in json.loads(subprocess.check_output(command)))


def interface(output):
    parts = {
        "python": python_names(),
        "commands": flags(),
        "columns": columns(output),
        "metrics": metrics(output),
        "json": json_keys(output),
    }
    return {name: sorted(set(items)) for name, items in parts.items()}


if __name__ == "__main__":
    print(json.dumps(interface(Path(sys.argv[1])), indent=1))
