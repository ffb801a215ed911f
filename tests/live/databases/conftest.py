"""One PostgreSQL, one MariaDB and one MySQL server for all tests, emptied before each."""

import subprocess
from collections.abc import Iterator
from pathlib import Path

import adbc_driver_postgresql
import maria
import postgres
import pytest
from routes import Route, Sqlite


def odbc_driver(name: str) -> Path:
    return next(Path("/usr/lib").glob(f"*/odbc/{name}"))


@pytest.fixture(scope="session")
def certificates(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """A folder with server.crt for 127.0.0.1, its key, its issuer root.crt, and an unrelated other.crt."""
    folder = tmp_path_factory.mktemp("certificates")
    issued = "-CA root.crt -CAkey root.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    for name, more in [("root", ""), ("other", ""), ("server", issued)]:
        command = f"openssl req -x509 -newkey rsa:2048 -nodes -subj /CN={name} -keyout {name}.key -out {name}.crt {more}"
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder


@pytest.fixture(scope="session")
def postgres_server(certificates: Path) -> Iterator[postgres.Postgres]:
    # Both servers have a zone that is not UTC.
    settings = ["ssl = on", "timezone = 'Asia/Kolkata'", "autovacuum = off"]
    with postgres.started(settings, list(certificates.glob("server.*"))) as server:
        yield server


@pytest.fixture(scope="session")
def maria_server(certificates: Path) -> Iterator[maria.MariaDb]:
    tls = [f"--ssl-cert={certificates / 'server.crt'}", f"--ssl-key={certificates / 'server.key'}"]
    with maria.started(["--default-time-zone=+05:30", "--max-allowed-packet=64M", *tls]) as server:
        yield server


@pytest.fixture(scope="session")
def mysql_server() -> Iterator[maria.MariaDb]:
    with maria.started(["--default-time-zone=+05:30"], is_mysql=True) as server:
        yield server


@pytest.fixture
def pg(postgres_server: postgres.Postgres) -> postgres.Postgres:
    postgres_server.run("DROP SCHEMA IF EXISTS public, other CASCADE; CREATE SCHEMA public")
    return postgres_server


@pytest.fixture
def my(maria_server: maria.MariaDb) -> maria.MariaDb:
    maria_server.run("DROP DATABASE shop; CREATE DATABASE shop")
    return maria_server


@pytest.fixture
def route(request: pytest.FixtureRequest, tmp_path: Path) -> Route:
    """The route of the name that the test is parametrized with, and by default PostgreSQL's own."""
    dialect, _, connector = getattr(request, "param", "postgres").partition("-")
    if dialect == "sqlite":
        server = Sqlite(tmp_path / "shop.db")
        server.run("PRAGMA journal_mode = WAL" if connector == "wal" else "VACUUM")
        return Route(dialect, server, dialect, server.options)
    if connector == "itself":
        server = request.getfixturevalue("mysql_server")
        server.run("DROP DATABASE shop; CREATE DATABASE shop")
        return Route(dialect, server, dialect, server.options)
    server = request.getfixturevalue("pg" if dialect == "postgres" else "my")
    if connector == "adbc":
        driver = Path(adbc_driver_postgresql.__file__).with_name("libadbc_driver_postgresql.so")
        return Route(dialect, server, "adbc", f'driver="{driver}" uri="{server.url}"')
    if not connector:
        return Route(dialect, server, dialect, server.options)
    driver = odbc_driver("psqlodbcw.so" if dialect == "postgres" else "libmaodbc.so")
    # The standard dialect is the one for databases that caslet does not know.
    standard = 'dialect="odbc" schema="public"' if connector == "standard" else ""
    return Route(dialect, server, "odbc", f'driver="{driver}" {server.options} {standard}')
