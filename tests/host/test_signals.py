import os
import shlex
import signal
import subprocess
import sys
import time

import psutil
import pytest

from hebbit.host.logic import from_expression


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot catch these signals")
@pytest.mark.parametrize("signal_name", ["SIGTERM", "SIGHUP"])
def test_termination_removes_temporary_files_and_descendants(tmp_path, signal_name):
    signal_number, temporary_directory, marker = signal.Signals[signal_name], tmp_path / "tmp", tmp_path / "started"
    temporary_directory.mkdir()
    from_expression("a and b").save(tmp_path / "and.hebbit")
    compiler = shlex.join(["sh", "-c", "sleep 60 & : > started; wait"])
    command = [sys.executable, "-c", "from hebbit.host.cli import main; main()", "export", "and.hebbit"]
    with subprocess.Popen(
        [*command, "--target", "uf2", "-o", "and.uf2", "--cc", compiler],
        cwd=tmp_path,
        env=os.environ | {"TMPDIR": str(temporary_directory)},
        preexec_fn=lambda: signal.signal(signal_number, signal.SIG_DFL),  # the tests may run under nohup
    ) as process:
        while not marker.exists():
            assert process.poll() is None
            time.sleep(0.05)
        descendants = psutil.Process(process.pid).children(recursive=True)
        assert len(descendants) == 2 and any(temporary_directory.iterdir())
        process.send_signal(signal_number)
        assert process.wait(30) == 128 + signal_number
    assert not [child for child in descendants if child.is_running() and child.status() != psutil.STATUS_ZOMBIE]
    assert not any(temporary_directory.iterdir()) and not (tmp_path / "and.uf2").exists()
