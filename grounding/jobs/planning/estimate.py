"""A rough size of a job's work, for `--dry-run` and the time left. It writes nothing."""

from collections import Counter
from collections.abc import Sequence

from grounding.bundles.packaged import packaged_manifest
from grounding.bundles.recipe import CPU_FP32
from grounding.choices import Preset
from grounding.errors import VideoError
from grounding.index.store import RegionIndex
from grounding.io.parallel import parallel_map
from grounding.jobs.correcting import corrections_record
from grounding.jobs.planning.changes import describe_gone
from grounding.jobs.planning.checks import hits_to_check
from grounding.jobs.planning.plan import JobPlan, Planner
from grounding.jobs.planning.settings import verifier_record
from grounding.jobs.spec import JobSpec
from grounding.query.ignored import describe_reading
from grounding.query.models import stored_index, stored_manifest
from grounding.query.verifying.questions import is_question
from grounding.results.history import History
from grounding.video.content import sample_hash
from grounding.video.finding import VideoFile
from grounding.video.presets import sampling_of
from grounding.video.reader import VideoReader
from grounding.video.values import SAMPLE_FPS, Sampling

_PROBED = 32
_PATCHES_A_VIEW = 196
# Seconds of one core, from the times in docs/performance.md.
_A_PATCH_S = 0.0008  # in INT8, with AMX
_LINKING_S, _A_SENTENCE_S = 0.005, 0.0015  # for each second of video
_A_ROW_BYTES = 1000  # with the boxes of some ten seconds
_INDEX_BYTES_AN_HOUR = {Preset.FAST: 50e6, Preset.BALANCED: 90e6, Preset.ACCURATE: 130e6}


def looking_cost(sampling: Sampling) -> float:
    """Core seconds for a second of video."""
    frames, views = _rates(sampling)
    return (frames * sampling.patches + views * _PATCHES_A_VIEW) * _A_PATCH_S


def asking_cost(sentences: int) -> float:
    """Likewise, once it has been looked at."""
    return _LINKING_S + sentences * _A_SENTENCE_S


def indexed_share(videos: Sequence[VideoFile], index: RegionIndex) -> float:
    """Of their bytes, going by a sample."""

    def indexed_bytes(video: VideoFile) -> int:
        try:
            with video.location.open() as file:
                return video.size_bytes * index.seems_to_have(sample_hash(file))
        except OSError:
            return 0

    sample = _sample(videos)
    return sum(parallel_map(indexed_bytes, sample)) / max(sum(v.size_bytes for v in sample), 1)


def describe(spec: JobSpec) -> list[str]:
    planner = Planner(spec)
    spec, manifest = planner.spec, stored_manifest(spec.model)
    # What the real run would refuse is refused here too.
    stride = manifest.model.stride if manifest else None
    manifest = manifest or packaged_manifest(CPU_FP32.precision)
    sampling = sampling_of(spec.preset, manifest.max_patches, stride)
    planner.check_model(manifest)
    planner.check_corrections(corrections_record(planner))
    plan = planner.plan()
    todo, size_bytes = plan.todo, sum(video.size_bytes for video in plan.todo)
    lines = [
        f"Videos:   {len(todo):,} to do ({size_bytes / 1e6:,.1f} MB), {len(plan.kept):,} done",
    ]
    if plan.queries:
        times = sum(map(plan.assignment.count, todo))
        lines.append(f"Queries:  {len(plan.queries):,}, asked {times:,} times")
    if plan.moved:
        lines.append(f"Moved:    {plan.moved:,} videos, which keep their answers")
    if plan.gone:
        lines.append(f"Gone:     {describe_gone(plan.gone, prune=spec.prune)}")
    notes = {describe_reading(query): query.reading.ignored for query in plan.queries}
    lines += [
        f"{'Ignored:' if words else 'Note:':10}{note}" for note, words in notes.items() if note
    ]
    lines += [f"Update:   {difference}" for difference in planner.differences]
    if spec.verifying:
        calls = _verifier_calls(planner, plan, spec.verifying.limit)
        lines.append(f"Verifier: at most {calls:,} calls of {spec.verifying.place}")
    if stored := [plan.stored[video.id] for video in todo if video.id in plan.stored]:
        footage = _amount(sum(video.facts.duration_s for video in stored))
        lines.append(f"Stored:   {len(stored):,} videos ({footage}) come from the index alone")
    todo = [video for video in todo if video.id not in plan.stored]
    sample, size_bytes = _sample(todo), sum(video.size_bytes for video in todo)
    known = [(v, s) for v, s in zip(sample, parallel_map(_claimed_s, sample), strict=True) if s]
    if not known:
        return lines
    seconds_a_byte = sum(s for _, s in known) / sum(video.size_bytes for video, _ in known)
    seconds = size_bytes * seconds_a_byte
    lines.append(f"Footage:  about {_amount(seconds)}, going by {len(known)} files' headers")
    if spec.index:
        share = indexed_share(todo, stored_index(spec.model, spec.index, spec.preset))
        lines.append(f"Indexed:  about {share:.0%} of it, going by {len(sample)} files")
        seconds *= 1 - share
    frames, views = (seconds * rate for rate in _rates(sampling))
    looking_s = seconds * looking_cost(sampling)
    asking_s = seconds_a_byte * sum(
        v.size_bytes * asking_cost(plan.assignment.count(v)) for v in todo
    )
    disk = {"the output": sum(map(plan.assignment.count, todo)) * _A_ROW_BYTES}
    if spec.index:
        disk["the index"] = round(seconds / 3600 * _INDEX_BYTES_AN_HOUR[spec.preset])
    return [
        *lines,
        "Disk:     about "
        + " and ".join(f"{n / 1e6:,.1f} MB for {name}" for name, n in disk.items()),
        f"Estimate: up to {frames:,.0f} frames to detect and {views:,.0f} views, about "
        f"{_amount(looking_s)} on one CPU core"
        + f", and {_amount(asking_s)} for the sentences"
        * bool(plan.queries),
    ]


def _verifier_calls(planner: Planner, plan: JobPlan, limit: int) -> int:
    """Which hits the videos to do will give is not known, and some answers may be stored."""
    spec, job = planner.spec, planner.folder.job() or {}
    readings, history = {q.sentence: q.reading for q in plan.queries}, History.of(job)
    history.verified_until = (
        history.verified_until if job.get("verifier") == verifier_record(spec) else None
    )
    waiting = hits_to_check(
        planner.folder, history, readings, limit=limit, threshold=spec.threshold
    )
    hits = Counter(hit["sentence"] for hit in waiting)
    asked = Counter(plan.queries[n].sentence for v in plan.todo for n in plan.assignment.of(v))
    for sentence, videos in asked.items():
        hits[sentence] += limit if spec.top_k == "all" else min(videos * spec.top_k, limit)
    return sum(count * (1 + is_question(readings[sentence])) for sentence, count in hits.items())


def _rates(sampling: Sampling) -> tuple[float, float]:
    """The detected frames and the views in a second of video in which everything moves."""
    return SAMPLE_FPS / sampling.stride, (1 + sampling.crops) / sampling.view_every_s


def _sample(videos: Sequence[VideoFile]) -> Sequence[VideoFile]:
    return videos[:: max(len(videos) // _PROBED, 1)]


def _claimed_s(video: VideoFile) -> float | None:
    try:
        with video.location.open() as file, VideoReader(file) as reader:
            return reader.claimed_duration_s
    except (VideoError, OSError):
        return None


def _amount(seconds: float) -> str:
    return f"{seconds / 3600:,.1f} hours" if seconds >= 3600 else f"{seconds / 60:.1f} minutes"
