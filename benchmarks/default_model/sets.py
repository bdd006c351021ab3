"""The three labelled sets, read from their folders as cases.

Each folder has `videos`, `queries.jsonl` and `answers.jsonl`. That of the actions also has
`labels.jsonl`, and that of the archive `absent.txt`.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.default_model.cases import ActionClip, Case, Video, fold_of, keys_of

SETS = ("actions", "archive", "footage")
Record = dict[str, Any]


def records(file: Path) -> list[Record]:
    return [json.loads(line) for line in file.read_text().splitlines()]


class Sets:
    def __init__(self, folder: Path) -> None:
        self.folder, labels = folder, records(folder / "actions/labels.jsonl")
        self.queries = {name: records(folder / name / "queries.jsonl") for name in SETS}
        sentences = {q["id"]: q["sentence"] for name in SETS for q in self.queries[name]}
        self.answers = {
            name: [
                a | {"sentence": sentences[a["id"]]}
                for a in records(folder / name / "answers.jsonl")
            ]
            for name in SETS
        }
        self.absent = (folder / "archive/absent.txt").read_text().splitlines()
        self.videos = {
            path.name: Video(path, name, fold_of(path.name))
            for name in SETS
            for path in sorted((folder / name / "videos").rglob("*.mp4"))
        }
        self.clips = []
        for label in labels:
            path = folder / "actions" / label["video"]
            video = self.videos[path.name] = Video(path, "actions", fold_of(label["film"]))
            self.clips.append(
                ActionClip(video, label["sentence"], label["action"], keys_of(label["boxes"]))
            )
        action_of = {clip.video.path.name: clip.action for clip in self.clips}
        asked = self.group("actions", "actions")
        self.wording = {action_of[a["yes"][0]]: a["sentence"] for a in asked}
        # Actions that often go together, such as running and kicking, say nothing of each other.
        self.excludes = {action_of[a["yes"][0]]: {action_of[v] for v in a["no"]} for a in asked}

    def group(self, name: str, group: str) -> list[Record]:
        return [answer for answer in self.answers[name] if answer["group"] == group]

    def named(self, *prefixes: str) -> list[Video]:
        return [video for name, video in self.videos.items() if name.startswith(prefixes)]

    def asked(self, name: str) -> Iterator[tuple[str, Case]]:
        """Each query's id, with each video that its answer judges it on. `is_true` is not set."""
        topics = {sentence: action for action, sentence in self.wording.items()}
        topics |= {clip.sentence: clip.action for clip in self.clips}
        scenes = {"captions": self.named("web"), "absent": self.named("mall")}
        for answer in self.answers[name]:
            keys = ("yes", "no", "rivals", "spans_s", *(["boxes"] if name == "archive" else []))
            videos = [self.videos[video] for key in keys for video in answer.get(key, ())]
            if name == "footage":
                videos = scenes.get(answer["group"], scenes["absent"])
            elif "video" in answer:
                videos = [self._shown_in(answer)]
            sentence = answer["sentence"]
            for video in dict.fromkeys(videos):
                yield (
                    answer["id"],
                    Case(answer["group"], video, sentence, True, topics.get(sentence, "")),
                )
        for number, sentence in enumerate(self.absent if name == "archive" else ()):
            for video in self.named("street"):
                yield f"absent-{number}", Case("absent", video, sentence, True)

    def _shown_in(self, answer: Record) -> Video:
        """A pair of clips is held out with the one that is asked for, known by its heights."""
        video, heights = self.videos[answer["video"]], keys_of(answer["boxes"])[:3, 2::2]
        clip = next(clip for clip in self.clips if np.array_equal(clip.keys[:3, 2::2], heights))
        shown = Video(video.path, video.source, clip.video.fold)
        shown.entry = video.entry
        return shown

    def cases(self) -> Iterator[Case]:
        yield from self._of_actions()
        yield from self._of_archive()
        yield from self._of_footage()

    def _of_actions(self) -> Iterator[Case]:
        for clip in self.clips:
            yield Case("sentences", clip.video, clip.sentence, True, clip.action, clip.keys)
            for action, sentence in self.wording.items():
                if action == clip.action:
                    yield Case("actions", clip.video, sentence, True, action, clip.keys)
                elif clip.action in self.excludes[action]:
                    yield Case("actions", clip.video, sentence, False, action)

    def _of_archive(self) -> Iterator[Case]:
        for answer in self.answers["archive"]:
            group = {"captions": "photographs", "actions": "events"}.get(
                answer["group"], answer["group"]
            )
            sentence, spans_s = answer["sentence"], answer.get("spans_s", {})
            for name in dict.fromkeys([*answer.get("yes", ()), *spans_s]):
                yield Case(group, self.videos[name], sentence, True, span_s=spans_s.get(name))
            for name in dict.fromkeys([*answer.get("no", ()), *answer.get("rivals", ())]):
                yield Case(group, self.videos[name], sentence, False)
            for name, box in answer.get("boxes", {}).items():
                yield Case(group, self.videos[name], sentence, True, keys=keys_of([[0, *box]]))
        for video in self.named("street"):
            yield from (Case("absent", video, sentence, False) for sentence in self.absent)

    def _of_footage(self) -> Iterator[Case]:
        for answer in self.answers["footage"]:
            if answer["group"] == "captions":
                for video in self.named("web"):
                    is_own = video.path.name == answer["video"]
                    yield Case("captions", video, answer["sentence"], is_own)
            else:
                is_true = answer["group"] == "present"
                yield Case("crowd", self.videos["mall.mp4"], answer["sentence"], is_true)
