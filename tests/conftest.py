"""Fixtures import what they need themselves, so that the `gpu` tests run with PyTorch alone."""

import contextlib
import os
import pickle
import shutil
import signal
import subprocess
import sys

import pytest

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
# Two tests run at once, so neither may starve the other's actors or spin on the other's core.
os.environ["RAY_worker_niceness"] = "0"  # noqa: SIM112
os.environ["OMP_NUM_THREADS"] = "1"
# A background run ignores Ctrl-C, and the jobs that it starts would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

with contextlib.suppress(ImportError):
    from hypothesis import settings

    settings.register_profile(
        "seeded", derandomize=True, deadline=None, max_examples=40, database=None
    )
    settings.load_profile("seeded")


@pytest.fixture(scope="session")
def made_once(tmp_path_factory):
    """A folder that the workers share, so no test may change it. The first to ask fills it."""
    from filelock import FileLock

    root = tmp_path_factory.getbasetemp()
    root = root.parent if "PYTEST_XDIST_WORKER" in os.environ else root

    def folder_of(name, fill):
        folder, done = root / name, root / f"{name}.done"
        with FileLock(root / f"{name}.lock"):
            if not done.exists():
                folder.mkdir(exist_ok=True)
                fill(folder)
                done.touch()
        return folder

    return folder_of


@pytest.fixture(scope="session")
def bundle():
    from grounding.bundles.default import cached_bundle
    from grounding.bundles.recipe import CPU_FP32
    from grounding.cli.displays import step_display

    return cached_bundle(CPU_FP32, step_display)


@pytest.fixture(scope="session")
def int8_bundle():
    """A job's default."""
    from grounding.bundles.default import cached_bundle
    from grounding.bundles.recipe import CPU_INT8
    from grounding.cli.displays import step_display

    return cached_bundle(CPU_INT8, step_display)


@pytest.fixture(scope="session")
def models(int8_bundle):
    from grounding.bundles.loading import load_models
    from grounding.choices import EngineName

    return load_models(int8_bundle, EngineName.ONNX_CPU)


@pytest.fixture(scope="session")
def fp32_models(bundle):
    from grounding.bundles.loading import load_models
    from grounding.choices import EngineName

    return load_models(bundle, EngineName.ONNX_CPU)


@pytest.fixture(scope="session")
def bikes():
    from grounding.video.samples import sample_clip

    return sample_clip("bikes.mp4")


@pytest.fixture(scope="session")
def bikes_regions(made_once, models, bikes):
    from grounding.extractors.extraction import extract_in_process
    from grounding.regions import Regions
    from grounding.video.values import Sampling
    from tests.footage import sample

    def fill(folder):
        chunks, engines = sample(bikes, 240, 2)[0], (models.detector, models.viewer)
        regions = Regions.join(list(extract_in_process(chunks, Sampling(240, 2), *engines)))
        (folder / "regions").write_bytes(pickle.dumps(regions))

    return pickle.loads((made_once("bikes", fill) / "regions").read_bytes())


@pytest.fixture(scope="session")
def archive(made_once):
    """Twelve short videos, each a different second of real footage."""
    from tests.footage import real_frames, write_video

    def fill(folder):
        for number in range(12):
            frames = real_frames()[18 * number :][:30]
            write_video(folder / f"cam{number % 2}" / f"{number:02}.mp4", frames)

    return made_once("archive", fill)


@pytest.fixture(scope="session")
def undisturbed(made_once, archive):
    """The output of a job that nothing interfered with. It also fills `index` beside it."""
    from tests.commands import SENTENCES, answers, job_command, run

    def fill(folder):
        run(*job_command(archive, folder / "out"), "--index", folder / "index")

    output = made_once("undisturbed", fill) / "out"
    scores = {row["score"] for row in answers(output) if row["sentence"] == SENTENCES[0]}
    assert len(scores) == 12, "a comparison with this job must notice a mix-up of videos"
    return output


@pytest.fixture
def filled_index(undisturbed, tmp_path_factory):
    """A copy of that job's index, for a test to change."""
    return shutil.copytree(undisturbed.parent / "index", tmp_path_factory.mktemp("copy") / "index")


@pytest.fixture(scope="session")
def s3():
    """An S3 server with the bucket `bucket`, and an environment that points at it."""
    import urllib.request

    from tests.commands import free_port, wait_until

    port = free_port()
    command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)]
    with (
        subprocess.Popen(command, stderr=subprocess.DEVNULL) as server,
        pytest.MonkeyPatch.context() as patch,
    ):
        endpoint = f"http://127.0.0.1:{port}"
        patch.setenv("AWS_ENDPOINT_URL", endpoint)
        patch.setenv("AWS_REGION", "us-east-1")
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
            patch.setenv(name, "testing")
        try:
            wait_until(
                lambda: urllib.request.urlopen(
                    urllib.request.Request(f"{endpoint}/bucket", method="PUT")
                )
            )
            yield "s3://bucket"
        finally:
            server.kill()


@pytest.fixture(scope="session")
def long_video(tmp_path_factory):
    """Four segments of 12.8 s at the fast preset, and the rows of one reader."""
    from tests.commands import answers_without_ray
    from tests.footage import real_frames, write_video

    frames = [real_frames()[n // 5] for n in range(1250)]
    path = write_video(tmp_path_factory.mktemp("long") / "long.mp4", frames, options={"g": "70"})
    return path, answers_without_ray(path)
