"""Installs the project as users do, each way in a new environment, and uses it from elsewhere.

    python -m tests.installs [wheel] [git] [oldest]

`wheel` follows docs/install.md's install with no network, at the tested versions. `git` installs
the last commit with the newest versions allowed, and `oldest` holds each dependency to its lower
bound. None has PyTorch. The commands run with no network, and only `export` has the hub's files.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
import tomllib
import urllib.request
import venv
from pathlib import Path

from packaging.requirements import Requirement

from grounding.video.samples import sample_clip
from tests.isolated import fetch_models, isolated

ROOT = Path(__file__).parents[1]
WAYS = ("wheel", "git", "oldest")
MOST_BYTES = 1.4 * 2**30  # what `du -h` shows as 1.4G
GROUNDING = "env/bin/grounding"


def lower_bounds():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for requirement in map(Requirement, project["dependencies"]):
        (least,) = (s.version for s in requirement.specifier if s.operator in (">=", "=="))
        yield f"{requirement.name}=={least}"


def install(way, folder):
    venv.create(folder / "env", with_pip=True)
    pip = [folder / "env/bin/pip", "-qq"]
    if way == "wheel":
        wheels = folder / "wheels"
        command = [*pip, "wheel", "-c", ROOT / "constraints.txt", "-w", wheels, ROOT]
        subprocess.run(command, check=True)
        command = isolated([*pip, "install", "--no-index", "--find-links", wheels, "grounding"])
    elif way == "git":
        command = [*pip, "install", f"git+{ROOT.as_uri()}"]
    else:
        (folder / "oldest.txt").write_text("\n".join(lower_bounds()))
        command = [*pip, "install", ROOT, "-c", folder / "oldest.txt"]
    subprocess.run(command, check=True)
    size = 1024 * int(subprocess.check_output(["du", "-sk", folder / "env"]).split()[0])
    print(f"The {way} install takes {size / 2**30:.3f} GiB.", flush=True)
    assert size <= MOST_BYTES
    assert not list(folder.glob("env/lib/*/site-packages/torch"))


def grounding(*arguments):
    started = time.monotonic()
    printed = subprocess.check_output([GROUNDING, *arguments], text=True)
    print(f"grounding {arguments[0]}: {time.monotonic() - started:.0f} s", flush=True)
    return printed


def found(output):
    lines = grounding("results", output, "--format", "jsonl").splitlines()
    return {json.loads(line)["sentence"] for line in lines}


def use(folder):
    """Every command that the plain install promises."""
    os.chdir(folder)
    os.environ["GROUNDING_CACHE"] = os.path.abspath("cache")
    assert "Bundle (int8-dynamic)" in grounding("export")
    os.environ["HF_HUB_CACHE"] = os.path.abspath("no-hub")

    grounding("demo")
    assert found("out/demo") == {"a man in a suit", "who is riding the bicycle?"}
    clip = sample_clip("carphone_pristine.mp4")
    fast = [clip, "--index", "index", "--preset", "fast"]
    grounding("index", *fast)
    assert clip.name in grounding("search", "--index", "index", "-q", "a man", "--format", "jsonl")
    grounding("run", *fast, "-q", "a man", "-q", "a horse", "-o", "mine")
    assert found("mine") == {"a man"}
    grounding("report", "mine")
    assert "a man" in Path("mine/report.html").read_text()
    grounding("render", "mine")
    assert list(Path("mine/clips").rglob("*.mp4"))
    serve()
    assert "GB used" in " ".join(grounding("doctor").split())

    Path("recipe.yaml").write_text("regions: 12")
    for arguments in (
        ["train"],
        ["evaluate", "--checkpoint", "default"],
        ["export", "--recipe", "recipe.yaml"],
        ["run", clip, "-q", "a man", "-o", "other", "--engine", "torch"],
    ):
        refused = subprocess.run([GROUNDING, *arguments], capture_output=True, text=True)
        assert (refused.returncode, ".[train]" in refused.stderr) == (2, True), refused


def serve():
    command = [GROUNDING, "serve", "--index", "index", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = next(m[0] for line in server.stdout if (m := re.search(r"http://\S+", line)))
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            direct.add_handler(urllib.request.HTTPCookieProcessor())  # the token becomes a cookie
            assert b"<script" in direct.open(address, timeout=60).read()
        finally:
            server.terminate()


def main():
    ways = sys.argv[1:] or WAYS
    if unknown := set(ways) - set(WAYS):
        sys.exit(f"there is no way {min(unknown)}; choose among {', '.join(WAYS)}")
    fetch_models()
    os.environ.pop("PYTHONPATH", None)
    for way in ways:
        started = time.monotonic()
        with tempfile.TemporaryDirectory() as folder:
            install(way, Path(folder))
            script = f"from tests.installs import use; use({folder!r})"
            subprocess.run(isolated([sys.executable, "-c", script]), cwd=ROOT, check=True)
        print(f"The {way} install works ({time.monotonic() - started:.0f} s).", flush=True)


if __name__ == "__main__":
    main()
