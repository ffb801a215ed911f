//! A database's options under one name each, and the connector that they call for.

mod address;
mod applicable;
mod names;

use std::path::Path;
use std::time::Duration;

use base64::Engine;
use caslet_store::{SourceDefinition, SourceOptions};
use caslet_values::{Access, Error, Policy, Result};

use crate::dialect::{ANSI, Dialect, SQLITE, filled};
pub use address::{attribute, pairs};
use names::{OF_REQUEST, OF_SOURCE, first_name, only_tunes};
pub use names::{TABLE_OPTIONS, srctype};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Connector {
    Native,
    Odbc,
    Adbc,
}

#[derive(Clone, Debug)]
pub struct Settings {
    srctype: &'static str,
    pub connector: Connector,
    /// `None` where only the driver can tell.
    pub dialect: Option<&'static Dialect>,
    pub options: SourceOptions,
    /// The options that only tune SAS, in upper case.
    pub skipped: Vec<String>,
}

impl Settings {
    pub fn new(definition: &SourceDefinition) -> Result<Self> {
        let named = &definition.srctype;
        let srctype =
            srctype(named).ok_or_else(|| Error::unsupported(format!("the srctype {named}")))?;
        let mut settings = Self {
            srctype,
            connector: Connector::Native,
            dialect: Dialect::named(srctype),
            options: SourceOptions::default(),
            skipped: Vec::new(),
        };
        settings.add(&definition.options)?;
        // In the JDBC engine it names a Java class.
        if srctype == "jdbc"
            && settings
                .text("driver")?
                .is_some_and(|driver| driver.ends_with("Driver") && driver.contains('.'))
        {
            settings.options.remove("driver");
        }
        settings.connector = settings.chosen_connector()?;
        if settings.connector != Connector::Adbc
            && let Some(url) = settings.text("uri")?
        {
            let (kind, found) = address::from_url(&url)?;
            settings.options.remove("uri");
            let conopts = [found.text("conopts")?, settings.text("conopts")?]
                .into_iter()
                .flatten()
                .collect::<String>();
            settings.options = found.overridden_by(&settings.options);
            settings.options.set("conopts", conopts);
            settings.srctype = kind;
            settings.dialect = Dialect::named(kind);
            settings.connector = settings.chosen_connector()?;
        }
        settings.dialect = match settings.text("dialect")? {
            Some(name) => Some(
                names::srctype(&name)
                    .and_then(Dialect::named)
                    .ok_or_else(|| Error::unsupported(format!("the SQL dialect {name}")))?,
            ),
            None => settings.dialect.filter(|dialect| **dialect != ANSI),
        };
        if settings.connector == Connector::Native {
            settings.settle_native()?;
        }
        settings.check_applicable()?;
        Ok(settings)
    }

    fn chosen_connector(&self) -> Result<Connector> {
        let names_driver = |(key, _): &(String, String)| {
            ["driver", "dsn", "filedsn"].contains(&key.to_ascii_lowercase().as_str())
        };
        Ok(
            match self
                .text("connector")?
                .map(|name| name.to_ascii_lowercase())
                .as_deref()
            {
                Some("odbc") => Connector::Odbc,
                Some("adbc") => Connector::Adbc,
                Some(_) => return Err(Error::user("The option connector must be odbc or adbc.")),
                None if self.srctype == "adbc" => Connector::Adbc,
                None if self.has("dsn")
                    || self.has("driver")
                    || self.conopts()?.iter().any(names_driver) =>
                {
                    Connector::Odbc
                }
                None if self.dialect.is_some_and(Dialect::is_built_in) => Connector::Native,
                None => Connector::Odbc,
            },
        )
    }

    /// A native connector takes its connection string as more options.
    fn settle_native(&mut self) -> Result<()> {
        if self.dialect != Dialect::named(self.srctype) {
            return Err(Error::user(
                "The option dialect is for connections through ODBC or ADBC.",
            ));
        }
        let (own, mut listed) = (self.options.clone(), SourceOptions::default());
        self.conopts()?
            .into_iter()
            .for_each(|(key, value)| listed.set(&key, value));
        self.add(&listed)?;
        self.options = self.options.overridden_by(&own);
        self.options.remove("conopts");
        if self.dialect == Some(&SQLITE) {
            let file = self.text("path")?.or(self.text("database")?);
            let file = file.ok_or_else(|| {
                Error::user("A SQLite source needs the option database, with the path of its file.")
            })?;
            let whole = std::path::absolute(&file)
                .map_err(|cause| Error::io("open", Path::new(&file), cause))?;
            self.options.set("path", whole.to_string_lossy());
        }
        Ok(())
    }

    fn add(&mut self, given: &SourceOptions) -> Result<()> {
        for (name, value) in given.iter() {
            match first_name(OF_SOURCE, name).or(first_name(OF_REQUEST, name)) {
                Some("password") => self.options.set(
                    "password",
                    decoded_password(given.text(name)?.unwrap_or_default())?,
                ),
                Some(known) => self.options.set(known, value.clone()),
                None if only_tunes(name) => self.skipped.push(name.to_uppercase()),
                None => {
                    let known = OF_SOURCE
                        .iter()
                        .chain(OF_REQUEST)
                        .flat_map(|names| names.iter());
                    return Err(Error::unsupported(format!("the database option '{name}'"))
                        .suggesting(name, known));
                }
            }
        }
        Ok(())
    }

    /// With the options of one load or save, which must not send the source's password anywhere else.
    pub fn for_request(&self, given: &SourceOptions) -> Result<Self> {
        if let Some((name, _)) = given
            .iter()
            .find(|(name, _)| first_name(OF_SOURCE, name).is_some())
        {
            return Err(Error::user(format!(
                "The option {name} belongs to the caslib or libref. One load or save cannot change it."
            )));
        }
        let mut settings = self.clone();
        let is_user = |(name, _): (&str, _)| first_name(OF_REQUEST, name) == Some("username");
        // Another user needs a password of their own: the server may let this process in as anyone without one.
        if given.iter().any(is_user) {
            settings.options.remove("password");
        }
        settings.add(given)?;
        if given.iter().any(is_user) && settings.text("password")?.is_none() {
            return Err(Error::user(
                "A load or save that gives a username must give its password too.",
            ));
        }
        Ok(settings)
    }

    /// A definition that gives these settings in another process.
    pub fn definition(&self) -> SourceDefinition {
        SourceDefinition {
            srctype: self.srctype.to_owned(),
            options: self.options.clone(),
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.options.get(name).is_some()
    }

    /// Blank is as good as absent, since that is what an empty macro variable gives.
    pub fn text(&self, name: &str) -> Result<Option<String>> {
        Ok(self
            .options
            .text(name)?
            .filter(|text| !text.trim().is_empty()))
    }

    pub fn conopts(&self) -> Result<Vec<(String, String)>> {
        pairs(&self.text("conopts")?.unwrap_or_default())
    }

    pub fn server(&self) -> Result<String> {
        Ok(self
            .text("server")?
            .unwrap_or_else(|| "localhost".to_owned()))
    }

    pub fn port(&self) -> Result<Option<u16>> {
        let given = self.options.count("port")?.map(u16::try_from).transpose();
        Ok(given
            .map_err(|_| Error::user("The option port must be below 65536."))?
            .or(self.dialect.and_then(|dialect| dialect.port)))
    }

    pub fn login_timeout(&self) -> Result<Duration> {
        Ok(Duration::from_secs(
            self.options
                .count("login_timeout")?
                .filter(|&seconds| seconds > 0)
                .unwrap_or(30),
        ))
    }

    /// Whether new names keep their case. A libref folds them as the database would, unless told otherwise.
    pub fn preserves(&self, option: &str) -> Result<bool> {
        Ok(self
            .options
            .flag(option)?
            .or(self.options.flag("preserve_names")?)
            .unwrap_or(!self.has("libref")))
    }

    pub fn check_writable(&self) -> Result<()> {
        match self.text("access")? {
            Some(_) => Err(Error::user(format!("{} is read-only.", self.location()))),
            None => Ok(()),
        }
    }

    /// Where the database is, without its schema or any secret.
    pub fn location(&self) -> String {
        let listed = self.conopts().unwrap_or_default();
        let from_url = self
            .text("uri")
            .ok()
            .flatten()
            .and_then(|url| address::from_url(&url).ok())
            .map(|(_, options)| options);
        let shown = |name: &str| {
            let in_list = || {
                listed
                    .iter()
                    .find(|(key, _)| first_name(OF_SOURCE, key) == Some(name))
                    .map(|(_, value)| value.clone())
            };
            self.text(name)
                .ok()
                .flatten()
                .or_else(in_list)
                .or_else(|| from_url.as_ref()?.text(name).ok()?)
        };
        let port = shown("port")
            .map(|port| format!(":{port}"))
            .unwrap_or_default();
        let place = shown("dsn").or(shown("path")).unwrap_or_else(|| {
            format!(
                "{}{port}/{}",
                shown("server").unwrap_or_else(|| "localhost".into()),
                shown("database").unwrap_or_default()
            )
        });
        format!("{}://{place}", self.srctype)
    }

    /// The values that no message may show, longest first.
    pub fn secrets(&self) -> Vec<String> {
        let url = self.text("uri").ok().flatten();
        let from_url = url
            .as_ref()
            .and_then(|url| address::from_url(url).ok())
            .map(|(_, options)| options)
            .unwrap_or_default();
        let mut secrets = Vec::from_iter(url);
        for options in [&self.options, &from_url] {
            secrets.extend(options.text("password").ok().flatten());
            let listed = options
                .text("conopts")
                .ok()
                .flatten()
                .and_then(|text| pairs(&text).ok())
                .unwrap_or_default();
            secrets.extend(
                listed
                    .into_iter()
                    .filter(|(key, _)| SourceOptions::is_secret(key))
                    .map(|(_, value)| value),
            );
        }
        secrets.retain(|secret| !secret.is_empty());
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        secrets
    }

    pub fn check_access(&self, policy: &Policy) -> Result<()> {
        for name in ["sslrootcert", "sslcert", "sslkey"] {
            self.text(name)?
                .map_or(Ok(()), |file| policy.check(Access::Read(Path::new(&file))))?;
        }
        if self.connector != Connector::Native {
            // A driver takes hosts, files and further drivers from keywords that only it knows.
            let listed = self.conopts()?.into_iter().filter(|(key, _)| {
                ["driver", "dsn", "filedsn"].contains(&key.to_ascii_lowercase().as_str())
            });
            let mut drivers: Vec<String> = listed
                .map(|(_, value)| value)
                .chain(self.text("driver")?)
                .chain(self.text("dsn")?)
                .collect();
            if drivers.is_empty() {
                drivers.push(self.srctype.to_owned());
            }
            drivers
                .iter()
                .try_for_each(|driver| policy.check(Access::Driver(driver)))?;
            if !self.has("server") {
                return Ok(());
            }
        } else if let (Some(file), true) = (self.text("path")?, self.dialect == Some(&SQLITE)) {
            let file = Path::new(&file);
            return policy.check(if self.check_writable().is_ok() {
                Access::Write(file)
            } else {
                Access::Read(file)
            });
        }
        let server = self.server()?;
        policy.check(Access::Host(
            &self
                .port()?
                .map_or(server.clone(), |port| format!("{server}:{port}")),
        ))?;
        if server.starts_with('/') || self.text("username")?.is_none() {
            policy.check(Access::Credentials("the operating system's user"))?;
        }
        Ok(())
    }

    /// The ODBC connection string. Drivers take the first of two equal keywords, so the user's own come first.
    pub fn odbc_string(&self) -> Result<String> {
        let mut listed = self.conopts()?;
        let mut add = |key: &str, value: Option<String>| {
            if !listed
                .iter()
                .any(|(found, _)| found.eq_ignore_ascii_case(key))
            {
                listed.extend(value.map(|value| (key.to_owned(), value)));
            }
        };
        let is_db2_alias = self.srctype == "db2" && !self.has("server") && !self.has("driver");
        let dsn = if is_db2_alias {
            self.text("dsn")?.or(self.text("database")?)
        } else {
            self.text("dsn")?
        };
        add("DSN", dsn);
        add("Driver", self.text("driver")?);
        let mut values = Vec::new();
        for name in [
            "sslmode",
            "server",
            "database",
            "path",
            "httppath",
            "warehouse",
            "role",
        ] {
            values.extend(self.text(name)?.map(|value| (name, value)));
        }
        values.extend(
            self.port()?
                .filter(|_| self.has("server") || self.has("port"))
                .map(|port| ("port", port.to_string())),
        );
        let values: Vec<(&str, &str)> = values
            .iter()
            .map(|(name, value)| (*name, value.as_str()))
            .collect();
        let is_given = |part: &str| values.iter().any(|(name, _)| part.starts_with(name));
        for (key, template) in self.dialect.unwrap_or(&ANSI).odbc {
            add(
                key,
                template
                    .split('{')
                    .skip(1)
                    .all(is_given)
                    .then(|| filled(template, &values)),
            );
        }
        add("UID", self.text("username")?);
        add("PWD", self.text("password")?);
        if !listed.iter().any(|(key, _)| {
            ["driver", "dsn", "filedsn"].contains(&key.to_ascii_lowercase().as_str())
        }) {
            return Err(Error::user(format!(
                "{} is reached through its ODBC driver, and none is named.",
                self.location()
            ))
            .with_help("Give driver= with its name or path, or dsn=."));
        }
        Ok(listed
            .iter()
            .map(|(key, value)| attribute(key, value))
            .collect())
    }
}

/// A password as PROC PWENCODE may have written it.
fn decoded_password(given: String) -> Result<String> {
    let method = given.get(..8).unwrap_or_default().to_ascii_uppercase();
    if method == "{SAS001}" {
        let bytes = base64::engine::general_purpose::STANDARD
            .decode(&given[8..])
            .ok();
        bytes
            .and_then(|bytes| String::from_utf8(bytes).ok())
            .ok_or_else(|| Error::user("The {SAS001} password is damaged."))
    } else if method.starts_with("{SAS00") && method.ends_with('}') {
        Err(Error::unsupported(format!("passwords encoded as {method}"))
            .with_help("Keep the password in the configuration file, and use AUTHDOMAIN=."))
    } else {
        Ok(given)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn settings(srctype: &str, options: Value) -> Result<Settings> {
        Settings::new(&SourceDefinition {
            srctype: srctype.into(),
            options: serde_json::from_value(options).unwrap(),
        })
    }

    #[test]
    fn each_srctype_has_its_own_odbc_keywords() {
        let expected = [
            ("oracle", "DBQ=h:1521/d;"),
            ("db2", "Hostname=h;Port=50000;Database=d;"),
            ("teradata", "DBCName=h;Database=d;CharacterSet=UTF8;"),
            (
                "saphana",
                "ServerNode=h:30015;DatabaseName=d;CHAR_AS_UTF8=TRUE;",
            ),
            ("sqlsvr", "Server=h,1433;Database=d;"),
            ("redshift", "Server=h;Port=5439;Database=d;"),
            ("hadoop", "Host=h;Port=10000;Schema=d;UseNativeQuery=1;"),
            ("impala", "Host=h;Port=21050;Schema=d;UseNativeQuery=1;"),
            ("snow", "Server=h;Port=443;Database=d;"),
        ];
        for (srctype, keywords) in expected {
            let given = settings(
                srctype,
                json!({"driver": "x", "server": "h", "db": "d", "user": "u", "pw": "a;b"}),
            )
            .unwrap();
            assert_eq!(
                given.odbc_string().unwrap(),
                format!("Driver=x;{keywords}UID=u;PWD={{a;b}};")
            );
        }
    }

    #[test]
    fn settings_are_the_same_in_another_process_and_show_no_secret() {
        let given = settings(
            "jdbc",
            json!({"url": "jdbc:postgresql://h/d?user=u&password=hunter2", "class": "a.Driver"}),
        )
        .unwrap();
        let again = Settings::new(&given.definition()).unwrap();
        assert_eq!(
            (again.connector, &again.options),
            (Connector::Native, &given.options)
        );
        assert_eq!(
            (given.location().as_str(), given.secrets()),
            ("postgres://h/d", vec!["hunter2".to_owned()])
        );
        let elsewhere = serde_json::from_value(json!({"host": "other"})).unwrap();
        assert!(given.for_request(&elsewhere).is_err());
        assert_eq!(
            settings("postgres", json!({"numReadNode": 2}))
                .unwrap_err()
                .help(),
            Some("Did you mean numReadNodes?")
        );
    }
}
