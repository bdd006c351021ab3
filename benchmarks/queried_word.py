"""How often the parser's queried word fits VidSTG's target.

    python -m benchmarks.queried_word FOLDER [--misses N]

FOLDER holds VidSTG's `*_annotations.json` files, gzipped or not. A statement is right if its
queried word names the target's category. Questions are left out: theirs is always who or what.
"""

import argparse
import gzip
import json
import re
from collections.abc import Iterator
from pathlib import Path

from grounding.language.reading import read_sentence

# Other names for VidOR's categories. The parser never sees these.
_ALSO = {
    "adult": "man men woman women person people lady",
    "child": "children boy girl kid",
    "baby": "babies boy girl infant",
    "watercraft": "boat ship",
    "aircraft": "plane airplane helicopter",
    "bicycle": "bike",
    "cellphone": "phone",
    "sofa": "couch",
    "dish": "plate",
}


def _sentences(file: Path) -> Iterator[tuple[str, set[str]]]:
    data = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
    for record in json.loads(data):
        categories = {thing["tid"]: thing["category"] for thing in record["subject/objects"]}
        for caption in record["captions"]:
            category = categories[caption["target_id"]]
            names = {re.split("_", name)[-1].removesuffix("s") for name in category.split("/")}
            names |= {name + end for name in names for end in ("s", "es")}
            yield caption["description"], names | set(_ALSO.get(category, "").split())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--misses", type=int, default=0, help="how many misses to print")
    arguments = parser.parse_args()
    for file in sorted(arguments.folder.glob("*_annotations.json*")):
        rows = [
            (text, read_sentence(text).alternatives[0].parse.queried_word, names)
            for text, names in _sentences(file)
        ]
        misses = [row for row in rows if row[1] not in row[2]]
        print(f"{file.name}: {1 - len(misses) / len(rows):.2%} of {len(rows)} statements")
        for text, word, names in misses[: arguments.misses]:
            print(f"  {word!r} for {min(names)!r}: {text}")


if __name__ == "__main__":
    main()
