import gzip
import io

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from tidegate.contract.errors import TidegateError
from tidegate.node.database.sql import quoted
from tidegate.stores import statements


def split(dump, max_bytes=2**24):
    return [(line, text.strip()) for line, text in statements.Statements(io.BytesIO(dump), max_bytes, len)]


def test_only_a_delimiter_outside_quotes_and_comments_ends_a_statement():
    dump = (
        b"\xef\xbb\xbf/*M!999999\\- enable the sandbox mode */ \r\n-- it's; a comment\r\n"
        b"/*!40101 SET NAMES utf8 */;\r\n"
        b"SELECT ';\\';', \"';\", `;'` /* ;' */, 1--1 # ;'\n;\n"
        b"DELIMITER $$\nBEGIN a; $b; END$$\ndelimiter ;\nDO 1;-- the end"
    )
    assert split(dump) == [
        (3, b"/*!40101 SET NAMES utf8 */"),
        (4, b"SELECT ';\\';', \"';\", `;'` /* ;' */, 1--1 # ;'"),
        (7, b"BEGIN a; $b; END"),
        (9, b"DO 1"),
    ]


@settings(max_examples=60, derandomize=True, phases=[Phase.generate], deadline=None)
@given(st.lists(st.text("'\\\";,()`\n-#/* é", max_size=30), min_size=1, max_size=30), st.integers(40, 200))
def test_a_long_insert_is_split_between_rows_and_loses_none(values, batch_bytes):
    head = b"INSERT INTO `values (` (`a`) VALUES "
    rows = b",".join(b"(%s,UNHEX('00'))" % quoted(value.encode()) for value in values)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(statements, "BATCH_BYTES", batch_bytes)
        *batches, last = (text for _, text in split(head + rows + b";DO 1;"))
    assert last == b"DO 1" and all(batch.startswith(head + b"(") for batch in batches)
    assert b",".join(batch.removeprefix(head) for batch in batches) == rows


def test_one_endless_insert_comes_in_small_batches():
    sizes = [len(text) for _, text in split(b"INSERT INTO a VALUES " + b"('row'),\n" * 400_000 + b"(1);")]
    assert len(sizes) == 4 and max(sizes) < 1.1 * 2**20


@pytest.mark.parametrize("end", [b"(1,'a", b"(1,'a')", b"(1,'a'),", b"(1", b""])
def test_a_dump_that_stops_inside_a_statement_is_refused(end):
    with pytest.raises(TidegateError, match=r"cut short.* line 2"):
        split(b"DO 1;\nINSERT INTO a VALUES " + end)


def test_a_gzip_that_stops_after_a_whole_statement_is_refused():
    with pytest.raises(TidegateError, match="cut short"):
        cut = gzip.GzipFile(fileobj=io.BytesIO(gzip.compress(b"DO 1;\n")[:-8]))
        list(statements.Statements(cut, 2**24, len))


def test_a_row_that_the_server_would_not_take_is_refused():
    with pytest.raises(TidegateError, match=r"Line 1 .* over 2 MB"):
        split(b"INSERT INTO a VALUES ('" + b"x" * 2**22 + b"');", max_bytes=2**21)


def test_a_client_command_is_refused():
    with pytest.raises(TidegateError, match=r"Line 2 .* not SQL"):
        split(b"DO 1;\n\\! echo hello\n")
