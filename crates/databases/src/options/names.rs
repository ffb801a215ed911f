//! The names of srctypes and options.

/// Each srctype, followed by its other names as a srctype, a LIBNAME engine or in a JDBC URL.
const SRCTYPES: &[&[&str]] = &[
    &["postgres", "postgresql"],
    &["mysql", "mariadb"],
    &["sqlite"],
    &["oracle"],
    &["db2"],
    &["teradata"],
    &["saphana", "sasiohna", "hana", "sap"],
    &["sqlserver", "sqlsvr"],
    &["redshift", "sasiorst"],
    &["hadoop", "hive", "hive2"],
    &["impala", "sasioimp"],
    &["spark", "databricks"],
    &["snowflake", "snow", "sasiosnf"],
    &["odbc"],
    &["jdbc"],
    &["adbc"],
];

/// Options that say where the database is, and that one load or save may not change. Other names follow the first.
pub const OF_SOURCE: &[&[&str]] = &[
    &["server", "host"],
    &["port"],
    &["database", "db", "dbname"],
    &["path"],
    &["conopts", "noprompt", "complete", "required", "properties"],
    &[
        "dsn",
        "datasrc",
        "odbc_dsn",
        "postgres_dsn",
        "sqlserver_dsn",
        "redshift_dsn",
        "impala_dsn",
        "snowflake_dsn",
    ],
    &["driver"],
    &["entrypoint"],
    &["uri", "url"],
    &["connector"],
    &["dialect"],
    &["sslmode"],
    &["sslrootcert", "ssl_ca"],
    &["sslcert", "ssl_cert"],
    &["sslkey", "ssl_key"],
    &["httppath"],
    &["warehouse"],
    &["role"],
    &["login_timeout", "connect_timeout"],
    &["dbconinit"],
    &["access"],
    &["libref"],
];

/// Options of a source that a load or save may also give.
pub const OF_REQUEST: &[&[&str]] = &[
    &["username", "user", "uid"],
    &["password", "pass", "pw", "pwd"],
    &["schema"],
    &["catalog", "qualifier"],
    &["numReadNodes"],
    &["numWriteNodes"],
    &["sliceColumn"],
    &["sliceExpressions", "dbslice"],
    &["sliceSize"],
    &["useMinMaxToSplit"],
    &["splitColumn"],
    &["splitRange"],
    &["useMetaTable"],
    &["metaCatalog"],
    &["metaSchema"],
    &["metaTable"],
    &["traceFile"],
    &["traceFlags"],
    &["dbmsWhere"],
    &["readBuff"],
    &["dbtype"],
    &["dbnull"],
    &["dbcreate_table_opts", "dbCreateTableOpts"],
    &["preserve_tab_names"],
    &["preserve_col_names"],
    &["preserve_names"],
    &["replace"],
    // The cluster acts on these.
    &["dataTransferMode"],
    &["dataOnReaderNodesOnly"],
];

/// Options that only tune SAS's own connectors.
const TUNING: &[&str] = &[
    "autocommit",
    "bulkload",
    "bulkunload",
    "charmultiplier",
    "class",
    "classpath",
    "connection",
    "connection_group",
    "cursor_type",
    "dbclient_max_bytes",
    "dbcommit",
    "dbindex",
    "dbmax_text",
    "dbmaxtext",
    "dbserver_max_bytes",
    "dbsliceparm",
    "defer",
    "direct_exe",
    "direct_sql",
    "dm_unicode",
    "driverclass",
    "fastexport",
    "fastload",
    "hadoopconfigdir",
    "hadoopjarpath",
    "insertbuff",
    "multi_datasrc_opt",
    "multiload",
    "multistmt",
    "reread_exposure",
    "sessions",
    "spool",
    "sql_functions",
    "tpt",
    "updatebuff",
];

/// The data set options that a database libref acts on.
pub const TABLE_OPTIONS: &[&str] = &[
    "REPLACE",
    "SCHEMA",
    "QUALIFIER",
    "NUMREADNODES",
    "NUMWRITENODES",
    "SLICECOLUMN",
    "SLICEEXPRESSIONS",
    "DBSLICE",
    "SLICESIZE",
    "USEMINMAXTOSPLIT",
    "SPLITCOLUMN",
    "SPLITRANGE",
    "DBMSWHERE",
    "READBUFF",
    "DBTYPE",
    "DBNULL",
    "DBCREATE_TABLE_OPTS",
    "PRESERVE_COL_NAMES",
    "BULKLOAD",
    "DBCOMMIT",
    "DBINDEX",
    "DBMAX_TEXT",
    "DBSLICEPARM",
    "FASTEXPORT",
    "FASTLOAD",
    "INSERTBUFF",
    "MULTILOAD",
    "MULTISTMT",
    "SESSIONS",
    "TPT",
];

/// The first of the list of names that holds `name`.
pub fn first_name(lists: &[&[&'static str]], name: &str) -> Option<&'static str> {
    lists
        .iter()
        .find(|names| names.iter().any(|known| known.eq_ignore_ascii_case(name)))
        .map(|names| names[0])
}

/// The srctype that a srctype, a LIBNAME engine or the DBMS of `CONNECT TO` stands for, if it is a database's.
pub fn srctype(name: &str) -> Option<&'static str> {
    first_name(SRCTYPES, name)
}

pub fn only_tunes(name: &str) -> bool {
    TUNING.contains(&name) || name.starts_with("bl_")
}
