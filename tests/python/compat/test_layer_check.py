"""The check that includes point one way."""

import sys

import pytest

from tests.support import REPOSITORY


@pytest.mark.parametrize(
    ("file", "header", "status"),
    [
        ("burnish/ir/a.cpp", "burnish/base/b.h", 0),
        ("burnish/passes/quantize/a.cpp", "burnish/passes/b.h", 0),
        ("cli/a.cpp", "burnish/burnish.h", 0),
        ("burnish/base/a.h", "burnish/ir/b.h", 1),
        ("burnish/passes/a.cpp", "burnish/formats/b.h", 1),
        ("burnish/search/a.cpp", "burnish/burnish.h", 1),
        ("burnish/ir/a.cpp", "burnish/base/../api/b.h", 1),
        ("burnish/misc/a.cpp", "burnish/base/b.h", 1),
    ],
)
def test_layers(cli, file, header, status):
    (cli.folder / file).parent.mkdir(parents=True)
    (cli.folder / file).write_text(f'#include "{header}"\n')
    finished = cli(REPOSITORY / "cmake" / "check_layers.py", cli.folder, program=sys.executable)
    assert (file in finished.expect(status).out) == bool(status)
