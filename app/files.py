"""Write output files atomically, and never over a file that deciban did not write."""

import os
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from deciban.core.errors import InputError
from deciban.signatures import is_unmodified_output


class OutputFile:
    """A path that may be written. Construct it before the work, since it may refuse the path.

    Without ``overwrite``, an existing file is replaced only if it is empty or if
    ``is_own_output(path)`` is true. A symbolic link is judged by its target, but only the link is
    replaced.
    """

    def __init__(
        self,
        path: Path,
        overwrite: bool = False,
        is_own_output: Callable[[Path], bool] = is_unmodified_output,
    ) -> None:
        self.path, self._overwrite, self._is_own_output = path, overwrite, is_own_output
        self._accepted_version: tuple[int, int, int] | None = None
        with translate_write_errors(path):
            if not path.parent.is_dir():
                raise InputError(
                    f"there is no directory {path.parent} for {path.name}. Create it first"
                )
            if not os.access(path.parent, os.W_OK):
                raise InputError(f"cannot write {path}: the directory {path.parent} is read-only")
            self._check_existing_file()

    @contextmanager
    def write_atomically(self) -> Iterator[Path]:
        """Yield a temporary file, which replaces the output only if the block succeeds."""
        temporary_path = self.path.with_name(f".deciban-{secrets.token_hex(8)}.part")
        try:
            with translate_write_errors(self.path):
                temporary_path.touch(exist_ok=False)
                yield temporary_path
                self._check_existing_file()  # It may have appeared or changed during the work.
                if self.path.exists():
                    with suppress(OSError):  # Some file systems have no permission bits.
                        shutil.copymode(self.path, temporary_path)
                temporary_path.replace(self.path)
        finally:
            with suppress(OSError):
                temporary_path.unlink()

    def write_bytes(self, content: bytes) -> None:
        with self.write_atomically() as temporary_path:
            temporary_path.write_bytes(content)

    def _check_existing_file(self) -> None:
        path = self.path
        if path.exists() and not path.is_file():
            raise InputError(f"cannot write {path}: it is not a regular file. Choose another name")
        if self._overwrite or not os.path.lexists(path):
            return
        if path.exists():
            status = path.stat()
            version = status.st_ino, status.st_size, status.st_mtime_ns
            if version == self._accepted_version or not status.st_size or self._is_own_output(path):
                self._accepted_version = version
                return
        raise InputError(
            f"{path} exists and is not recognised as unmodified output of deciban. "
            "Choose another name, or add --overwrite to replace it"
        )


@contextmanager
def translate_write_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from None


def get_file_format(path: Path, allowed_formats: tuple[str, ...]) -> str:
    """Return the suffix of ``path`` without its dot, if it is one of ``allowed_formats``."""
    file_format = path.suffix.lower().removeprefix(".")
    if file_format not in allowed_formats:
        suffixes = " or ".join(f".{allowed}" for allowed in allowed_formats)
        raise InputError(f"cannot write {path}: its name must end in {suffixes}")
    return file_format
