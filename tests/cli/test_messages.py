"""The command's errors, which must make sense to someone who is not writing Python."""

import pickle
import re

import pyarrow as pa
import pytest

import parquet_vec as pv
from parquet_vec.cli.main import main
from tests.support.writers import write

PYTHON = re.compile(r"\w\(|\w=(None|False|\"|parquet)|\boption\b|[a-z]_[a-z]|ParquetFile")
NOT_UTF8 = write({"s": pa.array([b"\xff"]).view(pa.string())})
NUMBER = write({"x": [1]})
WRONG_CHECKSUM = write({"s": ["hello"]}, compression="none", write_page_checksum=True).replace(
    b"hello", b"jello"
)


@pytest.mark.parametrize(
    ("command", "files", "problem"),
    [
        ("meta d", {"f": NUMBER}, "directory"),
        ("pages d/*.parquet", {"f": NUMBER}, "no such file"),
        ("cat d", {"f": NOT_UTF8}, "not UTF-8"),
        ("check d", {"f": NOT_UTF8}, "not UTF-8"),
        ("check d --json", {"f": WRONG_CHECKSUM}, "checksum is wrong"),
        ("stats d", {"f": WRONG_CHECKSUM}, "checksum is wrong"),
        ("schema d", {"a": NUMBER, "b": write({"x": ["one"]})}, "no type holds both"),
        ("cat d", {"k=1/k=2/f": NUMBER}, "two values"),
        ("cat d", {"f": NUMBER, "_delta_log/0": b""}, "Delta Lake"),
        ("schema d", {"f": NUMBER[:-4] + b"PARE"}, "encrypted"),
        ("cat d -f t>2024-01-01", {"f": write({"t": pa.array([1], pa.timestamp("ms", "UTC"))})}, "time zone"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_no_message_names_a_python_function_or_option(tmp_path, monkeypatch, capsys, command, files, problem):
    monkeypatch.chdir(tmp_path)
    for name, data in files.items():
        path = tmp_path / "d" / f"{name}.parquet"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
    assert main(command.split()) != 0
    message = "".join(capsys.readouterr())
    assert problem in message
    assert not PYTHON.search(message.replace('"row_group"', ""))


def test_python_keeps_the_advice_when_an_error_is_repeated_or_pickled():
    batches = pv.iter_batches(NOT_UTF8)
    for _ in range(2):
        with pytest.raises(
            pv.CorruptFileError, match="not UTF-8; name the column in binary_columns"
        ) as caught:
            next(batches)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)
