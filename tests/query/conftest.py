import pytest

from tests.commands import job_command, run


@pytest.fixture(scope="session")
def undisturbed(bundle, archive, tmp_path_factory):
    """In this folder it is made by the real models, since the tests ask what is in the videos."""
    output = tmp_path_factory.mktemp("real") / "out"
    run(*job_command(archive, output, real_models=True), "--index", output.parent / "first-index")
    return output
