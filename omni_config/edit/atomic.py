"""Writes a file whole or not at all."""

import contextlib
import errno
import os
import secrets
import stat
from pathlib import Path


def write_atomically(path: str | Path, text: str, *, new_mode: int = 0o666) -> None:
    """Replace the file that `path` leads to, keeping its mode and owner. Raises OSError and leaves it as it was.

    A file that does not exist yet gets `new_mode`, less the umask.
    """
    content = text.encode(errors="surrogateescape")
    try:
        before = os.stat(path)
    except FileNotFoundError:
        before = None
    if before and not stat.S_ISREG(before.st_mode):
        # A rename would put a file in the place of /dev/null or a pipe.
        Path(path).write_bytes(content)
        return
    target = Path(os.path.realpath(path))
    # A rename needs only the folder to be writable, and would go round the file's own protection.
    if before and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
    draft = target.with_name(f".omni-config-{secrets.token_hex(6)}.tmp")
    descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if before else new_mode)
    try:
        with os.fdopen(descriptor, "wb") as stream:
            stream.write(content)
            stream.flush()
            if before:
                if hasattr(os, "chown"):  # Windows has no such owners.
                    with contextlib.suppress(PermissionError):
                        os.chown(draft, before.st_uid, before.st_gid)
                os.chmod(draft, stat.S_IMODE(before.st_mode))
            os.fsync(descriptor)
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)
