"""What `--dry-run` says: the counts, and a rough size of the work. It writes nothing."""

from grounding.errors import VideoError
from grounding.io.parallel import parallel_map
from grounding.planning.ignored import describe_ignored
from grounding.planning.plan import Planner
from grounding.planning.spec import JobSpec
from grounding.video.finding import VideoFile
from grounding.video.presets import SAMPLINGS
from grounding.video.reader import VideoReader
from grounding.video.values import SAMPLE_FPS

_PROBED = 32
_PATCHES_A_VIEW = 196
_CORE_SECONDS_A_PATCH = 0.003  # FP32 on an AVX2 core; see docs/performance.md


def describe(spec: JobSpec) -> list[str]:
    planner = Planner(spec)
    plan = planner.plan()
    todo, size_bytes = plan.todo, sum(video.size_bytes for video in plan.todo)
    lines = [
        f"Videos:   {len(todo):,} to do ({size_bytes / 1e6:,.1f} MB), {len(plan.kept):,} done",
        f"Queries:  {len(plan.queries):,}, asked "
        f"{sum(len(plan.assignment.of(v)) for v in todo):,} times",
    ]
    ignored = {q.sentence: w for q, w in zip(plan.queries, planner.ignored, strict=True) if w}
    lines += [f"Ignored:  {describe_ignored(*item)}" for item in ignored.items()]
    sample = todo[:: max(len(todo) // _PROBED, 1)]
    known = [
        (video, s) for video, s in zip(sample, parallel_map(_claimed_s, sample), strict=True) if s
    ]
    if known:
        seconds = (
            size_bytes * sum(s for _, s in known) / sum(video.size_bytes for video, _ in known)
        )
        sampling = SAMPLINGS[spec.preset]
        frames = seconds * SAMPLE_FPS / sampling.stride
        views = seconds / sampling.view_every_s * (1 + sampling.crops)
        patches = frames * sampling.patches + views * _PATCHES_A_VIEW
        lines += [
            f"Footage:  about {_amount(seconds)}, going by {len(known)} files' headers",
            f"Estimate: {frames:,.0f} frames to detect and {views:,.0f} views, about "
            f"{_amount(patches * _CORE_SECONDS_A_PATCH)} on one CPU core",
        ]
    return lines


def _claimed_s(video: VideoFile) -> float | None:
    try:
        with video.location.open() as file, VideoReader(file) as reader:
            return reader.claimed_duration_s
    except (VideoError, OSError):
        return None


def _amount(seconds: float) -> str:
    return f"{seconds / 3600:,.1f} hours" if seconds >= 3600 else f"{seconds / 60:.1f} minutes"
