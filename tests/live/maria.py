"""A throwaway MariaDB or MySQL server on loopback. They need PyMySQL, and Debian's mariadb-server or conda-forge's mysql-server."""

import getpass
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pymysql
from driving import free_port, wait_until
from postgres import PASSWORD, USER
from pymysql.constants import CLIENT


@dataclass(frozen=True)
class MariaDb:
    port: int
    host: str = "127.0.0.1"
    database: str = "shop"
    user: str = USER
    password: str = PASSWORD

    @property
    def url(self) -> str:
        return f"mysql://{self.user}:{self.password}@{self.host}:{self.port}/{self.database}"

    @property
    def options(self) -> str:
        """For a CASLIB or LIBNAME statement."""
        return f'server="{self.host}" port={self.port} database="{self.database}" username="{self.user}" password="{self.password}"'

    def connect(self) -> Any:
        return pymysql.connect(
            host=self.host,
            port=self.port,
            user=self.user,
            password=self.password,
            database=self.database,
            autocommit=True,
            local_infile=True,
            client_flag=CLIENT.MULTI_STATEMENTS,
            init_command="SET time_zone = '+00:00', sql_mode = 'ALLOW_INVALID_DATES'",
        )

    def run(self, sql: str) -> list[tuple[Any, ...]]:
        """Runs statements, and returns the first one's rows."""
        with self.connect() as connection, connection.cursor() as cursor:
            cursor.execute(sql)
            return list(cursor.fetchall())

    def answers(self) -> bool:
        try:
            return bool(self.run("SELECT 1"))
        except pymysql.OperationalError:
            return False


def mysql_itself() -> str:
    """MariaDB installs a link of the same name."""
    found = (Path(folder, "mysqld").resolve() for folder in os.get_exec_path())
    return next(str(file) for file in found if file.name == "mysqld" and file.exists())


@contextmanager
def started(settings: Sequence[str] = (), is_mysql: bool = False) -> Iterator[MariaDb]:
    """`settings` are the server's flags."""
    with tempfile.TemporaryDirectory(prefix="caslet-mariadb-") as temporary:
        home, server = Path(temporary), MariaDb(free_port())
        common = ["--no-defaults", f"--datadir={home / 'data'}", f"--user={getpass.getuser()}"]
        if is_mysql:
            program, own = mysql_itself(), ["--mysqlx=OFF", "--skip-log-bin"]
            install = [program, *common, "--initialize-insecure"]
        else:
            program, own = shutil.which("mariadbd") or "/usr/sbin/mariadbd", []
            install = ["mariadb-install-db", *common, "--skip-test-db"]
        subprocess.run(install, check=True, capture_output=True)
        account = f"{USER}@'{server.host}'"
        (home / "start.sql").write_text(
            f"CREATE DATABASE {server.database};\n"
            f"CREATE USER {account} IDENTIFIED BY '{PASSWORD}';\n"
            f"GRANT ALL ON *.* TO {account} WITH GRANT OPTION;\n"
        )
        command = [
            program,
            *common,
            f"--bind-address={server.host}",
            f"--port={server.port}",
            f"--socket={home / 'socket'}",
            f"--init-file={home / 'start.sql'}",
            f"--log-error={home / 'log'}",
            "--skip-name-resolve",
            "--character-set-server=utf8mb4",
            "--innodb-flush-log-at-trx-commit=0",
            *own,
            *settings,
        ]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
            try:
                wait_until(server.answers, "the server to start")
                yield server
            finally:
                process.kill()
