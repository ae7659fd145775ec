import pytest

from catflow.core.config import changed, parse_changes
from catflow.core.errors import InputError
from catflow.core.yaml_reader import parse_yaml

LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
CHAIN = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(60))


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1e-4", 1e-4),
        ("*CO", "*CO"),
        ("[*CO, *OH,*NO, NO]", ["*CO", "*OH", "*NO", "NO"]),
        ("*/POSCAR", "*/POSCAR"),
        ("[010, 110, 0]", ["010", 110, 0]),
        ("[1.10, 1.1, 1.0, 01.5]", ["1.10", 1.1, 1.0, "01.5"]),
        ("[&CO 3, *CO]", [3, 3]),
    ],
)
def test_a_value_means_the_same_in_a_file_and_in_set(text, value):
    assert parse_yaml(f"key: {text}\r\n".encode("utf-16"), "a.yaml") == {"key": value}
    assert parse_changes([f"key={text}"]) == {"key": value}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("*CO,*OH", "put it in quotes"),
        ("a:\n\tb: 1", "line 2: indent with spaces"),
        ("a: Å".encode("cp1252"), "save it as UTF-8"),
        ("- " * 100_000, "over 50 levels"),
        (CHAIN, "over 50 levels"),
        (LAUGHS, "over 5,000,000 characters"),
        ("&a [*a]", "within its own anchor"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_cannot_be_read_names_the_cause(text, cause):
    with pytest.raises(InputError, match=f"^a.yaml: .*{cause}"):
        parse_yaml(text, "a.yaml")


@pytest.mark.parametrize("text", ["password: hunter2: x", "password: hunter2\npassword: hunter2"])
def test_an_error_quotes_no_value(text):
    with pytest.raises(InputError) as raised:
        parse_yaml(text, "a.yaml")
    assert "hunter2" not in str(raised.value)


def test_a_change_stays_out_of_a_section_that_shares_its_anchor():
    data = changed(parse_yaml("a: &x {n: 1}\nb: *x", ""), {"a.n": 2})
    assert data == {"a": {"n": 2}, "b": {"n": 1}}


def test_a_dotted_key_has_the_same_limit():
    with pytest.raises(InputError, match="over 50 levels"):
        changed({}, {"a." * 2000 + "b": 1})
