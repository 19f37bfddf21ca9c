"""The frame parser under ASan and UBSan. HEBBIT_FUZZ_INPUTS=1000000 makes it a long run."""

import os
import subprocess
from pathlib import Path

from hebbit.host.build.sources import INCLUDES, SERVER
from support.tools import require_executable

INPUTS = int(os.environ.get("HEBBIT_FUZZ_INPUTS", 30_000))


def test_server_with_fuzzed_requests_follows_protocol(tmp_path):
    flags = ["-O1", "-g", "-Wall", "-Wextra", "-Werror", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    sources = [Path(__file__).with_name("fuzz_server.c"), *SERVER.glob("*.c")]
    subprocess.run([require_executable("gcc"), *flags, *INCLUDES, *sources, "-o", tmp_path / "fuzz"], check=True)
    environment = os.environ | {"ASAN_OPTIONS": "detect_leaks=0"}  # the server has no heap, and containers forbid it
    run = subprocess.run([tmp_path / "fuzz", str(INPUTS), "1"], capture_output=True, text=True, env=environment)
    assert (run.returncode, run.stderr) == (0, "")
    replies_by_status = [int(count) for count in run.stdout.split()]
    assert replies_by_status[0] > INPUTS / 4 and min(replies_by_status) > INPUTS / 100
