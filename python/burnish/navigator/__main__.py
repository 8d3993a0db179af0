"""Run a script in which `import model_navigator` gives `burnish.navigator`."""

import runpy
import sys
from pathlib import Path

_USAGE = "usage: python -m burnish.navigator SCRIPT [ARGUMENT ...]"


def main() -> int:
    if sys.argv[1:2] in (["-h"], ["--help"]):
        print(f"{_USAGE}\n{__doc__}")
        return 0
    if len(sys.argv) < 2 or not Path(sys.argv[1]).is_file():
        cause = f"{sys.argv[1]} is not a file" if sys.argv[1:] else "no script was given"
        print(f"error: {cause}.\n{_USAGE}", file=sys.stderr)
        return 2
    del sys.argv[0]
    if not sys.flags.safe_path:
        sys.path[0] = str(Path(sys.argv[0]).resolve().parent)
    # On the path, so that the processes of a DataLoader find it too.
    sys.path.insert(0, str(Path(__file__).with_name("_shim")))
    runpy.run_path(sys.argv[0], run_name="__main__")
    return 0


if __name__ == "__main__":
    sys.exit(main())
