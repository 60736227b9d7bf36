"""Objects in S3, or in any store that speaks its protocol."""

from __future__ import annotations

import hashlib
import io
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from typing import Any, BinaryIO, cast

from boto3.s3.transfer import TransferConfig

from factory.storage.base import CLAIM_SECONDS, Claim, Entry, Location
from factory.storage.s3_client import AT_ONCE, Changed, request

PART_BYTES = 16 << 20
KEYS_AT_ONCE = 1000  # the most that one request may delete
_UPLOAD = TransferConfig(PART_BYTES, 4, PART_BYTES, preferred_transfer_client="classic")
_COPY = TransferConfig(4 << 30, 4, 1 << 30, preferred_transfer_client="classic")  # one copy ends at 5 GB


@dataclass(frozen=True)
class S3Path(Location):
    bucket: str
    key: str
    is_remote = True

    def __str__(self) -> str:
        return f"s3://{self.bucket}/{self.key}" if self.key else f"s3://{self.bucket}"

    def __truediv__(self, relative: str) -> S3Path:
        return S3Path(self.bucket, self._prefix + relative)

    @property
    def parent(self) -> S3Path:
        return S3Path(self.bucket, self.key.rpartition("/")[0])

    def is_file(self) -> bool:
        with suppress(FileNotFoundError):
            # Some stores answer for a folder as for an empty object.
            return bool(self.key) and "directory" not in self._call("head_object").get("ContentType", "")
        return False

    def is_dir(self) -> bool:
        return bool(self._first_keys(1)) or not self.key

    def children(self) -> list[str]:
        keys = set()
        for page in self._pages(Delimiter="/"):
            keys |= {entry["Key"] for entry in page.get("Contents", ())}
            keys |= {entry["Prefix"] for entry in page.get("CommonPrefixes", ())}
        return sorted({key[len(self._prefix) :].rstrip("/") for key in keys} - {""})

    def walk(self, *, nested: bool = True) -> Iterator[Entry]:
        for page in self._pages() if nested else self._pages(Delimiter="/"):
            for entry in page.get("Contents", ()):
                if not entry["Key"].endswith("/"):  # which is how consoles mark a folder
                    size, etag = entry["Size"], entry["ETag"].strip('"')
                    yield Entry(entry["Key"][len(self._prefix) :], size, f"{size}:{etag}")

    def open(self) -> BinaryIO:
        head = self._call("head_object")
        return cast(BinaryIO, _Ranges(self, head["ContentLength"], head["ETag"]))

    def read(self) -> bytes:
        return self.get()["Body"]

    def get(self, **options: str) -> dict[str, Any]:
        """The store's answer, with its body read."""

        def send(client: Any) -> dict[str, Any]:
            answer = client.get_object(Bucket=self.bucket, Key=self.key, **options)
            return answer | {"Body": answer["Body"].read()}

        return request(self, send)

    def write(self, data: bytes) -> None:
        if len(data) > PART_BYTES:
            super().write(data)
        else:
            self.put(data)

    def put(self, data: bytes, **condition: str) -> None:
        self._call(
            "put_object", Body=data, Metadata={"sha256": hashlib.sha256(data).hexdigest()}, **condition
        )

    @contextmanager
    def writer(self) -> Iterator[BinaryIO]:
        with tempfile.NamedTemporaryFile() as draft, open(draft.name, "w+b") as stream:
            yield stream
            stream.seek(0)
            extra = {"Metadata": {"sha256": hashlib.file_digest(stream, "sha256").hexdigest()}}
            request(self, lambda s3: s3.upload_file(draft.name, self.bucket, self.key, extra, Config=_UPLOAD))

    def swap(self, data: bytes, expected: bytes | None) -> bool:
        try:
            if expected is None:
                self.put(data, IfNoneMatch="*")
            elif (current := self.get())["Body"] == expected:
                self.put(data, IfMatch=current["ETag"])
            else:
                return False
        except FileNotFoundError:
            return False
        except Changed:
            # A write whose answer was lost is sent again, and then fails on its own effect.
            return self.read() == data
        return True

    def copy_to(self, destination: Location) -> None:
        if not isinstance(destination, S3Path):
            return super().copy_to(destination)
        source = {"Bucket": self.bucket, "Key": self.key}
        return request(self, lambda s3: s3.copy(source, destination.bucket, destination.key, Config=_COPY))

    def delete(self) -> None:
        if self.is_file():
            self._call("delete_object")
        # Deleting changes the listing, so each round takes its first page.
        while keys := self._first_keys(KEYS_AT_ONCE):
            batch = {"Objects": [{"Key": key} for key in keys], "Quiet": True}
            # A batch succeeds even if keys fail. Alone, each is tried again, or says why it cannot be.
            for failed in self._ask("delete_objects", Delete=batch).get("Errors", ()):
                S3Path(self.bucket, failed["Key"])._call("delete_object")

    def claim(self, seconds: float = CLAIM_SECONDS) -> AbstractContextManager[Claim]:
        from factory.storage.lease import leased

        return leased(self, seconds)

    def recorded_sha256(self) -> str:
        return self._call("head_object")["Metadata"].get("sha256") or self.sha256()

    def each[Value, Result](
        self, request: Callable[[Value], Result], values: Iterable[Value]
    ) -> Iterator[Result]:
        # Unlike `Executor.map`, this holds only a few values and results at a time.
        with ThreadPoolExecutor(AT_ONCE) as pool:
            under_way: deque[Future[Result]] = deque()
            for value in values:
                under_way.append(pool.submit(request, value))
                if len(under_way) == AT_ONCE:
                    yield under_way.popleft().result()
            while under_way:
                yield under_way.popleft().result()

    @property
    def _prefix(self) -> str:
        return f"{self.key}/" if self.key else ""

    def _ask(self, operation: str, **arguments: Any) -> dict[str, Any]:
        return request(self, lambda client: getattr(client, operation)(Bucket=self.bucket, **arguments))

    def _call(self, operation: str, **arguments: Any) -> dict[str, Any]:
        return self._ask(operation, Key=self.key, **arguments)

    def _first_keys(self, most: int) -> list[str]:
        """A page may be empty though more follow, as where a versioned bucket has many deleted keys."""
        pages = filter(None, (page.get("Contents") for page in self._pages(MaxKeys=most)))
        return [entry["Key"] for entry in next(pages, ())]

    def _pages(self, **options: Any) -> Iterator[dict[str, Any]]:
        """Unlike boto3's paginator, this goes on from the page that failed."""
        while True:
            page = self._ask("list_objects_v2", Prefix=self._prefix, **options)
            yield page
            if not page["IsTruncated"]:
                return
            options["ContinuationToken"] = page["NextContinuationToken"]


class _Ranges(io.RawIOBase):
    """Fetches only what is read, so that a shard's labels come without its images."""

    def __init__(self, file: S3Path, size: int, etag: str) -> None:
        self._file, self._size, self._etag, self._position = file, size, etag, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def read(self, size: int | None = -1) -> bytes:
        start = self._position
        end = self._size if size is None or size < 0 else min(start + size, self._size)
        if end <= start:
            return b""
        self._position = end
        return self._file.get(Range=f"bytes={start}-{end - 1}", IfMatch=self._etag)["Body"]
