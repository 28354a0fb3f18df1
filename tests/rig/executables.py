"""Small programs that tests put on a PATH, and libraries for programs to load."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

# The interpreter itself: no shim that is slow to start, and nothing installed, as on a host.
BARE_PYTHON = os.path.realpath(sys.executable)

# The long options of rsync 2.6.9, which macOS shipped until its openrsync, also protocol 29.
_OLD_RSYNC_OPTIONS = """
    append archive backup backup-dir block-size blocking-io bwlimit checksum chmod compare-dest
    compress compress-level copy-dest copy-dirlinks copy-links copy-unsafe-links cvs-exclude del
    delay-updates delete delete-after delete-before delete-during delete-excluded devices dirs
    dry-run exclude exclude-from executability existing files-from filter force from0 fuzzy group
    hard-links human-readable ignore-errors ignore-existing ignore-times include include-from
    inplace itemize-changes keep-dirlinks link-dest links list-only log-file log-format max-delete
    max-size min-size modify-window no-* numeric-ids omit-dir-times one-file-system out-format
    owner partial partial-dir perms progress protocol prune-empty-dirs quiet recursive relative
    remove-source-files rsh rsync-path safe-links sender server size-only sparse specials stats
    suffix temp-dir timeout times update verbose whole-file
"""


def write_script(path: Path, body: str) -> Path:
    """Writes an executable: `body` is for sh, unless it starts with its own `#!`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)  # never write through a link to a real tool
    path.write_text(body if body.startswith("#!") else f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def write_library(path: Path, source: str, *flags: str) -> None:
    """Compiles C into a shared library."""
    command = ["gcc", "-shared", "-fPIC", "-xc", "-", *flags, "-o", path]
    subprocess.run(command, input=source, text=True, check=True)


def write_old_rsync(folder: Path) -> Path:
    """The real rsync made to act as macOS's: protocol 29, no newer option, no quoting of paths."""
    known = "|".join(f"--{name}|--{name}=*" for name in _OLD_RSYNC_OPTIONS.split())
    body = f"""
for word; do
    case $word in
        --) break ;;
        --version) echo "rsync  version 2.6.9  protocol version 29"; exit ;;
        {known}) ;;
        --*|-s) echo "rsync: $word: unknown option" >&2; exit 1 ;;
    esac
done
RSYNC_OLD_ARGS=1 exec {shlex.quote(shutil.which("rsync") or "/usr/bin/rsync")} --protocol=29 "$@"
"""
    return write_script(folder / "rsync", body)
