import pytest
from hypothesis import given
from hypothesis import strategies as st

from grounding.errors import InputError
from grounding.io.storage import Location
from grounding.io.tables import read_text


def read(folder, data):
    (folder / "q.txt").write_bytes(data)
    return read_text(Location.parse(folder / "q.txt"))


@given(
    st.text(
        st.characters(exclude_categories=["Cs", "Cc"], exclude_characters="\ufeff"), max_size=12
    ),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_unicode_comes_back_as_it_was_written(tmp_path_factory, text, encoding):
    assert read(tmp_path_factory.mktemp("text"), f"a {text}".encode(encoding)) == f"a {text}"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize(
    "text", ["a cat", "a tram in Łódź", "charset=cp1252 é", "a »", "a cat 二Ч"]
)
def test_a_certain_encoding_gets_no_note(tmp_path, caplog, text, encoding):
    assert (read(tmp_path, text.encode(encoding)), caplog.messages) == (text, [])


@pytest.mark.parametrize(
    ("encoding", "name"),
    [
        *(("cp1252", n) for n in ("Renée", "Müller", "François", "Søren", "São Paulo", "a café")),
        ("cp1252", "a crème brûlée"),
        *(("cp1252", name) for name in ("José", "Zoë", "Peña", "the “exit” sign", "a €20 note")),
        *(("cp1250", name) for name in ("Łódź", "Wrocław", "Dvořák", "Győr", "Košice")),
        ("cp1251", "Москва"),
        ("shift_jis", "田中さん"),
        ("gbk", "天安门广场"),
    ],
)
@pytest.mark.parametrize(
    "form",
    [
        "a tram in {}",
        "a man walks past {}\r\na dog runs on the grass\r\na red car stops at the gate\r\n",
        "id,sentence\r\n1,a woman in a red coat\r\n2,a tram near {} at night\r\n",
    ],
    ids=["line", "lines", "table"],
)
def test_one_foreign_name_in_a_short_file_is_read_right(tmp_path, form, encoding, name):
    assert read(tmp_path, form.format(name).encode(encoding)) == form.format(name)


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1252", "un niño pequeño"),
        ("cp1252", "un vélo"),
        ("cp1252", "l\u2019œuf"),
        ("cp1250", "mężczyzna w żółtej kurtce"),
        ("cp1251", "красная машина едет по улице"),
        ("cp1253", "ένα κόκκινο αυτοκίνητο στον δρόμο"),
        ("cp1254", "köpeğiyle yürüyen yaşl\u0131 bir adam"),
        ("cp1255", "מכונית אדומה נוסעת ברחוב"),
        ("cp1256", "سيارة حمراء تسير في الشارع"),
        ("shift_jis", "赤い車。"),
        ("cp949", "빨간 자동차가 길을 달린다"),
        ("gbk", "一辆红色的汽车在路上行驶"),
        ("big5", "一輛紅色的汽車在路上行駛"),
        ("utf-16-le", "a tram in Łódź"),
        ("utf-8", ""),
    ],
)
def test_a_sentence_is_read_in_the_encoding_of_its_language(tmp_path, encoding, text):
    assert read(tmp_path, text.encode(encoding)) == text


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_an_accent_at_the_end_of_a_long_file_is_read_right(tmp_path, encoding):
    text = "a red car\n" * 50_000 + "a tram in Zürich\n"
    assert read(tmp_path, text.encode(encoding)) == text


def test_a_guess_is_said_with_a_line_as_it_was_read(tmp_path, caplog):
    read(tmp_path, "a cat\r\na tram in Łódź\r\n".encode("cp1250"))
    (message,) = caplog.messages
    assert 'cp1250, in which line 2 reads "a tram in Łódź"' in message
    assert "as UTF-8" in message


@pytest.mark.parametrize(
    "data",
    [bytes(range(256)), "a cat".encode("utf-16")[:-1], b"a red car\n" * 50 + b"\0"],
    ids=["binary", "cut off", "padded"],
)
def test_bytes_that_are_not_text_are_refused_with_the_remedy(tmp_path, data):
    with pytest.raises(InputError, match="Save it as UTF-8"):
        read(tmp_path, data)
