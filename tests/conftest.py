import os
from pathlib import Path

# Tests run in several processes, so each keeps to one thread. These must be set before NumPy loads.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", ORT_DISABLE_TELEMETRY="1")

import pytest
from hypothesis import settings

import unstained
from unstained.cli import main
from unstained.model.simulation import simulate

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")

DATA = Path(os.environ.get("UNSTAINED_DATA", Path(__file__).parents[2] / "shared" / "data"))


def pytest_collection_modifyitems(items):
    """The browser's tests are the longest. Left until last, they would keep the other processes idle."""
    items.sort(key=lambda item: not item.nodeid.startswith("tests/web/"))


@pytest.fixture(scope="session")
def data():
    """The folder of public test data, which is not part of the project."""
    if not DATA.is_dir():
        pytest.skip(f"no public test data at {DATA}; set UNSTAINED_DATA")
    return DATA


@pytest.fixture(scope="session")
def raman_sheet(tmp_path_factory):
    """A phantom cohort of 20 patients in each of three classes. Do not change its files."""
    return simulate("raman", tmp_path_factory.mktemp("raman-cohort"))


@pytest.fixture(scope="session")
def raman_model(raman_sheet):
    return unstained.train(raman_sheet, modality="raman", folds=3, jobs=1)


@pytest.fixture(scope="session")
def raman_model_file(raman_model, tmp_path_factory):
    path = tmp_path_factory.mktemp("raman-model") / "model.unstained"
    raman_model.save(path)
    return path


@pytest.fixture
def run(capsys):
    """Run a command, and return its exit status, standard output and standard error."""

    def command(*arguments):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return command
