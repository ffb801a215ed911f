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
