#!/usr/bin/env python3
"""make_wheel.py BINARY ARCHITECTURE FOLDER: writes a wheel that installs the binary as `trace`, and prints its path."""

import base64
import hashlib
import stat
import sys
import tomllib
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# Python's own library has a module called trace.
NAME = "trace_timeline"


def record_line(path: str, data: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
    return f"{path},sha256={digest},{len(data)}\n"


def main(binary: str, architecture: str, folder: str) -> None:
    manifest = tomllib.loads((ROOT / "Cargo.toml").read_text())
    package = manifest["workspace"]["package"]
    stem = f"{NAME}-{package['version']}"
    platforms = [f"manylinux_2_17_{architecture}", f"manylinux2014_{architecture}"]
    metadata = (
        f"Metadata-Version: 2.1\nName: {NAME.replace('_', '-')}\nVersion: {package['version']}\n"
        f"Summary: {manifest['package']['description']}\nLicense: {package['license']}\n"
        f"Description-Content-Type: text/markdown\n\n{(ROOT / 'README.md').read_text()}"
    )
    tags = "".join(f"Tag: py3-none-{platform}\n" for platform in platforms)
    files = {
        f"{stem}.data/scripts/trace": Path(binary).read_bytes(),
        f"{stem}.dist-info/METADATA": metadata.encode(),
        f"{stem}.dist-info/WHEEL": f"Wheel-Version: 1.0\nGenerator: trace\nRoot-Is-Purelib: false\n{tags}".encode(),
        **{f"{stem}.dist-info/{path.name}": path.read_bytes() for path in sorted(ROOT.glob("LICENSE-*"))},
    }
    record = f"{stem}.dist-info/RECORD"
    files[record] = ("".join(record_line(*file) for file in files.items()) + f"{record},,\n").encode()
    wheel = Path(folder) / f"{stem}-py3-none-{'.'.join(platforms)}.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        for path, data in files.items():
            entry = zipfile.ZipInfo(path)
            entry.external_attr = (stat.S_IFREG | (0o755 if "/scripts/" in path else 0o644)) << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    print(wheel)


if __name__ == "__main__":
    main(*sys.argv[1:])
