"""Logins, TLS, secrets, and what is pushed down to the database."""

import random
import subprocess

import pytest
from driving import free_port
from postgres import PASSWORD
from routes import ALL, SERVERS, flat, load, result

VALUES = {
    "whole": (
        "BIGINT",
        [-3, 0, 2, 2**53, 2**53 + 1, None],
        ["-3", "0", "1.5", "2", "9007199254740992", "."],
    ),
    "price": (
        "DECIMAL(8,2)",
        ["0.10", "0.30", "-2.50", None],
        ["0.1", "0.3", "-2.5", "0.105", "."],
    ),
    "fine": ("DECIMAL(30,20)", ["0.1", "0.10000000000000000001", "1", None], ["0.1", "1", "."]),
    "reals": (
        "DOUBLE PRECISION",
        ["0.1", "0.30000000000000004", "0.3", "0", None],
        ["0.1", "0.3", "0", "."],
    ),
    "narrow": ("FLOAT4", ["0.1", "0.5", None], ["0.1", "0.5"]),
    "day": ("DATE", ["'1960-01-01'", "'2020-02-29'", None], ["0", "0.5", "'29feb2020'd", "."]),
    "moment": (
        "TIMESTAMP(6)",
        ["'2020-02-29 01:02:03.000001'", "'2020-02-29 01:02:03'", None],
        ["'29feb2020:01:02:03'dt", "."],
    ),
    "word": (
        "VARCHAR(9)",
        ["'a'", "'A'", "'a  '", "' a'", "''", "'  '", "'é'", "'a\t'", None],
        ["'a'", "'A '", "' '", "'é'", "'e'"],
    ),
}
READ_AS_MISSING = {
    "postgres": {
        "price": "'NaN'",
        "reals": "'Infinity'",
        "narrow": "'NaN'",
        "day": "'infinity'",
        "moment": "'infinity'",
    },
    "mysql": {"day": "'2021-02-30'", "moment": "'0000-00-00'"},
    "sqlite": {"reals": "9e999"},
}


@pytest.mark.parametrize("route", ALL, indirect=True)
def test_where_gives_the_rows_that_it_gives_in_memory(route, sas, tmp_path):
    chance, odd = random.Random(5), READ_AS_MISSING[route.dialect]
    columns = ", ".join(f"{name} {kind} NULL" for name, (kind, _, _) in VALUES.items())
    route.run(f"CREATE TABLE t (id INTEGER, {columns})")
    route.insert(
        "t",
        [
            (
                row,
                *(
                    chance.choice([*values, odd.get(name)])
                    for name, (_, values, _) in VALUES.items()
                ),
            )
            for row in range(200)
        ],
    )

    def comparison():
        name = chance.choice([*VALUES])
        first, second = chance.choices(VALUES[name][2], k=2)
        return chance.choice(
            [f"{name} {sign} {first}" for sign in ["=", "^=", "<", "<=", ">", ">="]]
            + [f"{name} in ({first}, {second})", f"{name} is missing"]
        )

    def condition():
        return chance.choice(["{}", "{}", "not ({})", "{} and {}", "{} or {}"]).format(
            comparison(), comparison()
        )

    conditions = [
        condition() for _ in range(120 if route.srctype in ("postgres", "mysql", "sqlite") else 25)
    ]
    steps = (
        f"data out.pushed{place}; set lib.t(where=({where})); keep id; run; data out.local{place}; set t(where=({where})); keep id; run;"
        for place, where in enumerate(conditions)
    )
    sas(
        route.start('traceFile="trace.log"') + "data t; set lib.t; run;" + "".join(steps),
        codes=(0, 1),
    )
    for place, where in enumerate(conditions):
        assert result(tmp_path, f"pushed{place}") == result(tmp_path, f"local{place}"), where
    reads = [
        line
        for line in (tmp_path / "trace.log").read_text().splitlines()
        if "slice 1: Sql=`SELECT " in line
    ]
    assert sum(" WHERE " in line for line in reads) > len(conditions) / 3
    assert sum("moment" in line for line in reads) < len(conditions) / 2


@pytest.mark.parametrize("route", SERVERS, indirect=True)
def test_no_password_reaches_a_log_trace_or_result(route, sas, tmp_path):
    route.run("CREATE TABLE t (n INTEGER)")
    uses = "options source; caslib db list; libname lib list; proc contents data=lib.t; run; proc cas; table.caslibInfo / verbose=true; table.fileInfo; quit;"
    start = route.start('traceFile="trace.log"').replace("nosource", "source")
    good = sas(start + load("t") + uses)
    wrong = sas(start.replace(PASSWORD, PASSWORD + "x") + load("t"), codes=(2,))
    closed = sas(start.replace(str(route.server.port), str(free_port())) + load("t"), codes=(2,))
    assert "denied" in wrong.log or "password authentication failed" in flat(wrong.log)
    for text in [
        good.log,
        good.listing,
        wrong.log,
        closed.log,
        (tmp_path / "trace.log").read_text(),
    ]:
        assert PASSWORD not in text


def test_the_macro_traces_show_no_password(route, sas):
    program = f"""%let login = {route.options}; options mprint mlogic symbolgen;
        %macro connect(login); libname lib postgres &login; %mend; %connect(login=&login)"""
    log = sas(program).log
    assert all(trace in log for trace in ["MPRINT", "MLOGIC", "SYMBOLGEN"])
    assert PASSWORD not in log


def test_credentials_come_from_a_domain_a_url_or_conopts(pg, sas, tmp_path):
    pg.run("CREATE SCHEMA other; CREATE TABLE other.t AS SELECT 7 AS n")
    (tmp_path / "caslet.toml").write_text(
        f'[authdomains.shop]\nusername = "{pg.user}"\npassword = "{pg.password}"\n'
    )
    place = f'server="{pg.host}" port={pg.port} database={pg.database}'
    log = sas(
        f"""libname a postgres {place} authdomain="shop" schema=OTHER bulkload=yes;
        libname b jdbc url="jdbc:postgresql://{pg.host}:{pg.port}/{pg.database}?currentSchema=other" driverclass="org.postgresql.Driver" authdomain="shop";
        libname c postgres conopts="host={pg.host};port={pg.port};dbname={pg.database};UID={pg.user};PWD={{{pg.password}}}";
        data _null_; set a.t b.T c.t(schema=other); total + n; put total=; run;""",
        "--config",
        "caslet.toml",
    ).log
    assert "total=21" in log
    assert "BULKLOAD only tunes" in log


@pytest.mark.parametrize(
    ("options", "is_encrypted"),
    [
        ('sslmode="disable"', False),
        ("", True),
        ('sslmode="verify-full" sslrootcert="{}/root.crt"', True),
        ('sslmode="verify-ca" sslrootcert="{}/root.crt"', True),
        ('sslmode="verify-ca" sslrootcert="{}/root.crt" server="localhost"', True),
        ('sslmode="verify-full" sslrootcert="{}/root.crt" server="localhost"', None),
        ('sslrootcert="{}/other.crt"', None),
        ('sslmode="verify-full"', None),
    ],
)
@pytest.mark.parametrize("route", ["postgres", "mysql"], indirect=True)
def test_tls(route, sas, tmp_path, certificates, options, is_encrypted):
    state = {
        "postgres": "SELECT ssl::int AS tls FROM pg_stat_ssl WHERE pid = pg_backend_pid()",
        "mysql": "SELECT variable_value <> '' AS tls FROM information_schema.session_status WHERE variable_name = 'Ssl_cipher'",
    }[route.dialect]
    program = f"""libname out parquet "."; proc sql; connect to {route.srctype} as db ({route.options} {options.format(certificates)});
        create table out.result as select * from connection to db ({state}); quit;"""
    if is_encrypted is None:
        assert "certificate" in sas(program, codes=(2,)).log
    else:
        sas(program)
        assert result(tmp_path) == {"tls": [int(is_encrypted)]}


def test_a_password_is_proved_by_scram(pg, sas):
    pg.run(f"DROP ROLE IF EXISTS scram; CREATE ROLE scram LOGIN PASSWORD '{PASSWORD}'")
    query = "select * from connection to postgres (SELECT current_user)"
    program = f'proc sql; connect to postgres ({pg.options} username="scram"); {query}; quit;'
    assert "scram" in sas(program).listing


def test_the_binary_does_not_link_odbc(caslet):
    libraries = subprocess.run(["ldd", caslet], capture_output=True, text=True, check=True).stdout
    assert "libc" in libraries
    assert "odbc" not in libraries


def test_a_srctype_without_a_driver_says_what_it_needs(sas):
    log = sas(
        'libname o oracle path="orcl" user=a password=bcd; data _null_; set o.t; run;', codes=(2,)
    ).log
    assert "Give driver= with its name or path, or dsn=." in flat(log)
