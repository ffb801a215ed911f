//! The dialects, each as its differences from standard SQL.

use super::{Case, Dialect, Sharing, Swap, TypeNames};

pub const DIALECTS: &[&Dialect] = &[
    &REDSHIFT,
    &POSTGRES,
    &MYSQL,
    &SQLITE,
    &ORACLE,
    &DB2,
    &TERADATA,
    &HANA,
    &SQL_SERVER,
    &SPARK,
    &IMPALA,
    &HIVE,
    &SNOWFLAKE,
    &ANSI,
];

const STANDARD_TABLES: &str =
    "SELECT TABLE_NAME, TABLE_TYPE FROM INFORMATION_SCHEMA.TABLES WHERE TABLE_SCHEMA = {schema}";

pub const ANSI: Dialect = Dialect {
    name: "odbc",
    title: "The database",
    products: &[],
    quotes: ('"', '"'),
    escapes_with_backslash: false,
    case: Case::Kept,
    modulo: "MOD({column}, {count})",
    has_catalogs: false,
    keeps_widths: false,
    setup: &[],
    begin_read: &[],
    forbid_writing: None,
    begin_write: None,
    sharing: Sharing::None,
    swap: Swap::TwoRenames,
    rename: "ALTER TABLE {table} RENAME TO {to}",
    current_schema: None,
    tables: None,
    columns: None,
    view_text: "SELECT VIEW_DEFINITION FROM INFORMATION_SCHEMA.VIEWS WHERE TABLE_SCHEMA = {schema} AND TABLE_NAME = {name}",
    types: TypeNames {
        boolean: "BOOLEAN",
        integers: ["SMALLINT", "INTEGER", "BIGINT"],
        floats: ["REAL", "DOUBLE PRECISION"],
        decimal_limits: (38, 38),
        date: "DATE",
        time: "TIME(6)",
        timestamp: "TIMESTAMP(6)",
        instant: "TIMESTAMP(6)",
        varchar: "VARCHAR({length})",
        longest_varchar: 32_767,
        text: "VARCHAR(32767)",
        binary: "BLOB",
        uuid: "VARCHAR(36)",
        json: "VARCHAR(32767)",
    },
    odbc: &[
        ("Server", "{server}"),
        ("Port", "{port}"),
        ("Database", "{database}"),
    ],
    port: None,
};

pub const POSTGRES: Dialect = Dialect {
    name: "postgres",
    title: "PostgreSQL",
    products: &["postgres"],
    case: Case::Lower,
    keeps_widths: true,
    setup: &[
        "SELECT set_config('TimeZone', 'UTC', false), set_config('DateStyle', 'ISO', false), \
              set_config('extra_float_digits', '3', false), set_config('bytea_output', 'hex', false), \
              set_config('standard_conforming_strings', 'on', false)",
    ],
    begin_read: &["BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"],
    forbid_writing: Some("SET default_transaction_read_only = on"),
    begin_write: Some("BEGIN"),
    sharing: Sharing::Exported,
    swap: Swap::Transaction,
    current_schema: Some("SELECT current_schema()::text"),
    tables: Some(
        "SELECT relname::text, CASE relkind WHEN 'v' THEN 'VIEW' WHEN 'f' THEN 'VIEW' WHEN 'm' THEN 'MATERIALIZED' ELSE 'TABLE' END \
         FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname = {schema} AND relkind IN ('r', 'p', 'v', 'm', 'f')",
    ),
    // A domain has the type that it is built on.
    columns: Some(
        "WITH RECURSIVE types AS (SELECT attnum, attname, atttypid AS type, atttypmod AS modifier FROM pg_attribute a \
         JOIN pg_class c ON c.oid = attrelid JOIN pg_namespace n ON n.oid = relnamespace \
         WHERE nspname = {schema} AND relname = {name} AND attnum > 0 AND NOT attisdropped \
         UNION ALL SELECT attnum, attname, typbasetype, typtypmod FROM types JOIN pg_type t ON t.oid = type WHERE typtype = 'd') \
         SELECT attname::text, format_type(type, modifier) FROM types JOIN pg_type t ON t.oid = type WHERE typtype <> 'd' ORDER BY attnum",
    ),
    view_text: "EXPLAIN (VERBOSE, COSTS OFF) SELECT * FROM {table}",
    types: TypeNames {
        decimal_limits: (u8::MAX, u8::MAX),
        time: "TIME",
        timestamp: "TIMESTAMP",
        instant: "TIMESTAMP WITH TIME ZONE",
        longest_varchar: 10_485_760,
        text: "TEXT",
        binary: "BYTEA",
        uuid: "UUID",
        json: "JSON",
        ..ANSI.types
    },
    odbc: &[
        ("Server", "{server}"),
        ("Port", "{port}"),
        ("Database", "{database}"),
        ("SSLMode", "{sslmode}"),
    ],
    port: Some(5432),
    ..ANSI
};

pub const MYSQL: Dialect = Dialect {
    name: "mysql",
    title: "MySQL",
    products: &["mysql", "mariadb"],
    quotes: ('`', '`'),
    keeps_widths: true,
    setup: &[
        "SET character_set_client = utf8mb4, character_set_connection = utf8mb4, character_set_results = utf8mb4, \
              time_zone = '+00:00', net_write_timeout = 86400",
    ],
    begin_read: &[
        "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ",
        "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY",
    ],
    forbid_writing: Some("SET SESSION TRANSACTION READ ONLY"),
    begin_write: Some("START TRANSACTION"),
    sharing: Sharing::Locked {
        lock: "LOCK TABLES {table} READ",
        unlock: "UNLOCK TABLES",
    },
    swap: Swap::RenameBoth,
    rename: "RENAME TABLE {table} TO {qualified}",
    current_schema: Some("SELECT DATABASE()"),
    tables: Some(STANDARD_TABLES),
    columns: Some(
        "SELECT COLUMN_NAME, COLUMN_TYPE FROM INFORMATION_SCHEMA.COLUMNS WHERE TABLE_SCHEMA = {schema} AND TABLE_NAME = {name} \
         ORDER BY ORDINAL_POSITION",
    ),
    types: TypeNames {
        floats: ["FLOAT", "DOUBLE"],
        decimal_limits: (65, 30),
        timestamp: "DATETIME(6)",
        instant: "DATETIME(6)",
        // Longer ones soon fill the 64 kB that a row may have.
        longest_varchar: 1000,
        text: "LONGTEXT",
        binary: "LONGBLOB",
        uuid: "CHAR(36)",
        json: "JSON",
        ..ANSI.types
    },
    port: Some(3306),
    ..ANSI
};

pub const SQLITE: Dialect = Dialect {
    name: "sqlite",
    title: "SQLite",
    products: &["sqlite"],
    // It takes an unknown name in double quotes for a string.
    quotes: ('`', '`'),
    modulo: "{column} % {count}",
    begin_read: &["BEGIN"],
    forbid_writing: Some("PRAGMA query_only = 1"),
    begin_write: Some("BEGIN IMMEDIATE"),
    sharing: Sharing::Locked {
        lock: "BEGIN IMMEDIATE",
        unlock: "ROLLBACK",
    },
    swap: Swap::CopyTemporary,
    current_schema: Some("SELECT 'main'"),
    tables: Some(
        "SELECT name, type FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite!_%' ESCAPE '!'",
    ),
    view_text: "SELECT sql FROM sqlite_master WHERE type = 'view'",
    types: TypeNames {
        floats: ["REAL", "REAL"],
        // It holds decimals as doubles.
        decimal_limits: (15, 15),
        time: "TIME",
        timestamp: "TIMESTAMP",
        instant: "TIMESTAMPTZ",
        text: "TEXT",
        json: "TEXT",
        ..ANSI.types
    },
    odbc: &[("Database", "{path}"), ("Database", "{database}")],
    ..ANSI
};

const ORACLE: Dialect = Dialect {
    name: "oracle",
    title: "Oracle",
    products: &["oracle"],
    case: Case::Upper,
    keeps_widths: true,
    setup: &[
        "ALTER SESSION SET TIME_ZONE = '+00:00'",
        "ALTER SESSION SET NLS_NUMERIC_CHARACTERS = '.,' \
              NLS_DATE_FORMAT = 'YYYY-MM-DD HH24:MI:SS' NLS_TIMESTAMP_FORMAT = 'YYYY-MM-DD HH24:MI:SS.FF' \
              NLS_TIMESTAMP_TZ_FORMAT = 'YYYY-MM-DD HH24:MI:SS.FFTZH:TZM'",
    ],
    sharing: Sharing::Versioned {
        version: "SELECT TO_CHAR(DBMS_FLASHBACK.GET_SYSTEM_CHANGE_NUMBER) FROM DUAL",
        clause: "AS OF SCN {version}",
    },
    current_schema: Some("SELECT SYS_CONTEXT('USERENV', 'CURRENT_SCHEMA') FROM DUAL"),
    tables: Some(
        "SELECT OBJECT_NAME, DECODE(OBJECT_TYPE, 'TABLE', 'TABLE', 'VIEW') FROM ALL_OBJECTS WHERE OWNER = {schema} \
         AND OBJECT_TYPE IN ('TABLE', 'VIEW', 'SYNONYM')",
    ),
    view_text: "SELECT TEXT FROM ALL_VIEWS WHERE OWNER = {schema} AND VIEW_NAME = {name}",
    types: TypeNames {
        boolean: "NUMBER(1)",
        integers: ["NUMBER(5)", "NUMBER(10)", "NUMBER(19)"],
        floats: ["BINARY_FLOAT", "BINARY_DOUBLE"],
        time: "VARCHAR2(16)",
        instant: "TIMESTAMP(6) WITH TIME ZONE",
        varchar: "VARCHAR2({length} CHAR)",
        longest_varchar: 4000,
        text: "CLOB",
        json: "CLOB",
        ..ANSI.types
    },
    odbc: &[("DBQ", "{path}"), ("DBQ", "{server}:{port}/{database}")],
    port: Some(1521),
    ..ANSI
};

const DB2: Dialect = Dialect {
    name: "db2",
    title: "Db2",
    products: &["db2"],
    case: Case::Upper,
    keeps_widths: true,
    rename: "RENAME TABLE {table} TO {to}",
    current_schema: Some("SELECT RTRIM(CURRENT SCHEMA) FROM SYSIBM.SYSDUMMY1"),
    tables: Some(
        "SELECT TABNAME, CASE TYPE WHEN 'T' THEN 'TABLE' ELSE 'VIEW' END FROM SYSCAT.TABLES WHERE TABSCHEMA = {schema}",
    ),
    view_text: "SELECT TEXT FROM SYSCAT.VIEWS WHERE VIEWSCHEMA = {schema} AND VIEWNAME = {name}",
    types: TypeNames {
        decimal_limits: (31, 31),
        time: "VARCHAR(16)",
        varchar: "VARCHAR({length} CODEUNITS32)",
        longest_varchar: 1000,
        text: "CLOB",
        json: "CLOB",
        ..ANSI.types
    },
    odbc: &[
        ("Hostname", "{server}"),
        ("Port", "{port}"),
        ("Database", "{database}"),
    ],
    port: Some(50000),
    ..ANSI
};

const TERADATA: Dialect = Dialect {
    name: "teradata",
    title: "Teradata",
    products: &["teradata"],
    modulo: "{column} MOD {count}",
    keeps_widths: true,
    setup: &["SET TIME ZONE 'GMT'"],
    rename: "RENAME TABLE {table} TO {qualified}",
    current_schema: Some("SELECT DATABASE"),
    tables: Some(
        "SELECT TableName, CASE TableKind WHEN 'V' THEN 'VIEW' ELSE 'TABLE' END FROM DBC.TablesV WHERE DatabaseName = {schema} \
         AND TableKind IN ('T', 'O', 'V')",
    ),
    view_text: "SHOW VIEW {table}",
    types: TypeNames {
        boolean: "BYTEINT",
        varchar: "VARCHAR({length}) CHARACTER SET UNICODE",
        longest_varchar: 8000,
        text: "CLOB CHARACTER SET UNICODE",
        json: "CLOB CHARACTER SET UNICODE",
        ..ANSI.types
    },
    odbc: &[
        ("DBCName", "{server}"),
        ("Database", "{database}"),
        ("CharacterSet", "UTF8"),
    ],
    ..ANSI
};

const HANA: Dialect = Dialect {
    name: "saphana",
    title: "SAP HANA",
    products: &["hdb", "hana"],
    case: Case::Upper,
    keeps_widths: true,
    rename: "RENAME TABLE {table} TO {qualified}",
    current_schema: Some("SELECT CURRENT_SCHEMA FROM DUMMY"),
    tables: Some(
        "SELECT OBJECT_NAME, OBJECT_TYPE FROM SYS.OBJECTS WHERE SCHEMA_NAME = {schema} AND OBJECT_TYPE IN ('TABLE', 'VIEW')",
    ),
    view_text: "SELECT DEFINITION FROM SYS.VIEWS WHERE SCHEMA_NAME = {schema} AND VIEW_NAME = {name}",
    types: TypeNames {
        floats: ["REAL", "DOUBLE"],
        time: "VARCHAR(16)",
        timestamp: "TIMESTAMP",
        instant: "TIMESTAMP",
        varchar: "NVARCHAR({length})",
        longest_varchar: 5000,
        text: "NCLOB",
        json: "NCLOB",
        ..ANSI.types
    },
    odbc: &[
        ("ServerNode", "{server}:{port}"),
        ("DatabaseName", "{database}"),
        ("CHAR_AS_UTF8", "TRUE"),
    ],
    port: Some(30015),
    ..ANSI
};

const SQL_SERVER: Dialect = Dialect {
    name: "sqlserver",
    title: "SQL Server",
    products: &["sql server"],
    quotes: ('[', ']'),
    modulo: "{column} % {count}",
    has_catalogs: true,
    keeps_widths: true,
    begin_write: Some("BEGIN TRANSACTION"),
    swap: Swap::Transaction,
    rename: "EXEC sp_rename {from}, {text}",
    current_schema: Some("SELECT SCHEMA_NAME()"),
    tables: Some(STANDARD_TABLES),
    types: TypeNames {
        boolean: "BIT",
        timestamp: "DATETIME2(6)",
        instant: "DATETIMEOFFSET(6)",
        varchar: "NVARCHAR({length})",
        longest_varchar: 4000,
        text: "NVARCHAR(MAX)",
        binary: "VARBINARY(MAX)",
        uuid: "UNIQUEIDENTIFIER",
        json: "NVARCHAR(MAX)",
        ..ANSI.types
    },
    odbc: &[("Server", "{server},{port}"), ("Database", "{database}")],
    port: Some(1433),
    ..ANSI
};

const REDSHIFT: Dialect = Dialect {
    name: "redshift",
    title: "Redshift",
    products: &["redshift"],
    escapes_with_backslash: true,
    case: Case::Lower,
    keeps_widths: true,
    setup: &["SET timezone TO 'UTC'"],
    begin_write: Some("BEGIN"),
    swap: Swap::Transaction,
    current_schema: Some("SELECT current_schema()"),
    tables: Some(STANDARD_TABLES),
    // Its lengths count bytes, and the length of a VARCHAR of ours counts characters.
    types: TypeNames {
        time: "TIME",
        timestamp: "TIMESTAMP",
        instant: "TIMESTAMPTZ",
        longest_varchar: 0,
        text: "VARCHAR(MAX)",
        binary: "VARBYTE",
        json: "VARCHAR(MAX)",
        ..ANSI.types
    },
    odbc: POSTGRES.odbc,
    port: Some(5439),
    ..ANSI
};

const HIVE: Dialect = Dialect {
    name: "hadoop",
    title: "Hive",
    products: &["hive"],
    quotes: ('`', '`'),
    escapes_with_backslash: true,
    case: Case::Lower,
    modulo: "{column} % {count}",
    rename: "ALTER TABLE {table} RENAME TO {qualified}",
    current_schema: Some("SELECT current_database()"),
    view_text: "SHOW CREATE TABLE {table}",
    types: TypeNames {
        integers: ["SMALLINT", "INT", "BIGINT"],
        floats: ["FLOAT", "DOUBLE"],
        time: "STRING",
        timestamp: "TIMESTAMP",
        instant: "TIMESTAMP",
        longest_varchar: 0,
        text: "STRING",
        binary: "BINARY",
        uuid: "STRING",
        json: "STRING",
        ..ANSI.types
    },
    odbc: &[
        ("Host", "{server}"),
        ("Port", "{port}"),
        ("Schema", "{database}"),
        ("HTTPPath", "{httppath}"),
        ("UseNativeQuery", "1"),
    ],
    port: Some(10000),
    ..ANSI
};

const IMPALA: Dialect = Dialect {
    name: "impala",
    title: "Impala",
    products: &["impala"],
    port: Some(21050),
    ..HIVE
};

const SPARK: Dialect = Dialect {
    name: "spark",
    title: "Spark",
    products: &["spark", "databricks"],
    has_catalogs: true,
    setup: &["SET TIME ZONE 'UTC'"],
    sharing: Sharing::Versioned {
        version: "DESCRIBE HISTORY {table} LIMIT 1",
        clause: "VERSION AS OF {version}",
    },
    ..HIVE
};

const SNOWFLAKE: Dialect = Dialect {
    name: "snowflake",
    title: "Snowflake",
    products: &["snowflake"],
    escapes_with_backslash: true,
    case: Case::Upper,
    has_catalogs: true,
    keeps_widths: true,
    setup: &["ALTER SESSION SET TIMEZONE = 'UTC'"],
    sharing: Sharing::Versioned {
        version: "SELECT TO_CHAR(DATE_PART(EPOCH_NANOSECOND, CURRENT_TIMESTAMP()))",
        clause: "AT(TIMESTAMP => TO_TIMESTAMP_LTZ({version}, 9))",
    },
    swap: Swap::CreateOrReplace,
    rename: "ALTER TABLE {table} RENAME TO {qualified}",
    current_schema: Some("SELECT CURRENT_SCHEMA()"),
    tables: Some(STANDARD_TABLES),
    types: TypeNames {
        timestamp: "TIMESTAMP_NTZ(6)",
        instant: "TIMESTAMP_TZ(6)",
        text: "VARCHAR",
        binary: "BINARY",
        json: "VARCHAR",
        ..ANSI.types
    },
    odbc: &[
        ("Server", "{server}"),
        ("Port", "{port}"),
        ("Database", "{database}"),
        ("Warehouse", "{warehouse}"),
        ("Role", "{role}"),
    ],
    port: Some(443),
    ..ANSI
};
