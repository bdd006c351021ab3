"""The commands, examples and config files that the project shows to users."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from grounding.cli.main import app
from grounding.jobs.spec import JobSpec, make_spec
from grounding.labels.reading import BadRecords, read_labels
from grounding.training.config import read_config
from tests.commands import run

ROOT = Path(__file__).parents[1]
FIRST = ["README.md", "docs/jobs.md", "docs/output.md"]  # later pages use what these leave
PAGES = [ROOT / name for name in FIRST] + sorted(
    set(ROOT.glob("docs/*.md")) - {ROOT / name for name in FIRST}
)


def blocks(language):
    return [
        block
        for page in PAGES
        for block in re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)
    ]


def parse_command(arguments):
    """Raises unless the real command line accepts these arguments. Nothing is run."""
    command = typer.main.get_command(app)
    while hasattr(command, "commands"):
        command, arguments = command.commands[arguments[0]], arguments[1:]
    return command.make_context("grounding", list(arguments)).params


@pytest.mark.slow
def test_the_shell_and_python_examples_run(bundle, bikes, tmp_path):
    (tmp_path / "videos").mkdir()
    shutil.copy(bikes, tmp_path / "videos")
    lines = [
        line.removeprefix(".venv/bin/") for block in blocks("sh") for line in block.splitlines()
    ]
    commands = [shlex.split(line, comments=True) for line in lines if line.startswith("grounding")]
    assert len(commands) > 10
    for _, *arguments in commands:
        run(*arguments, cwd=tmp_path)
    run("run", "--job", ROOT / "jobs/laptop.yaml", cwd=tmp_path)
    for block in blocks("python"):
        subprocess.run([sys.executable, "-c", block], cwd=tmp_path, check=True)


def test_commands_that_need_a_cluster_or_a_data_set_parse():
    lines = [
        line[2:]
        for block in blocks("console")
        for line in block.splitlines()
        if line.startswith("$ grounding")
    ]
    lines += re.findall(
        r"^RUN (grounding .*?) &&", (ROOT / "infra/Dockerfile").read_text(), re.MULTILINE
    )
    assert len(lines) > 12
    for line in lines:
        parse_command(shlex.split(line, comments=True)[1:])


def test_the_example_specs_configs_and_labels_are_valid(tmp_path):
    assert all(make_spec(str(file)).sentences for file in ROOT.glob("jobs/*.yaml"))
    assert read_config(str(ROOT / "configs/fine-tune.yaml")).start_from == "default"
    paper = read_config(str(ROOT / "configs/paper.yaml"))
    assert list(paper.schedule.loss.model_dump().values()) == [1, 0.001, 1, 0, 0]
    (tmp_path / "a.jsonl").write_text("".join(blocks("json")))
    assert [label.span_s for label in read_labels(str(tmp_path / "a.jsonl"), BadRecords())] == [
        (2, 6.5),
        None,
    ]


def test_every_spec_key_is_documented_and_every_link_leads_somewhere():
    manual = (ROOT / "docs/jobs.md").read_text()
    assert [key for key in JobSpec.model_fields if f"`{key}`" not in manual] == []
    for page in PAGES:
        for target in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text()):
            assert (page.parent / target).exists(), (page.name, target)
