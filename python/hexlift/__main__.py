"""The `hexlift` command. The program itself must stay beside its libraries."""

import os
import signal
import sys
from typing import NoReturn

from hexlift import get_prefix


def main() -> NoReturn:
    # Python ignores these, and the programs that it starts would inherit that.
    for number in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(number, signal.SIG_DFL)
    program = os.path.join(get_prefix(), "bin", "hexlift")
    try:
        os.execv(program, [program, *sys.argv[1:]])
    except OSError as error:
        sys.exit(f"hexlift: error: cannot run {program}: {error.strerror}; install hexlift again")


if __name__ == "__main__":
    main()
