"""Standard streams that survive a full disk, so that a command still stores its results."""

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, TextIO

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer


class DeferredErrorFile(io.FileIO):
    """Keeps the first write error in ``error``, and discards all later output."""

    error: OSError | None = None

    def write(self, data: "ReadableBuffer", /) -> int:
        if self.error is None:
            try:
                return super().write(data)
            except BrokenPipeError:
                raise  # The reader has left on purpose, and each command handles that.
            except OSError as error:
                self.error = error
        return memoryview(data).nbytes


@contextmanager
def defer_write_errors() -> Iterator[None]:
    """Run the block to its end. If standard output failed, say so, and exit with code 1, not 0."""
    original_streams, stdout_file = (sys.stdout, sys.stderr), None
    if _is_redirected(sys.stdout):
        sys.stdout, stdout_file = _wrap_stream(sys.stdout)
    if _is_redirected(sys.stderr):
        sys.stderr, _ = _wrap_stream(sys.stderr)
    exit_code: str | int | None = 0
    try:
        yield
    except SystemExit as stop:
        exit_code = stop.code
    finally:
        for stream in filter(None, (sys.stdout, sys.stderr)):
            with suppress(BrokenPipeError):
                stream.flush()
        if stdout_file is not None and stdout_file.error is not None:
            message = f"Error: cannot write to standard output: {stdout_file.error.strerror}"
            print(message, file=sys.stderr, flush=True)
            exit_code = exit_code or 1
        sys.stdout, sys.stderr = original_streams
    sys.exit(exit_code)


def _is_redirected(stream: TextIO | None) -> bool:
    """Return whether ``stream`` is one of the process's own, and is no terminal."""
    if stream is None or stream.isatty():
        return False
    return stream is sys.__stdout__ or stream is sys.__stderr__


def _wrap_stream(stream: TextIO) -> tuple[TextIO, DeferredErrorFile]:
    assert isinstance(stream, io.TextIOWrapper)
    file = DeferredErrorFile(stream.fileno(), "w", closefd=False)
    wrapper = io.TextIOWrapper(
        io.BufferedWriter(file),
        stream.encoding,
        stream.errors,
        line_buffering=stream.line_buffering or stream.write_through,
    )
    return wrapper, file
