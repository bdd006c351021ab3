import struct
import zlib

import numpy as np
import pytest
from PIL import ExifTags, Image

from grounding.errors import InputError
from grounding.query.example_files import read_example


@pytest.mark.parametrize("side_px", [8500, 13_000, 60_000])
def test_a_huge_picture_is_refused_by_its_header(tmp_path, side_px, recwarn):
    Image.new("RGB", (1, 1)).save(file := tmp_path / "huge.png")
    data = bytearray(file.read_bytes())
    data[16:24] = struct.pack(">II", side_px, side_px)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    file.write_bytes(data)
    with pytest.raises(InputError, match=r"huge\.png has more than 70 megapixels"):
        read_example(file)
    assert not recwarn


def test_a_phones_photograph_comes_small_and_upright(tmp_path):
    photograph, exif = Image.new("RGB", (4032, 3024), "blue"), Image.Exif()
    photograph.paste("red", (0, 0, 2016, 3024))
    exif[ExifTags.Base.Orientation] = 6  # its left side is the top
    photograph.save(tmp_path / "a.jpg", exif=exif)
    pixels = np.asarray(read_example(tmp_path / "a.jpg"))
    assert pixels.shape == (1152, 864, 3)
    assert pixels[[0, -1], 400].argmax(-1).tolist() == [0, 2]
