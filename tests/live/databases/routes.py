"""Each way to reach a database, and programs that use one."""

import sqlite3
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq
from maria import MariaDb
from postgres import Postgres

POSTGRES = ["postgres", "postgres-odbc", "postgres-adbc"]
MARIADB = ["mysql", "mysql-odbc"]
MYSQL = "mysql-itself"
SERVERS = POSTGRES + MARIADB
NATIVE = ["postgres", "mysql", "sqlite"]
ALL = [*SERVERS, "sqlite"]


@dataclass(frozen=True)
class Sqlite:
    file: Path

    @property
    def options(self) -> str:
        return f'database="{self.file}"'

    def connect(self) -> sqlite3.Connection:
        return sqlite3.connect(self.file, isolation_level=None, timeout=60)

    def run(self, sql: str) -> list[tuple[Any, ...]]:
        with closing(self.connect()) as connection:
            if sql.startswith("SELECT"):
                return connection.execute(sql).fetchall()
            connection.executescript(sql)
            return []


@dataclass(frozen=True)
class Route:
    dialect: str
    server: Postgres | MariaDb | Sqlite
    srctype: str
    options: str

    def run(self, sql: str) -> list[tuple[Any, ...]]:
        return self.server.run(sql)

    def start(self, more: str = "") -> str:
        """Makes the caslib DB, the librefs MEM over it, LIB over the database, and OUT for results."""
        return f"""options nosource; cas s;
            caslib db datasource=(srctype="{self.srctype}" {self.options} {more});
            libname mem cas caslib=db; libname lib {self.srctype} {self.options} {more};
            libname out parquet ".";
            """

    def numbers(self, count: int) -> str:
        """A table whose column n counts from 1."""
        return {
            "postgres": f"generate_series(1, {count}) numbers (n)",
            "mysql": f"(SELECT CAST(seq AS SIGNED) AS n FROM seq_1_to_{count}) numbers",
            "sqlite": f"(WITH RECURSIVE s (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < {count}) SELECT n FROM s)",
        }[self.dialect]

    def tables(self) -> list[str]:
        query = {
            "postgres": "SELECT tablename FROM pg_tables WHERE schemaname = 'public'",
            "mysql": "SHOW TABLES",
            "sqlite": "SELECT name FROM sqlite_master WHERE type = 'table'",
        }[self.dialect]
        return sorted(name for (name,) in self.run(query))

    def insert(self, table: str, rows: list[tuple[Any, ...]]) -> None:
        """Each value is SQL text or a number."""
        values = (", ".join("NULL" if cell is None else str(cell) for cell in row) for row in rows)
        self.run(f"INSERT INTO {table} VALUES ({'), ('.join(values)})")


def load(table: str, options: str = "", result: str = "result") -> str:
    """Loads a table of DB under its own name, and copies it to OUT."""
    given = f"options=({options})" if options else ""
    return f"""proc casutil incaslib="db" outcaslib="db";
        load casdata="{table}" casout="{table}" {given} replace; quit;
        data out.{result}; set mem.{table}; run;
        """


def save(table: str, name: str, options: str = "", mode: str = "replace=true") -> str:
    return f"""proc cas; table.save / table={{name="{table}", caslib="db"}} caslib="db" name="{name}"
        {mode} dataSourceOptions={{{options}}}; quit;
        """


def result(folder: Path, name: str = "result") -> dict[str, list[Any]]:
    return pq.read_table(folder / f"{name}.parquet").to_pydict()


def flat(log: str) -> str:
    return " ".join(log.split())
