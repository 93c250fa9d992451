import signal
import subprocess
import sys
<<<<<<< Updated upstream
=======
import tomllib
>>>>>>> Stashed changes
from pathlib import Path

import pytest

<<<<<<< Updated upstream
import jacl

# This stands in for NumPy, so that Ctrl-C comes in the middle of jacl's imports.
INTERRUPT = "import signal; signal.raise_signal(signal.SIGINT)"


@pytest.mark.parametrize(
    ("command", "is_quiet"),
    [(["-m", "jacl", "run"], True), (["-mjacl"], True), (["jacl", "run"], True), (["program.py", "jacl"], False)],
)
def test_ctrl_c_during_start_up_is_quiet_in_the_command_alone(tmp_path, monkeypatch, command, is_quiet):
    (tmp_path / "numpy.py").write_text(INTERRUPT)
    for script in ("jacl", "program.py"):
        (tmp_path / script).write_text("from jacl.cli import main")
    monkeypatch.setenv("PYTHONPATH", str(Path(jacl.__file__).parents[1]))
    # A background job inherits an ignored SIGINT. A child gets the default only for a signal that has a handler here.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        process = subprocess.run([sys.executable, *command], cwd=tmp_path, capture_output=True, text=True)
    finally:
        signal.signal(signal.SIGINT, before)
    assert (process.returncode, process.stderr) == (130, "") if is_quiet else "KeyboardInterrupt" in process.stderr
=======
ROOT = Path(__file__).parents[1]
MODULE, FUNCTION = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"]["jacl"].split(":")
COMMAND = f"from {MODULE} import {FUNCTION}; raise SystemExit({FUNCTION}())"


@pytest.fixture
def interrupted(tmp_path, monkeypatch):
    """Run a program in which Ctrl-C comes in the middle of jacl's imports, from a stand-in for NumPy."""
    (tmp_path / "numpy.py").write_text("import signal; signal.raise_signal(signal.SIGINT); raise SystemExit(7)")
    monkeypatch.setenv("PYTHONPATH", str(ROOT))

    def interrupted(program, handler="signal.default_int_handler"):
        command = [sys.executable, "-c", f"import signal; signal.signal(signal.SIGINT, {handler}); {program}"]
        process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        return process.returncode, process.stderr

    return interrupted


def test_ctrl_c_is_quiet_while_the_command_starts(interrupted):
    assert interrupted(COMMAND) == (128 + signal.SIGINT, "")


def test_a_background_job_still_ignores_ctrl_c(interrupted):
    assert interrupted(COMMAND, "signal.SIG_IGN") == (7, "")


def test_importing_jacl_leaves_ctrl_c_alone(interrupted):
    assert "KeyboardInterrupt" in interrupted("import jacl.cli")[1]
>>>>>>> Stashed changes
