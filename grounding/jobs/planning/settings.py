"""How a job differs from the one that wrote its output, in what decides the rows."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from grounding.bundles.manifest import Manifest
from grounding.choices import TRAINING_FREE
from grounding.jobs.spec import JobSpec
from grounding.query.models import model_hash_of, without_scorers
from grounding.query.queries import Query

Record = dict[str, Any]  # job.json, or a part of it
_FIXED = ("preset", "top_k", "threshold", "keep")


def setting_differences(job: Record, spec: JobSpec, queries: Sequence[Query]) -> Iterator[str]:
    settings = spec.model_dump(mode="json")
    # An index takes any preset, and its catalogue says what has been done with which.
    for key in () if spec.index_only else _FIXED:
        if job["spec"][key] != settings[key]:
            yield f"{key} was {job['spec'][key]} and is now {settings[key]}"
    if (
        (was := job.get("verifier"))
        and (now := verifier_record(spec))
        and was["name"] != now["name"]
    ):
        yield f"the verifier was {was['name']} and is now {now['name']}"
    asked = ({k: v for k, v in record.items() if k != "ignored"} for record in job["queries"])
    before = {json.dumps(record, sort_keys=True): record for record in asked}
    after = {json.dumps(query.record(), sort_keys=True): query.record() for query in queries}
    changes = [
        f'{len(keys)} {verb}, such as "{records[keys[0]]["sentence"]}" '
        f"(id {records[keys[0]]['id']})"
        for verb, records, others in (("added", after, before), ("removed", before, after))
        if (keys := [key for key in records if key not in others])
    ]
    if changes:
        yield f"the queries differ: {'; '.join(changes)}"


def verifier_record(spec: JobSpec) -> Record | None:
    if (settings := spec.verifying) is None:
        return None
    return {"name": settings.model or settings.place, "limit": settings.limit}


def model_difference(job: Record, spec: JobSpec, manifest: Manifest) -> str | None:
    """Without `update`, the same model as an earlier release made it is no difference."""
    name = spec.model
    model_hash = model_hash_of(manifest, training_free=name == TRAINING_FREE)
    if job["model_hash"] == model_hash or spec.index_only:
        return None
    is_default = job["spec"]["model"] == name and name in (None, TRAINING_FREE)
    bundle_hash = without_scorers(job["model_hash"])
    is_same = is_default or bundle_hash in (without_scorers(model_hash), manifest.completed_from)
    if is_same and not spec.update:
        return None
    return (
        f"the model was {job['spec']['model'] or 'the default'} ({job['model_hash'][:24]}) "
        f"and is now {name or 'the default'} ({model_hash[:24]})"
    )


def corrections_difference(job: Record, record: Record | None) -> str | None:
    """`record` is what job.json would say of the verdicts that bear on this job."""
    if (before := job.get("corrections")) == record:
        return None
    was, now = (
        f"{sum(s['right'] + s['wrong'] for s in used['sentences']):,} verdicts ({used['hash'][:8]})"
        if used
        else "none"
        for used in (before, record)
    )
    return f"the corrections were {was} and are now {now}"
