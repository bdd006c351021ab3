import pytest

from tests.commands import job_command, run


@pytest.fixture(scope="session")
def undisturbed(made_once, bundle, archive):
    """In this folder it is made by the real models, since the tests ask what is in the videos."""

    def fill(folder):
        command = job_command(archive, folder / "out", real_models=True)
        run(*command, "--index", folder / "first-index")

    return made_once("real", fill) / "out"
