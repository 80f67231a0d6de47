import re
from pathlib import Path

import pytest


@pytest.mark.parametrize("page", ["csv", "xml", "asn1"])
def test_the_example_of_a_formats_page_holds(page):
    text = (Path(__file__).parents[3] / f"docs/{page}.md").read_text("utf-8")
    [code] = re.findall(r"(?s)```python\n(.*?)```", text)
    assert "assert " in code
    exec(code, {})
