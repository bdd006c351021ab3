"""Files of verdicts that may change while an index is being searched."""

from grounding.errors import InputError
from grounding.io.storage import Location
from grounding.labels.matching import VideoMatcher
from grounding.labels.reading import Label
from grounding.query.learning.verdicts import Notes, Verdicts, read_corrections
from grounding.query.learning.videos import IndexedVideo


class CorrectionFiles:
    """`marks` is where a review page saves verdicts. It need not exist, and has the last word."""

    def __init__(self, path: str | None = None, *, marks: Location | None = None) -> None:
        given = [Location.parse(path)] if path else []
        self._files = [file for file in given if file != marks] + ([marks] if marks else [])
        if given and given[0] != marks and not given[0].exists():
            raise InputError(f"cannot read the corrections {given[0]}: there is no such file.")
        self._marks, self._notes = marks, Notes()
        self._read: tuple[object, Verdicts] | None = None

    def __bool__(self) -> bool:
        return bool(self._files)

    def verdicts(self, videos: VideoMatcher[IndexedVideo]) -> Verdicts:
        state = videos, [_version(file) for file in self._files]
        if self._read is None or self._read[0] != state:
            labels = [label for file in self._files for label in self._labels(file, videos)]
            self._read = state, Verdicts(labels, videos, self._notes)
        return self._read[1]

    def _labels(self, file: Location, videos: VideoMatcher[IndexedVideo]) -> list[Label]:
        if file != self._marks:
            return read_corrections(str(file), videos, self._notes)
        try:
            return read_corrections(str(file), videos, self._notes) if file.exists() else []
        except InputError as error:  # the page's own file may hold other things so far
            self._notes.say(str(error))
            return []


def _version(file: Location) -> object:
    try:
        return file.version()
    except OSError:  # reading it says why
        return None
