import os
import subprocess
import sys

import pytest

SCRIPT = """
import os, psutil
from grounding.pipeline.cluster import connect, ray

with connect(None):
    print(ray.get(ray.remote(lambda: os.environ.get("GIVEN")).remote(), timeout=60))
    commands = [" ".join(child.cmdline()) for child in psutil.Process().children(recursive=True)
                if child.name().startswith(("python", "ray::"))]
    print(any("agent.py" in c or "agent/main.py" in c or "Agent" in c for c in commands))
"""


@pytest.mark.parametrize(
    ("job_config", "printed"),
    [
        (None, ["None", "False"]),
        ('{"runtime_env": {"env_vars": {"GIVEN": "yes"}}}', ["yes", "True"]),
    ],
)
def test_a_private_ray_has_agents_only_if_a_runtime_environment_needs_them(job_config, printed):
    given = {"RAY_JOB_CONFIG_JSON_ENV_VAR": job_config} if job_config else {}
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT], env=os.environ | given, capture_output=True, text=True
    )
    assert done.stdout.split() == printed, done.stderr
