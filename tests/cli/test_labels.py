"""Label files as people save them."""

import pytest

from jacl.cli.inputs.labels import read_labels
from jacl.cli.output.terminal import UsageError

FORMS = """{};{}/{}) {}/{} - {}/{}-{}/{}|{}/{} = {}/[{}] {}/({}) {}/{:03} {}/{}.0,{}/{:.18e} {}/"""
FORMS += """{},"{}"/"{}","{}"/"{},{}"/{}: '{}',/{1},{0}/{1}\t{0}/{1}: {0}/{1} {0}"""


@pytest.fixture
def labels(tmp_path):
    def labels(content, classes=3):
        (tmp_path / "labels.txt").write_bytes(content)
        return read_labels(tmp_path / "labels.txt", classes)

    return labels


@pytest.mark.parametrize(
    "content",
    [
        b"cat\nsea lion\ndog",
        b"cat\rsea lion\rdog\r",
        "cat \r\nsea lion\r\ndog\r\n\r\n".encode("utf-8-sig"),
        "cat\nsea lion\ndog".encode("utf-16"),
        "0 cat\r\n1 sea lion\r\n2 dog".encode("utf-8-sig"),
        b"2: dog\n1:sea lion\n\n0: cat",
        b"0,cat\n1,sea lion\n2,dog",
        b"1. cat\n2. sea lion\n3. dog",
        b"3\tdog\n1\tcat\n2\tsea lion",
        b"\ncat\n\nsea lion\n \ndog",
        b"cat\r\r\nsea lion\r\r\ndog\r\r\n",
        b'"cat"\n"sea lion"\n"dog"',
        b"'cat',\n'sea lion',\n'dog'",
        b"cat;;\nsea lion;;\ndog;;\n;;",
        b"Label\ncat\nsea lion\ndog",
        b"# Our animals\ncat\nsea lion\ndog",
        b"Animals\n\nid name\n0 cat\n1 sea lion\n2 dog",
        b",0\n0,cat\n1,sea lion\n2,dog",
        b'index,mid,display_name\n0,/m/01,cat\n1,/m/02,"sea lion"\n2,/m/03,dog\n,,',
        b"sep=;\nname;count;id\ndog;7;2\ncat;7;0\nsea lion;7;1",
        b'id,name\n0,cat\n1,"sea\nlion"\n2,dog',
        b'```json\n// Animals\n["cat", "sea lion", "dog"]\n```',
        b'["cat", "sea lion", "dog"]',
        b"{0: 'cat',\n 1: 'sea lion',\n 2: 'dog'}",
        b'{"dog": 2, "cat": 0, "sea lion": 1}',
        b'{"id2label": {"0": "cat", "1": "sea lion", "2": "dog"}}',
        *(
            "\n".join(form.format(*pair) for pair in [(2, "dog"), (0, "cat"), (1, "sea lion")]).encode()
            for form in FORMS.split("/")
        ),
    ],
)
def test_label_files(labels, content):
    assert labels(content) == ["cat", "sea lion", "dog"]


def test_labels_keep_their_places(labels):
    assert labels(b"0 cat\n2 dog") == ["cat", "class 1", "dog"]
    assert labels(b"1 euro\n2 euro\n5 euro") == ["1 euro", "2 euro", "5 euro"]
    assert labels(b"\na\x0cb\nc") == ["", "a\x0cb", "c"]
    assert labels(b"1 cat\n2 dog\n4 fox", 4) == ["cat", "dog", "class 2", "fox"]
    assert labels(b'0,"cat, tabby"\n1,dog, hound\n2,"a ""fox"""') == ["cat, tabby", "dog, hound", 'a "fox"']


@pytest.mark.parametrize(
    "names",
    [
        ["none", "1 finger", "2 fingers"],
        ["digit 1", "digit 0", "digit 2"],
        ["0-9", "10-19", "20-29"],
        ["1", "2", "0"],
        ["#", ",", '"'],
        ["'tis", "jack-o'-lantern", "class"],
        ["name", "date", "address"],
        ["n01 tench, Tinca tinca", "n02 goldfish", "n03 shark, white shark"],
    ],
)
def test_names_that_look_like_something_else_stay(labels, names):
    assert labels("\n".join(names).encode()) == names


@pytest.mark.parametrize(
    "content", [b"1 a\n2 b\n3 c", b"1 a\n3 b", b"1 a\n2 b\n3 c\n4 d", b"id,name\n1,a\n2,b\n3,c\n4,d"]
)
def test_a_short_list_that_counts_from_1_is_refused(labels, content):
    with pytest.raises(UsageError, match="but the model has 5 classes: if index 1 is the second class"):
        labels(content, 5)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "it has 0 labels"),
        (b"cat\ndog", "it has 2 labels, but the model has 3 classes: the first class may be a background"),
        (b"0 cat\n1 dog", "it has 2 labels"),
        (b"caf\xe9\nb\nc", "byte 3 is not UTF-8"),
    ],
)
def test_label_files_that_do_not_fit(labels, content, message):
    with pytest.raises(UsageError, match=message):
        labels(content)
