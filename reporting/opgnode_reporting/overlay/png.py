"""The overlay as a PNG. Pillow's own encoder took a fifth of a whole read, for a file of the same size."""

import struct
from pathlib import Path

import numpy as np
from isal import isal_zlib
from PIL.Image import Image
from PIL.PngImagePlugin import putchunk

_RGB, _LESS_THE_ROW_ABOVE = 2, 2


def write_png(path: Path, picture: Image, software: str) -> None:
    values = np.asarray(picture).reshape(picture.height, -1)
    rows = np.insert(values, 0, _LESS_THE_ROW_ABOVE, axis=1)
    rows[1:, 1:] -= values[:-1]
    with path.open("wb") as file:
        file.write(b"\x89PNG\r\n\x1a\n")
        putchunk(file, b"IHDR", struct.pack(">IIBB3x", *picture.size, 8, _RGB))
        putchunk(file, b"tEXt", f"Software\0{software}".encode("latin-1"))
        putchunk(file, b"IDAT", isal_zlib.compress(rows.data))
        putchunk(file, b"IEND")
