//! Refuses the options that a source's connector would not act on.

use caslet_values::{Error, Result};

use super::{Connector, Settings};
use crate::dialect::{ANSI, POSTGRES, SQLITE};

const PLACE: [&str; 3] = ["server", "port", "database"];
const TLS: [&str; 4] = ["sslmode", "sslrootcert", "sslcert", "sslkey"];
const OTHERS: [&str; 6] = ["path", "httppath", "warehouse", "role", "dsn", "entrypoint"];

impl Settings {
    /// Whether an ADBC driver takes libpq's URI.
    pub fn is_libpq(&self) -> Result<bool> {
        Ok(self.dialect == Some(&POSTGRES)
            || self
                .text("uri")?
                .is_some_and(|uri| uri.starts_with("postgres")))
    }

    fn acts_on(&self, name: &str) -> Result<bool> {
        let is_sqlite = self.dialect == Some(&SQLITE);
        let names_file = ["path", "database"].contains(&name);
        let names_server = PLACE.contains(&name) || TLS.contains(&name);
        Ok(match self.connector {
            Connector::Native if is_sqlite => names_file,
            Connector::Native => names_server,
            Connector::Adbc if name == "entrypoint" => true,
            Connector::Adbc if self.is_libpq()? => names_server,
            Connector::Adbc => is_sqlite && names_file,
            Connector::Odbc => {
                let (keywords, mark) = (self.dialect.unwrap_or(&ANSI).odbc, format!("{{{name}}}"));
                name == "dsn"
                    || keywords
                        .iter()
                        .any(|(_, template)| template.contains(&mark))
            }
        })
    }

    pub(super) fn check_applicable(&self) -> Result<()> {
        for name in PLACE.into_iter().chain(TLS).chain(OTHERS) {
            if self.text(name)?.is_none() || self.acts_on(name)? {
                continue;
            }
            let refused = |way| Error::unsupported(format!("the option {name} {way}"));
            return Err(match self.connector {
                Connector::Native => refused(format!("for {}", self.srctype)),
                Connector::Odbc => refused("with this ODBC driver".into())
                    .with_help("Give the driver's own keyword in conopts=."),
                Connector::Adbc => refused("with this ADBC driver".into())
                    .with_help("Give uri=, or the driver's own options in conopts=."),
            });
        }
        match self
            .text("access")?
            .map(|access| access.to_uppercase())
            .as_deref()
        {
            None | Some("READONLY") => Ok(()),
            Some(_) => Err(Error::user("The option access can only be READONLY.")),
        }
    }
}
