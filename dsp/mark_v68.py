"""Marks the skel as code for v68.

The linker gives it the newest version among its objects, which an older chip's loader may refuse.
The code for newer chips only ever runs on them.
"""

import sys

FLAGS_OFFSET = 36  # Of e_flags in the ELF header.

with open(sys.argv[1], "r+b") as skel:
    skel.seek(FLAGS_OFFSET)
    skel.write((0x68).to_bytes(4, "little"))
