"""Small libraries and packages, laid out as the real tools lay them out."""

import io
import struct
import tarfile
import zipfile

from envsolve.binaries.archives import zstandard
from envsolve.model.kernels import Group

_FLAGS = {"": 0, "a": 0x100000, "f": 0x200000}


def entry(kind, sm, isa=(1, 7), flags=0, payload=b"payload!"):
    header = struct.pack("<HHIQ8xHHI8xQ16x", kind, 0x101, 64, len(payload), isa[1], isa[0], sm, flags | 0x11)
    return header + payload


def container(entries):
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(entries)) + entries


def fatbin(sass, ptx=""):
    group = Group.parse(sass, ptx)
    cubins = [entry(2, t.arch.sm, flags=_FLAGS[t.suffix]) for t in group.sass]
    texts = [entry(1, t.arch.sm, tuple(map(int, t.isa.split("."))), _FLAGS[t.suffix]) for t in group.ptx]
    return container(b"".join(cubins + texts))


def kernels(sass, ptx="", count=1):
    """Fat binaries large enough to hold code."""
    return fatbin(sass, ptx) * count + container(entry(8, 0, payload=bytes(4096)))


def elf(fat=b"", relocatable=b"", needed=(), versions=(), machine=62, rodata=b"", undefined=(), defined=(), **tags):
    """`tags` are `soname` and `runpath`."""
    words = ("libc.so.6", *needed, *versions, *undefined, *defined, *tags.values())
    strings = b"\0" + b"".join(name.encode() + b"\0" for name in words)

    def at(name):
        return strings.index(b"\0" + name.encode() + b"\0") + 1

    entries = [(1, name) for name in ("libc.so.6", *needed)]
    entries += [({"soname": 14, "runpath": 29}[tag], value) for tag, value in tags.items()]
    dynamic = b"".join(struct.pack("<qQ", tag, at(name)) for tag, name in entries) + bytes(16)
    symbols = b"".join(struct.pack("<IBxH16x", at(name), 0x12, name in defined) for name in (*undefined, *defined))
    verneed = struct.pack("<HHIII", 1, len(versions), at("libc.so.6"), 16, 0)
    verneed += b"".join(struct.pack("<IHHII", 0, 0, 2, at(name), 16) for name in versions)
    sections = [
        (".dynstr", 3, strings),
        (".dynamic", 6, dynamic),
        (".gnu.version_r", 0x6FFFFFFE, verneed),
        (".dynsym", 11, symbols),
        (".rodata", 1, rodata),
        ("__nv_relfatbin", 1, relocatable),
        (".nv_fatbin", 1, fat),
    ]
    names = b"\0" + b"".join(name.encode() + b"\0" for name, _, _ in sections) + b".shstrtab\0"
    body, table = b"", bytes(64)
    for name, kind, data in [*sections, (".shstrtab", 3, names)]:
        table += struct.pack("<II16xQQI20x", names.index(name.encode() + b"\0"), kind, 64 + len(body), len(data), 1)
        body += data
    count = len(table) // 64
    return (
        struct.pack("<6s12xH20xQ10xHHH", b"\x7fELF\x02\x01", machine, 64 + len(body), 64, count, count - 1)
        + body
        + table
    )


def dll(fat, section=b".nv_fatb"):
    header = struct.pack("<2s58xI4sHH12xH2x", b"MZ", 64, b"PE\0\0", 0x8664, 1, 0)
    padded = fat.ljust(len(fat) + 100, b"\0")
    return header + struct.pack("<8sI4xII16x", section, len(fat), len(padded), len(header) + 40) + padded


def zipped(files, compression=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", compression) as archive:
        for path, data in files.items():
            archive.writestr(zipfile.ZipInfo(path), data, compression)
    return buffer.getvalue()


def tarred(files, compression=""):
    """A string stands for a symbolic link to it."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=f"w:{compression}") as tar:
        for path, data in files.items():
            member = tarfile.TarInfo(path)
            if isinstance(data, str):
                member.type, member.linkname, data = tarfile.SYMTYPE, data, b""
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))
    return buffer.getvalue()


def zstd(data):
    return zstandard("test").compress(data)


def conda(files):
    parts = {"metadata.json": b"{}", "pkg-x-1-0.tar.zst": zstd(tarred(files)), "info-x-1-0.tar.zst": zstd(tarred({}))}
    return zipped(parts, zipfile.ZIP_STORED)
