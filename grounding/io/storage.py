"""A file or folder on a local disk, S3 or GCS. Every failure is an `OSError`."""

import errno
import io
import os
import re
import shutil
import stat
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Self

import pyarrow as pa
from pyarrow import fs

from grounding.errors import InputError
from grounding.io.buckets import as_os_errors, bucket_filesystem
from grounding.io.files import write_whole
from grounding.io.objects import ObjectFile


@dataclass(frozen=True, slots=True)
class FileInfo:
    path: str
    is_file: bool = False
    is_folder: bool = False
    size: int = 0
    mtime_ns: int = 0

    @property
    def base_name(self) -> str:
        return self.path.rpartition("/")[2]


@dataclass(frozen=True, slots=True)
class FileVersion:
    """It changes whenever the file is written to, even if the date is then set back."""

    size_bytes: int
    modified_ns: int
    tag: str  # when a local file's inode last changed; an object's ETag


def printable(name: str) -> str:
    """A file name may hold bytes that are not text. They become escapes, which `parse` undoes."""
    return name.encode("utf-8", "surrogateescape").decode("utf-8", "backslashreplace")


@dataclass(frozen=True, slots=True, order=True)
class Location:
    scheme: str  # "" for a local path
    path: str  # absolute, or starting with the bucket

    @classmethod
    def parse(cls, text: str | os.PathLike[str]) -> Self:
        scheme, found, path = str(text).partition("://")
        if not found or scheme == "file":
            path = os.path.abspath(os.path.expanduser(path if found else text))
            if "\\x" in path and not os.path.lexists(path):
                path = re.sub(r"\\x([89a-f][0-9a-f])", lambda m: chr(0xDC00 + int(m[1], 16)), path)
            return cls("", path)
        if scheme not in ("s3", "gs") or not path.strip("/"):
            raise InputError(f"{text} is not a local path, s3://BUCKET/… or gs://BUCKET/…")
        return cls(scheme, path.strip("/"))

    def __str__(self) -> str:
        return printable(f"{self.scheme}://{self.path}" if self.scheme else self.path)

    def __truediv__(self, name: str) -> Self:
        return type(self)(self.scheme, f"{self.path.rstrip('/')}/{name}")

    @property
    def is_local(self) -> bool:
        return not self.scheme

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def parent(self) -> Self:
        return type(self)(self.scheme, os.path.dirname(self.path) or self.path)

    @property
    def name_problem(self) -> str | None:
        """Why nothing of this name can be opened, though it can be listed."""
        if self.is_local or "//" not in self.path:
            return None
        return 'a key with "//" in it cannot be opened; copy the object to a key without that'

    def info(self) -> FileInfo:
        """Of something that is absent, it is neither a file nor a folder."""
        if self.is_local:
            return _local_info(self.path)
        with as_os_errors():
            return _object_info(self._bucket.get_file_info(self.path))

    def exists(self) -> bool:
        info = self.info()
        return info.is_file or info.is_folder

    def is_gone(self) -> bool:
        """True only where the storage says so: not for a broken link, nor when it cannot answer."""
        try:
            return not self.exists() and not (self.is_local and os.path.islink(self.path))
        except OSError:
            return False

    def version(self) -> FileVersion:
        if self.is_local:
            status = os.stat(self.path)
            return FileVersion(status.st_size, status.st_mtime_ns, str(status.st_ctime_ns))
        with self.open_for_arrow() as file:
            return _object_version(file)

    def entries(self, *, recursive: bool = False) -> list[FileInfo]:
        """None if the folder is absent. Long listings are paged."""
        if not self.is_local:
            selector = fs.FileSelector(self.path, allow_not_found=True, recursive=recursive)
            with as_os_errors():
                return list(map(_object_info, self._bucket.get_file_info(selector)))
        found = []
        with suppress(FileNotFoundError, NotADirectoryError):
            found = [_local_info((self / name).path) for name in os.listdir(self.path)]
        folders = [Location("", info.path) for info in found if info.is_folder and recursive]
        return found + [info for folder in folders for info in folder.entries(recursive=True)]

    def names(self) -> list[str]:
        return [info.base_name for info in self.entries()]

    def open(self) -> IO[bytes]:
        if self.is_local:
            return open(self.path, "rb")
        file = self.open_for_arrow()
        return io.BufferedReader(ObjectFile(file, self.name, (self, _object_version(file))))

    def open_for_arrow(self) -> Any:
        """With no read-ahead. Use it under `as_os_errors`."""
        with as_os_errors():
            if self.is_local:
                return pa.OSFile(os.fsencode(self.path))
            return self._bucket.open_input_file(self.path)

    def read(self) -> bytes:
        if self.is_local:
            return Path(self.path).read_bytes()
        with as_os_errors(), self.open_for_arrow() as file:
            return bytes(file.read())

    def write(self, data: bytes | Iterable[bytes], *, scratch: "Location | None" = None) -> None:
        """The file appears whole: by one upload, or by a rename from the folder `scratch`."""
        if self.is_local:
            write_whole(Path(self.path), data, scratch=Path(scratch.path) if scratch else None)
            return
        with as_os_errors(), self._bucket.open_output_stream(self.path, compression=None) as file:
            if isinstance(data, bytes):
                file.write(data)
                return
            try:
                file.writelines(data)
            except BaseException:  # pyarrow cannot call an upload off
                file.close()
                self.delete()
                raise

    def delete(self) -> None:
        with suppress(FileNotFoundError), as_os_errors():
            (os.unlink if self.is_local else self._bucket.delete_file)(self.path)

    def delete_folder(self) -> None:
        with as_os_errors():
            (shutil.rmtree if self.is_local else self._bucket.delete_dir)(self.path)

    def delete_if_empty(self) -> None:
        """An object store, too, keeps a marker for a folder that has lost its last file."""
        with suppress(OSError):
            if self.is_local:
                os.rmdir(self.path)
            elif self.exists() and not self.names():
                self.delete_folder()

    @property
    def _bucket(self) -> Any:
        if problem := self.name_problem:
            raise OSError(problem)
        return bucket_filesystem(self.scheme, self.path.partition("/")[0])


def _local_info(path: str) -> FileInfo:
    try:
        status = os.stat(path)
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP):
            return FileInfo(path)
        raise
    is_folder = stat.S_ISDIR(status.st_mode)
    return FileInfo(path, not is_folder, is_folder, status.st_size, status.st_mtime_ns)


def _object_info(info: Any) -> FileInfo:
    is_folder = info.type == fs.FileType.Directory
    return FileInfo(info.path, info.is_file, is_folder, info.size or 0, info.mtime_ns or 0)


def _object_version(file: Any) -> FileVersion:
    with as_os_errors():
        headers = {name: value.decode() for name, value in file.metadata().items()}
    written = headers.get("Last-Modified") or headers.get("updated")
    modified_ns = pa.scalar(written).cast(pa.timestamp("ns", "UTC")).value if written else 0
    return FileVersion(file.size(), modified_ns, headers.get("ETag") or headers.get("etag", ""))
