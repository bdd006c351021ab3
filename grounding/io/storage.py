"""A file or folder on a local disk, S3 or GCS. Every failure is an `OSError`."""

import io
import os
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from pathlib import Path
from typing import IO, Any, Self

from pyarrow import fs

from grounding.errors import InputError
from grounding.io.files import write_whole

_ATTEMPTS = 4
_READ_AHEAD_BYTES = 4 << 20  # each read from an object store is a request


@dataclass(frozen=True, slots=True, order=True)
class Location:
    scheme: str  # "" for a local path
    path: str  # absolute, or starting with the bucket

    @classmethod
    def parse(cls, text: str | os.PathLike[str]) -> Self:
        scheme, found, path = str(text).partition("://")
        if not found or scheme == "file":
            return cls("", os.path.abspath(os.path.expanduser(path if found else text)))
        if scheme not in ("s3", "gs") or not path.strip("/"):
            raise InputError(f"{text} is not a local path, s3://BUCKET/… or gs://BUCKET/…")
        return cls(scheme, path.strip("/"))

    def __str__(self) -> str:
        return f"{self.scheme}://{self.path}" if self.scheme else self.path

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
    def filesystem(self) -> Any:
        return _filesystem(self.scheme, self.path.partition("/")[0])

    def info(self) -> Any:
        return self.filesystem.get_file_info(self.path)

    def exists(self) -> bool:
        return bool(self.info().type != fs.FileType.NotFound)

    def entries(self, *, recursive: bool = False) -> list[Any]:
        """`pyarrow.fs.FileInfo`s; none if the folder is absent. Long listings are paged."""
        selector = fs.FileSelector(self.path, allow_not_found=True, recursive=recursive)
        return list(self.filesystem.get_file_info(selector))

    def names(self) -> list[str]:
        return [info.base_name for info in self.entries()]

    def open(self) -> IO[bytes]:
        if self.is_local:
            return open(self.path, "rb")
        return io.BufferedReader(
            _Remote(self.filesystem.open_input_file(self.path), self.name), _READ_AHEAD_BYTES
        )

    def read(self) -> bytes:
        if self.is_local:
            return Path(self.path).read_bytes()
        with self.filesystem.open_input_file(self.path) as file:
            return bytes(file.read())

    def write(self, data: bytes, *, scratch: "Location | None" = None) -> None:
        """The file appears whole: by one upload, or by a rename from the folder `scratch`."""
        if self.is_local:
            write_whole(Path(self.path), data, scratch=Path(scratch.path) if scratch else None)
            return
        with self.filesystem.open_output_stream(self.path, compression=None) as file:
            file.write(data)

    def delete(self) -> None:
        try:
            self.filesystem.delete_file(self.path)
        except FileNotFoundError:
            return


@cache
def _filesystem(scheme: str, bucket: str) -> Any:
    if scheme == "s3":
        endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
        region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
        return fs.S3FileSystem(
            endpoint_override=endpoint,
            region=region or ("us-east-1" if endpoint else fs.resolve_s3_region(bucket)),
            retry_strategy=fs.AwsStandardS3RetryStrategy(max_attempts=_ATTEMPTS),
            connect_timeout=10,
            request_timeout=30,
            allow_delayed_open=True,  # a small file is then a single PUT
        )
    if scheme == "gs":
        return fs.GcsFileSystem(retry_time_limit=timedelta(seconds=60))
    return fs.LocalFileSystem()


class _Remote(io.RawIOBase):
    def __init__(self, file: Any, name: str) -> None:
        self._file, self._size, self._place, self.name = file, file.size(), 0, name

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        self._place = offset + (0, self._place, self._size)[whence]
        return self._place

    def readinto(self, buffer: Any, /) -> int:
        if self._place >= self._size:
            return 0
        data = self._file.read_at(len(buffer), self._place)
        buffer[: len(data)] = data
        self._place += len(data)
        return len(data)

    def close(self) -> None:
        self._file.close()
        super().close()
