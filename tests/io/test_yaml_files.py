import json
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from grounding.bundles.recipe import Recipe, read_recipe
from grounding.errors import InputError
from grounding.jobs.spec import make_spec
from grounding.query.queries import read_queries
from grounding.training.config import TrainingConfig, read_config

ROOT = Path(__file__).parents[2]


def spec_of(folder, text):
    (folder / "job.yaml").write_text(f"sources: v\n{text}\n")
    return make_spec(str(folder / "job.yaml"))


@given(
    st.sampled_from("007 no On 1e3 1.50 0x1F 1:30 2024-13-01 2024-01-01 1_0 .inf =".split())
    | st.from_regex(r"[0-9][0-9_.:e+-]{0,8}[0-9]", fullmatch=True)
)
def test_a_key_that_takes_text_gets_what_was_typed(tmp_path_factory, typed):
    text = f"output: {typed}\nsentences:\n- sentence: a cat\n  id: {typed}\n- {typed}"
    spec = spec_of(tmp_path_factory.mktemp("spec"), text)
    values = [spec.output, spec.sentences[0].id, spec.sentences[1].sentence]
    assert [(type(value), value) for value in values] == [(str, typed)] * 3


@pytest.mark.parametrize(
    ("typed", "seconds"),
    [
        ("010", 10),
        ("1:30", 90),
        ("01:00:30.5", 3630.5),
        ("1e3", 1000),
        ("1_000", 1000),
        ("~", None),
    ],
)
def test_a_time_is_read_as_in_a_query_file(tmp_path, typed, seconds):
    spec = spec_of(tmp_path, f"output: o\nsentences:\n- sentence: a cat\n  start_s: {typed}")
    assert read_queries([spec.sentences[0].model_dump()], None)[0].start_s == seconds


@pytest.mark.parametrize(
    ("key", "typed", "value"),
    [
        ("format_version", "1", 1),
        ("limit", "010", 10),
        ("limit", "0x10", 16),
        ("limit", "1e3", 1000),
        ("limit", "null", None),
        ("top_k", "+3", 3),
        ("strict", "yes", True),
        ("strict", "Off", False),
        ("segment_s", "1:30", 90),
        ("threshold", ".25", 0.25),
        ("index", "", None),
        ("index", json.dumps("🎥"), "🎥"),
    ],
)
def test_numbers_booleans_and_null_keep_their_meaning(tmp_path, key, typed, value):
    assert getattr(spec_of(tmp_path, f"output: o\n{key}: {typed}"), key) == value


def test_anchors_and_merge_keys_work(tmp_path):
    text = "output: o\npools:\n  link: &a {min: 2, max: 3}\n  model: &b {<<: *a, max: 4}\n"
    pools = spec_of(tmp_path, f"{text}  decode: *b\n  select: {{<<: [*b, *a], min: 1}}").pools
    sizes = [(pool.min, pool.max) for pool in (pools.link, pools.model, pools.decode, pools.select)]
    assert sizes == [(2, 3), (2, 4), (2, 4), (1, 4)]


def test_the_shipped_files_mean_what_plain_yaml_says():
    for folder, kind, read in (
        ("configs", TrainingConfig, read_config),
        ("export", Recipe, read_recipe),
    ):
        files = list((ROOT / folder).glob("*.yaml"))
        assert files
        for file in files:
            assert read(str(file)) == kind.model_validate(yaml.safe_load(file.read_text()))


def aliases(item, levels):
    lines = (f"k{n + 1}: &a{n + 1} {item.replace('*', f'*a{n}')}" for n in range(levels))
    return "k0: &a0 {x: y}\n" + "\n".join(lines)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("index: " + "[" * 5000, "nested too deeply"),
        (aliases("[*]", 200), "nested too deeply"),
        (aliases("[*, *, *, *, *, *, *, *, *]", 9), "aliases expand"),
        (aliases("{<<: [*, *, *, *, *, *, *, *, *]}", 9), "aliases expand"),
        (aliases("[*, *, *, *, *, *, *, *, *]", 4) + "\ntop_k: *a4\nindex: *a4", "top_k is"),
        ("index: &a [*a]", "line 3 .*inside what it names"),
        ("pools: &a {<<: *a}", "inside what it names"),
        ("limit: 2024-13-01", "\"limit\" is '2024-13-01'"),
        ("limit: " + "9" * 5000, '"limit" is'),
        ("strict: !!bool maybe", '"strict" is'),
        ('index: "\\UFFFFFFFF"', "not valid YAML"),
        ("index: *" + "a" * 5000, "undefined alias"),
        ("\n".join(f"key{n}: 1" for n in range(100)), "92 more faults"),
    ],
    ids=range(13),
)
def test_a_huge_or_endless_spec_gives_a_short_error(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause) as error:
        spec_of(tmp_path, f"output: o\n{text}")
    assert len(str(error.value)) < 1000
