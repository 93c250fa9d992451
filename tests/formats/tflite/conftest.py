import pytest

from tools.runtime_process import RuntimeProcess


@pytest.fixture(scope="module")
def runtimes():
    """Each runtime in a process of its own, by its profile."""
    processes = {profile: RuntimeProcess(profile) for profile in ("litert", "tflite-micro", "xnnpack")}
    yield processes
    for process in processes.values():
        process.close()
