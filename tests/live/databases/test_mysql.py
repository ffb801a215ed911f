"""MySQL's protocol: each way to log in, packets of every size, and a connection's state after an error."""

import pytest
from postgres import PASSWORD
from routes import MYSQL, flat, load, result, save

BOTH = ["mysql", MYSQL]


def asking(options: str, query: str = "SELECT CURRENT_USER() AS me") -> str:
    return f"proc sql; connect to mysql ({options}); select * from connection to mysql ({query}); quit;"


@pytest.mark.parametrize("way", ['sslmode="disable"', 'sslmode="require"', "socket"])
@pytest.mark.parametrize("password", [PASSWORD, "longer than the nonce, and with é" * 2, ""])
@pytest.mark.parametrize("route", BOTH, indirect=True)
def test_a_first_login_and_a_cached_one(route, sas, way, password):
    host = "localhost" if way == "socket" else "127.0.0.1"
    if way == "socket":
        way = f'server="{route.run("SELECT @@socket")[0][0]}"'
    account = f"fresh@'{host}'"
    route.run(f"DROP USER IF EXISTS {account}; CREATE USER {account} IDENTIFIED BY '{password}'")
    place = f'server="127.0.0.1" port={route.server.port} {way} user=fresh'
    assert "denied" in sas(asking(f'{place} password="wrong"'), codes=(2,)).log
    assert sas(asking(f'{place} password="{password}"') * 2).listing.count("fresh@") == 2


@pytest.mark.parametrize("route", [MYSQL], indirect=True)
def test_a_login_method_that_is_lacking_is_named(route, sas):
    route.run("CREATE USER IF NOT EXISTS old@'127.0.0.1' IDENTIFIED WITH sha256_password BY 'abc'")
    log = sas(asking(f"{route.options} user=old password=abc"), codes=(2,)).log
    assert "does not support MySQL's login method sha256_password" in flat(log)


@pytest.mark.parametrize("route", BOTH, indirect=True)
def test_rows_around_the_size_of_a_chunk_are_whole(route, sas, tmp_path):
    # The second row's packet is exactly one chunk, and the third's length takes nine bytes.
    lengths = [300, 2**24 - 11, 2**24 + 70_000, 0]
    route.run("CREATE TABLE t (id INTEGER PRIMARY KEY, body LONGTEXT)")
    route.insert(
        "t", [(n, f"LEFT(REPEAT('{n}xy', 6000000), {length})") for n, length in enumerate(lengths)]
    )
    sas(route.start('sslmode="disable"') + load("t", "numReadNodes=1") + save("t", "saved"))
    query = "SELECT id, LENGTH(body), SHA2(body, 256) FROM {} ORDER BY id"
    assert route.run(query.format("saved")) == route.run(query.format("t"))
    assert [len(body) for body in result(tmp_path)["body"]] == lengths


@pytest.mark.parametrize("route", BOTH, indirect=True)
def test_a_connection_goes_on_after_an_error(route, sas, tmp_path):
    route.run("CREATE TABLE t (n INTEGER PRIMARY KEY); INSERT INTO t VALUES (1), (2), (3)")
    route.run("CREATE PROCEDURE two() BEGIN SELECT 7 AS n; SELECT 8; END")
    fails_late = "SELECT (SELECT n FROM t u WHERE u.n <= t.n) FROM t ORDER BY n"
    log = sas(
        f"""{route.start()} proc sql noerrorstop; connect using lib;
        select * from connection to lib ({fails_late});
        select * from connection to lib (SELECT ?);
        execute (INSERT INTO t VALUES (4); SELECT 1; DROP TABLE absent) by lib;
        create table out.called as select * from connection to lib (CALL two());
        create table out.result as select * from connection to lib (SELECT MAX(n) AS n FROM t);""",
        codes=(2,),
    ).log
    assert all(said in flat(log) for said in ["more than 1 row", "has a ?", "absent"])
    assert (result(tmp_path, "called"), result(tmp_path)) == ({"n": [7]}, {"n": [4]})


@pytest.mark.parametrize("route", ["mysql"], indirect=True)
def test_pass_through_sends_no_file(route, sas, tmp_path):
    route.run("CREATE TABLE t (n INTEGER)")
    (tmp_path / "own.txt").write_text("1\n")
    statement = "execute (LOAD DATA LOCAL INFILE 'own.txt' INTO TABLE t) by lib;"
    log = sas(f"{route.start()} proc sql; connect using lib; {statement}", codes=(2,)).log
    assert "does not support LOAD DATA LOCAL" in flat(log)
    assert route.run("SELECT * FROM t") == []


@pytest.mark.parametrize("route", [MYSQL], indirect=True)
def test_a_password_too_long_for_the_server_s_key_needs_tls(route, sas):
    password = "x" * 230
    route.run(f"CREATE USER IF NOT EXISTS wordy@'127.0.0.1' IDENTIFIED BY '{password}'")
    login = f'{route.options} user=wordy password="{password}" database=""'
    assert "Connect with TLS" in flat(sas(asking(f"{login} sslmode=disable"), codes=(2,)).log)
    assert "wordy@" in sas(asking(login)).listing


@pytest.mark.parametrize("mode", ["", "NO_BACKSLASH_ESCAPES,ANSI_QUOTES"])
@pytest.mark.parametrize("route", BOTH, indirect=True)
def test_inserted_text_stays_text_in_any_mode(route, sas, mode):
    texts = [b"\\", b"a\\'); --", b'it\'s "so"', b"\0\x1a\n\r", "é😀".encode(), b"\\N", b"NULL"]
    rows = "".join(f"id = {n}; s = '{text.hex()}'x; output;" for n, text in enumerate(texts))
    [(old_mode, may_load)] = route.run("SELECT @@GLOBAL.sql_mode, @@GLOBAL.local_infile")
    route.run(f"SET GLOBAL local_infile = 0, GLOBAL sql_mode = '{mode}'")
    try:
        sas(f"{route.start()} data lib.t; length s $ 20; {rows} run;")
        log = sas(f"{route.start()} data lib.u; s = 'ff'x; run;", codes=(2,)).log
    finally:
        route.run(f"SET GLOBAL local_infile = {may_load}, GLOBAL sql_mode = '{old_mode}'")
    assert [bytes.fromhex(s) for (s,) in route.run("SELECT HEX(s) FROM t ORDER BY id")] == texts
    assert ("not UTF-8" in flat(log), route.tables()) == (True, ["t"])
