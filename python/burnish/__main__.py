"""The `burnish` command: the C++ command line, with Python's host services."""

import os
import sys
import warnings
from pathlib import Path

from burnish import _core


def _show_warning(message: Warning | str, *_details: object) -> None:
    _core.print_warning(str(message).encode(errors="replace").decode())


def main() -> int:
    args = sys.argv[1:]
    if args == ["--cmake-dir"]:
        print(Path(_core.__file__).parent / "lib" / "cmake" / "burnish")
        return 0
    if "--quiet" in args or "-q" in args:
        os.environ["HF_HUB_DISABLE_PROGRESS_BARS"] = "1"
    warnings.showwarning = _show_warning  # type: ignore[assignment]
    return _core.run_cli(args)


if __name__ == "__main__":
    sys.exit(main())
