"""Fits how the default verifier's log odds join the score, and measures that cross-validated.

    python -m benchmarks.verifier SETS ACTIONS_OUT ARCHIVE_OUT FOOTAGE_OUT [--most N]

SETS is as for `benchmarks.default_model`, and each OUT is a job of that set's queries without
`--verify`. Of the rows that such a job would check, a sample of those that the set judges goes to
the verifier. Its answers are kept in each OUT. `FITTED` in `query/verifying/scores.py` has the fit.
"""

import argparse
import time
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.optimize import minimize

from benchmarks.default_model.cases import FOLDS
from benchmarks.default_model.sets import SETS, Sets
from grounding.geometry import Floats, logit
from grounding.index.checks import StoredChecks
from grounding.jobs.planning.checks import hits_to_check
from grounding.language.reading import read_sentence
from grounding.query.verifying.calls import Caller, Footage
from grounding.query.verifying.questions import AnswerGrounder
from grounding.query.verifying.scores import Join
from grounding.query.verifying.settings import VerifierSettings, verifier_settings
from grounding.query.verifying.verifier import Candidate, Verifier
from grounding.results.folder import OutputFolder
from grounding.results.history import History
from grounding.results.hits import Hit, tube_of

_THRESHOLD = 0.5


@dataclass(frozen=True, slots=True)
class Checked:
    """Each array has a value for each hit."""

    is_true: np.ndarray
    scores: Floats
    log_odds: Floats
    weights: Floats  # how many of the set's hits each stands for
    folds: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> "Checked":
        return Checked(*(getattr(self, name)[rows] for name in self.__slots__))


def judged_hits(sets: Sets, name: str, output: OutputFolder, limit: int) -> Iterator[Hit]:
    """With `is_true`. A long video that shows a thing somewhere says nothing of one hit."""
    truth = {
        (case.sentence, case.video.path.name): case.is_true
        for case in sets.cases()
        if case.video.source == name
        and case.group != "sentences"  # each is asked of its own clip alone
        and not (case.group == "crowd" and case.is_true)
    }
    readings = {q["sentence"]: read_sentence(q["sentence"]) for q in sets.queries[name]}
    for hit in hits_to_check(output, History(), readings, limit=limit, threshold=_THRESHOLD):
        video = Path(hit["video"]).name
        if (is_true := truth.get((hit["sentence"], video))) is not None:
            yield hit | {"is_true": is_true, "fold": sets.videos[video].fold}


def check(
    hits: list[Hit], output: OutputFolder, settings: VerifierSettings, caller: Caller, most: int
) -> Checked:
    """Of `most` true hits and `most` false ones."""

    def no_questions() -> None:
        raise AssertionError("the sets ask none")

    checks = StoredChecks(output.location)
    verifier = Verifier(settings, checks, caller.call, AnswerGrounder(no_questions))
    rows = []
    for is_true in (True, False):
        own = sorted((hit for hit in hits if hit["is_true"] == is_true), key=_shuffled)
        for hit in own[:most]:
            footage = Footage(hit["video"], hit["content_hash"], hit["modified_ns"])
            reading = read_sentence(hit["sentence"])
            tube = verifier.refine(
                Candidate(footage, hit["sentence"], reading, tube_of(hit), no_questions)
            )
            if tube.verified is not None:
                odds, weight = logit(np.array(tube.verified)), max(len(own) / most, 1)
                rows.append((is_true, hit["score"], odds, weight, hit["fold"]))
    return Checked(*map(np.array, zip(*rows, strict=True)))


def fit(parts: list[Checked]) -> Join:
    """Each set counts the same."""

    def loss(values: Floats) -> float:
        total = 0.0
        for part in parts:
            logits = logit(joined(Join(*values), part))
            total += np.average(np.logaddexp(0, logits) - part.is_true * logits, None, part.weights)
        return total

    return Join(*minimize(loss, [0.0, 0.0]).x.round(2).tolist())


def joined(join: Join, part: Checked) -> Floats:
    return np.array(list(map(join.score, part.scores, part.log_odds)))


def false_hits(part: Checked, scores: Floats, found: float) -> float:
    """At the highest threshold that finds so many true ones."""
    order = np.argsort(-scores, kind="stable")
    true, false = (np.cumsum((part.weights * own)[order]) for own in (part.is_true, ~part.is_true))
    return float(false[np.searchsorted(true, found - 1e-6)])


def compared(part: Checked, after: Floats, deciding: Floats) -> tuple[float, float, float]:
    """The true hits that `deciding` finds, and the false ones for so many, before and after."""
    found = part.weights[part.is_true & (deciding >= _THRESHOLD)].sum()
    return found, false_hits(part, part.scores, found), false_hits(part, after, found)


def report(part: Checked, after: Floats, deciding: Floats) -> str:
    rng, count = np.random.default_rng(0), len(after)
    samples = rng.integers(count, size=(500, count))
    draws = [compared(part[n], after[n], deciding[n]) for n in samples]
    low, high = np.quantile([1 - now / max(was, 1) for _, was, now in draws], [0.025, 0.975])
    found, was, now = compared(part, after, deciding)
    return (
        f"for {found:.0f} true hits, {was:.0f} false ones become {now:.0f}: "
        f"{1 - now / was:.0%} fewer ({low:.0%} to {high:.0%})"
    )


def _shuffled(hit: Hit) -> int:
    return zlib.crc32(f"{hit['video_id']} {hit['sentence']}".encode())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="SETS")
    parser.add_argument("outputs", nargs=len(SETS), metavar="OUT")
    parser.add_argument("--most", type=int, default=110, help="true hits of a set, and false ones")
    given = parser.parse_args()
    settings, sets, started = (
        verifier_settings(True, None, None, None),
        Sets(given.folder),
        time.time(),
    )
    assert settings is not None
    caller, parts = Caller(settings), []
    for name, output in zip(SETS, map(OutputFolder.of_job, given.outputs), strict=True):
        hits = list(judged_hits(sets, name, output, settings.limit))
        parts.append(check(hits, output, settings, caller, given.most))
    print(f"{(time.time() - started) / sum(len(part.scores) for part in parts):.1f} s a hit")
    joins = [fit([part[part.folds != fold] for part in parts]) for fold in range(FOLDS)]
    for name, part in zip(SETS, parts, strict=True):
        after = np.choose(part.folds, [joined(join, part) for join in joins])
        print(f"{name}, {len(after)} hits checked")
        print("  at the share found without it:", report(part, after, part.scores))
        print("  at the share found with it:", report(part, after, after))
    print(fit(parts))


if __name__ == "__main__":
    main()
