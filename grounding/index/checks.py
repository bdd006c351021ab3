"""What a verifier has said, kept by footage in an index or an output."""

import hashlib
import json
import re
from contextlib import suppress
from dataclasses import dataclass

from grounding.io.storage import Location

CHECKS = "checks"
CHECK_NAME = re.compile(r"[0-9a-f]{32}\.json")


@dataclass(frozen=True, slots=True)
class StoredChecks:
    """Damage, or a folder that cannot be written, only costs calls."""

    root: Location

    def get(self, content_hash: str, key: object) -> float | str | None:
        with suppress(OSError, ValueError):
            if isinstance(answer := json.loads(self._file(content_hash, key).read()), float | str):
                return answer
        return None

    def put(self, content_hash: str, key: object, answer: float | str) -> None:
        with suppress(OSError):
            self._file(content_hash, key).write(json.dumps(answer).encode())

    def _file(self, content_hash: str, key: object) -> Location:
        name = hashlib.sha256(json.dumps(key).encode()).hexdigest()[:32]
        return self.root / CHECKS / content_hash / f"{name}.json"
