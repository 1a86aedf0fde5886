import os
import subprocess
import sys

from tests.helpers import write_settings


def test_output_that_nobody_reads_is_no_error(tmp_path):
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "scanpath3d", "status", write_settings(tmp_path)]
    result = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (result.returncode, result.stderr) == (141, b"")
