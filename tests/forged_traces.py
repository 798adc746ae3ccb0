"""The bytes of a saved trace, and changes to them that keep its checksums right."""

import io
import json
import struct
import zlib

START = 12  # of the first record


def saved(traced, **options):
    file = io.BytesIO()
    traced.save(file, **options)
    return file.getvalue()


def with_manifest(data, change):
    (length,) = struct.unpack_from("<Q", data, START)
    manifest = json.loads(data[START + 8 :][:length])
    change(manifest)
    text = json.dumps(manifest).encode()
    record = struct.pack("<Q", len(text)) + text + struct.pack("<I", zlib.crc32(text))
    return data[:START] + record + data[START + 12 + length :]
