"""The check that includes and imports point one way."""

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


@pytest.mark.parametrize(
    ("sources", "fault"),
    [
        ({"_samples/a": "from burnish._base import b", "_base/b": "from burnish import _core"}, ""),
        ({"_base/a": "import burnish._samples.b", "_samples/b": ""}, "_base may not import"),
        (
            {"_sources/jax/a": "from burnish._sources.torch.b import c", "_sources/torch/b": ""},
            "_sources.jax may not import burnish._sources.torch.b",
        ),
        ({"_base/a": "NAME = 'burnish._hub.b:c'", "_hub/b": ""}, "_base may not import"),
        (
            {
                "_base/a": "import burnish._base.b",
                "_base/b": "def f(): from burnish._base import a",
            },
            "burnish._base.a -> burnish._base.b -> burnish._base.a",
        ),
        ({"_base/a": "from . import b", "_base/b": ""}, "is not a module, named from the root"),
        ({"_base/a": "NAME = 'burnish._base.gone:f'"}, "burnish._base.gone is not a module"),
        ({"_misc": ""}, "_misc.py: is in no layer"),
    ],
)
def test_imports(cli, sources, fault):
    for name, text in sources.items():
        file = cli.folder / "python" / "burnish" / f"{name}.py"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
    finished = cli(REPOSITORY / "cmake" / "check_layers.py", cli.folder, program=sys.executable)
    assert fault in finished.expect(1 if fault else 0).out
