"""Unpack gzip, bzip2, xz and zstd as they arrive; `gzip.open` waits for a full buffer."""

import bz2
import lzma
import re
import sys
import zlib
from collections.abc import Iterator
from typing import Any

from novelstream.errors import InputError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd


class _Gunzip:
    """zlib with the interface of the other three."""

    def __init__(self) -> None:
        self._stream = zlib.decompressobj(zlib.MAX_WBITS | 16)
        self.needs_input = True

    def decompress(self, data: bytes, most_bytes: int) -> bytes:
        contents = self._stream.decompress(self._stream.unconsumed_tail + data, most_bytes)
        self.needs_input = len(contents) < most_bytes
        return contents

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


_CODECS: dict[str, tuple[bytes, Any]] = {  # the signature, and the decompressor
    "gzip": (rb"\x1f\x8b", _Gunzip),
    "bzip2": (rb"BZh[1-9](1AY&|\x17rE8)", bz2.BZ2Decompressor),
    "xz": (rb"\xfd7zXZ\0", lzma.LZMADecompressor),
    "zstd": (rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18", zstd.ZstdDecompressor),
}


def compression_of(start: bytes) -> str | None:
    """The compression of data whose first 8 bytes these are, if any."""
    return next((name for name, (sign, _) in _CODECS.items() if re.match(sign, start)), None)


def unpacked(chunks: Iterator[bytes], name: str, most_bytes: int) -> Iterator[bytes]:
    """The contents in pieces of at most `most_bytes`. Several members may follow each other."""
    member: Any = None
    for chunk in chunks:
        while chunk or (member and not member.needs_input):
            member = member or _CODECS[name][1]()
            try:
                data, chunk = member.decompress(chunk, most_bytes), b""
            except (OSError, zlib.error, lzma.LZMAError, zstd.ZstdError) as error:
                raise InputError(f"the {name} data is damaged ({error})") from None
            if member.eof:
                chunk, member = member.unused_data.lstrip(b"\0"), None
            if data:
                yield data
    if member:
        raise InputError(f"the {name} data is cut short")
