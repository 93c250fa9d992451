import signal
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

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
