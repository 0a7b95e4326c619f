"""The module `zlib`, whose `crc32` is `binascii`'s."""

import zlib

from ctpy.frontend.plain.binascii_module import crc32
from ctpy.language.stand_ins import stands_for

stands_for(zlib.crc32)(crc32)
