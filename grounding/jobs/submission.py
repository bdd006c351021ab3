"""Sending a job to a cluster through Ray's Jobs API."""

import json
import logging
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from grounding.choices import TRAINING_FREE
from grounding.errors import InputError
from grounding.io.storage import Location
from grounding.io.tables import read_text
from grounding.jobs.cluster import use_token
from grounding.jobs.planning.assignment import queries_of
from grounding.jobs.spec import WEBHOOK_VARIABLE, JobSpec
from grounding.query.ignored import check_ignored

_ENTRYPOINT = "python -m grounding run --job job.json --address auto"
_TIME_TO_COMMIT = {"RAY_JOB_STOP_WAIT_TIME_S": "60"}  # Ray would kill a stopped job after 3 s


@contextmanager
def jobs_api(address: str) -> Iterator[Any]:
    """A client whose failures become errors for the user."""
    if not address.startswith(("http://", "https://")):
        raise InputError(
            "--address must be the URL of Ray's dashboard, such as http://HOST:8265, not "
            f"{address}."
        )
    use_token()
    for name in ("RAY_ADDRESS", "RAY_API_SERVER_ADDRESS"):  # Ray would prefer these to the argument
        os.environ.pop(name, None)
    from ray.exceptions import AuthenticationError
    from ray.job_submission import JobSubmissionClient

    logging.disable(logging.INFO)
    try:
        yield JobSubmissionClient(address)
    except AuthenticationError as error:
        raise InputError(
            f"{address} refused the token, or was sent none. Set RAY_AUTH_TOKEN to the cluster's."
        ) from error
    except OSError as error:
        raise InputError(f"cannot reach Ray's Jobs API at {address}: {error}") from error
    except RuntimeError as error:
        raise InputError(f"{address} answered: {str(error).strip().splitlines()[-1]}") from error
    finally:
        logging.disable(logging.NOTSET)


def _copied(file: Location, folder: Path) -> str:
    """Its path in the folder. Its suffix stays, which tells the format."""
    try:
        is_folder = file.info().is_folder
        copy = folder / f"corrections{'' if is_folder else Path(file.name).suffix}"
        if not is_folder:
            copy.write_bytes(file.read())
            return copy.name
        copy.mkdir()
        for name in filter(lambda name: not (file / name).info().is_folder, file.names()):
            (copy / name).write_bytes((file / name).read())
        return copy.name
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror or error}.") from error


def submit(spec: JobSpec, address: str) -> str:
    """Queries, corrections and a list of videos travel with it. Other paths are the cluster's."""
    if spec.webhook:
        raise InputError(
            "a webhook's address may hold a secret, and a submitted spec is stored on the cluster. "
            f"Set {WEBHOOK_VARIABLE} on the cluster's head node, and not here."
        )
    queries = queries_of(spec)
    check_ignored(queries, strict=spec.strict)  # the cluster checks its bundle
    values = spec.model_dump(mode="json", exclude_unset=True) | {
        "sentences": [q.record() for q in queries],
        "queries": None,
        "address": None,
    }
    bundle = None if spec.model == TRAINING_FREE else spec.model
    for path in (*spec.sources, spec.output, spec.index, bundle):
        if path and Location.parse(path).is_local and not path.startswith(("/", "file://")):
            raise InputError(
                f'"{path}" is a relative path, which means nothing on the cluster. Give a full '
                "path or a URI."
            )
    with tempfile.TemporaryDirectory() as folder:
        if spec.videos:
            Path(folder, "videos.txt").write_text(read_text(Location.parse(spec.videos)), "utf-8")
            values["videos"] = "videos.txt"
        if spec.corrections:
            values["corrections"] = _copied(Location.parse(spec.corrections), Path(folder))
        # The bytes of a path that is not UTF-8 become escapes that JSON reads back.
        text = json.dumps(values, ensure_ascii=False)
        Path(folder, "job.json").write_text(text, "utf-8", "backslashreplace")
        with jobs_api(address) as client:
            runtime_env = {"working_dir": folder, "env_vars": _TIME_TO_COMMIT}
            metadata = {"output": spec.output}
            return str(
                client.submit_job(
                    entrypoint=_ENTRYPOINT, runtime_env=runtime_env, metadata=metadata
                )
            )
