"""The generated reference pages match the code."""

import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("file_name", ["cli.md", "python-api.md", "ops.md"])
def test_generated_page_is_current_and_machine_independent(file_name):
    expected = runpy.run_path(ROOT / "tools/generate_reference.py")["render_page"](file_name)
    assert not re.search(rf" at 0x[0-9a-f]+|Path\(|{re.escape(str(ROOT))}/", expected)
    assert (ROOT / "docs/reference" / file_name).read_text("utf-8") == expected, "run tools/generate_reference.py"
