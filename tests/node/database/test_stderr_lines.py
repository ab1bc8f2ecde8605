import re

import pytest

from tests.node.database.test_statements import split
from tidegate.contract.errors import TidegateError
from tidegate.stores import stderr_lines

HEAD = b"-- MySQL dump 10.13\n"
BODY = b"CREATE TABLE a (\n  b TEXT\n);\nINSERT INTO a VALUES (1,'http://a/b'),\n(2,'it\\'s');\n"
TABLESPACES = (
    b"mysqldump: Error: 'Access denied; you need (at least one of) the PROCESS privilege(s) "
    b"for this operation' when trying to dump tablespaces\n"
)
NOTICES = [
    TABLESPACES,
    b"mysqldump: [Warning] Using a password on the command line interface can be insecure.\n",
    b"/usr/bin/mysqldump: Deprecated program name. It will be removed in a future release, "
    b"use '/usr/bin/mariadb-dump' instead\n",
    b"Warning: Using a password on the command line interface can be insecure.\r\n",
    b"Warning: A partial dump from a server that has GTIDs will by default include the GTIDs of all. If you "
    b"don't want to restore GTIDs, pass --all-databases --triggers --routines --events. \n",
    b"In order to ensure a consistent backup of the database, pass --single-transaction or --source-data. \n",
    b"-- Retrieving table structure for table a...\n",
]
ERRORS = [
    b"mysqldump: Error 2013: Lost connection to server during query when dumping table `a` at row: 5",
    b"mariadb-dump: Couldn't execute 'SHOW EVENTS': Access denied for user 'a'@'%' (1044)",
    b'mysqldump: Got error: 1045: "Access denied" when trying to connect',
    b"mysqldump: Error: 'Got error 28 from storage engine' when trying to dump tablespaces",
]


def words(dump):
    return [text.replace(b"\n\n", b"\n") for _, text in split(dump)]


@pytest.mark.parametrize("notice", NOTICES)
def test_a_notice_of_mysqldumps_is_skipped_wherever_it_lands(notice):
    for at in range(len(BODY) + 1):
        assert words(HEAD + BODY[:at] + notice + BODY[at:]) == words(BODY)


@pytest.mark.parametrize("notice", NOTICES)
def test_a_notice_is_found_across_two_reads(notice):
    start = HEAD + b"x" * 2**16
    for at in range(len(notice)):
        chunks = [start, b"y" * 5000 + notice[:at], notice[at:] + b"z"]
        assert b"".join(stderr_lines.without_messages(iter(chunks))) == start + b"y" * 5000 + b"z"


@pytest.mark.parametrize("error", ERRORS)
def test_an_error_is_refused_with_its_text_wherever_it_lands(error):
    for at in range(len(BODY) + 1):
        with pytest.raises(TidegateError, match="holds an error .*" + re.escape(error.decode())):
            split(HEAD + BODY[:at] + error + b"\n" + BODY[at:])


@pytest.mark.parametrize(
    "line",
    [
        *NOTICES,
        b"Enter password: ",
        b"PHP Deprecated:  Creation of dynamic property; it's in /a.php on line 3\n",
        b"[01-Mar-2026 12:00:00 UTC] PHP Warning:  Undefined variable $a\n",
        b"Success: Exported to '-'.\n",
        b"Connection to old.example closed.\r\n",
        b"C:\\Program Files\\MySQL\\bin\\mysqldump.exe: [Warning] Anything else.\n",
    ],
)
def test_any_tools_warning_is_skipped_between_statements(line):
    assert words(line + BODY + line + BODY + line) == words(BODY * 2)


@pytest.mark.parametrize(
    "line", [*ERRORS, b"PHP Fatal error:  Allowed memory size exhausted", b"Error: This is no WordPress."]
)
def test_any_tools_error_is_refused_between_statements(line):
    with pytest.raises(TidegateError, match="holds an error .*" + re.escape(line.decode())):
        split(BODY + line)


def test_a_post_that_quotes_such_lines_keeps_them():
    lines = b"\n".join([*ERRORS, *NOTICES]).replace(b"'", b"\\'")
    escaped = lines.replace(b"\n", b"\\n").replace(b"\r", b"\\r")
    for head, value in ((HEAD, escaped), (HEAD, ERRORS[0]), (b"", lines)):
        insert = b"INSERT INTO a VALUES ('%s')" % value
        assert [text for _, text in split(head + insert + b";\r\n")] == [insert]


def test_a_notice_whose_start_is_unclear_is_refused_and_not_guessed_at():
    with pytest.raises(TidegateError, match="2>&1"):
        split(HEAD + b"INSERT INTO a VALUES ('/a/opt/lampp/bin/" + TABLESPACES + b"');")
