import inspect
import re
from pathlib import Path

import transom
from world import left, size

ROOT = Path(__file__).parents[2]


def blocks_of(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_everything_public_has_a_docstring():
    for name in transom.__all__:
        thing = getattr(transom, name)
        if not callable(thing):
            continue
        assert thing.__doc__, name
        for base in getattr(thing, "__mro__", ()):
            if base.__module__.startswith("transom") and not issubclass(base, tuple):
                for member, value in vars(base).items():
                    if not member.startswith("_") and (callable(value) or hasattr(value, "fget")):
                        assert inspect.getdoc(value).rstrip().endswith("."), (name, member)


def test_the_manual_s_code_runs():
    blocks = [block for block in blocks_of("docs/python.md") if "cupy" not in block]
    names = {}
    exec("\n".join(blocks), names)
    assert (names["u"][1:-1, 1:-1, 0] == left).all()
    assert names["received"] == [left] and names["total"] == size
    names["area"].close()


def test_the_readme_shows_the_example():
    (block,) = blocks_of("README.md")
    assert block in (ROOT / "examples/first_program.py").read_text()
