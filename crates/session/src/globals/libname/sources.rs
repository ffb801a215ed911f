//! Librefs over data sources: folders, object stores, lakes and databases.

use std::path::Path;
use std::sync::Arc;

use caslet_actions::{Naming, database_table_options, open_source, sign_for_agents, srctype};
use caslet_sources::{Format, LibraryOptions, Location, SourceLibrary, check_folder, open_library};
use caslet_store::{DataSource, Library, Request, SourceDefinition, SourceOptions, TableReader};
use caslet_syntax::common::{TableOptions, TableRef};
use caslet_syntax::{Cursor, Token, TokenKind};
use caslet_values::{Error, Result};

use crate::Session;
use crate::procs::{has_name, option_value, value_text};
use crate::tables::{Member, OpenTable};

const SKIPPED: &str = "CVPBYTES|CVPMULTIPLIER|CVPMULT|CVPENGINE|EXTENDOBSCOUNTER|FILELOCKS|FILELOCKWAIT|OUTREP|POINTOBS|USEDIRECTIO";

/// The options of a LIBNAME statement.
#[derive(Default)]
pub(super) struct Given {
    pub read_only: bool,
    /// Those that are the source's to understand.
    pub options: SourceOptions,
}

pub(super) fn is_database(engine: &str) -> bool {
    database_table_options(engine).is_some()
}

/// Sets an option to what follows its `=`, which is a list if it is in parentheses.
fn set_option(options: &mut SourceOptions, name: &str, value: &[Token]) {
    if value.first().is_some_and(|token| token.is("(")) {
        let items = value.iter().filter(|token| token.kind != TokenKind::Symbol);
        options.set(
            name,
            items
                .map(|token| value_text(std::slice::from_ref(token)))
                .collect::<Vec<_>>(),
        );
    } else {
        options.set(name, value_text(value));
    }
}

fn read_options(cursor: &mut Cursor<'_>) -> Result<Given> {
    let mut options = SourceOptions::default();
    while !cursor.at_end() {
        let name = cursor
            .eat_name()
            .ok_or_else(|| cursor.expected("an option of LIBNAME"))?;
        if !cursor.eat("=") {
            options.set(name, true);
        } else if cursor.at_end() {
            return Err(cursor.expected(&format!("a value for {}=", name.to_uppercase())));
        } else {
            set_option(&mut options, name, option_value(cursor));
        }
        cursor.eat(",");
    }
    let access = options.text("access")?.map(|access| access.to_uppercase());
    options.remove("access");
    match access.as_deref() {
        None | Some("TEMP" | "READONLY") => Ok(Given {
            read_only: access.as_deref() == Some("READONLY"),
            options,
        }),
        Some(other) => Err(Error::user(format!(
            "ACCESS= must be READONLY or TEMP, not {other}."
        ))),
    }
}

/// A database's options, after its location if it has one.
fn database_options(engine: &str, cursor: &mut Cursor<'_>) -> Result<(SourceDefinition, Given)> {
    let srctype = srctype(engine)
        .filter(|_| is_database(engine))
        .ok_or_else(|| Error::unsupported(format!("the DBMS {}", engine.to_uppercase())))?;
    let is_quoted = cursor
        .peek()
        .is_some_and(|token| matches!(token.kind, TokenKind::Quoted(..)));
    let path = is_quoted.then(|| cursor.quoted()).transpose()?;
    let given = read_options(cursor)?;
    let mut options = given.options.clone();
    if let Some(path) = path {
        options.set("path", path);
    }
    if given.read_only {
        options.set("access", "readonly");
    }
    options.set("libref", true);
    Ok((
        SourceDefinition {
            srctype: srctype.to_owned(),
            options,
        },
        given,
    ))
}

impl Session {
    /// The database that an engine and the rest of its statement describe, as in LIBNAME and CONNECT TO.
    pub fn source_from_options(
        &self,
        engine: &str,
        cursor: &mut Cursor<'_>,
    ) -> Result<Arc<dyn DataSource>> {
        let (mut definition, _) = database_options(engine, cursor)?;
        Naming::mark_pass_through(&mut definition);
        self.source_of(definition)
    }

    fn source_of(&self, mut definition: SourceDefinition) -> Result<Arc<dyn DataSource>> {
        let domains = &self.cas_server().domains;
        domains.admit(&mut definition, self.policy())?;
        sign_for_agents(
            &definition.clone(),
            &mut definition.options,
            self.user_name(),
        );
        open_source(&domains.resolved(definition)?, &self.engine)
    }

    fn library_over(&self, library: SourceLibrary, given: &Given) -> Arc<dyn Library> {
        let library = SourceLibrary {
            read_only: given.read_only,
            readers: self.engine.tuning.threads,
            policy: self.policy().clone(),
            cancel: self.engine.cancel.clone(),
            mailbox: self.librefs.borrow().mailbox.clone(),
            ..library
        };
        self.with_access(Arc::new(library), given)
    }

    pub(super) fn open_database(
        &self,
        engine: &str,
        cursor: &mut Cursor<'_>,
    ) -> Result<Arc<dyn Library>> {
        let (definition, given) = database_options(engine, cursor)?;
        let options = [
            &["APPEND"],
            database_table_options(engine).unwrap_or_default(),
        ]
        .concat();
        Ok(self.library_over(
            SourceLibrary::new(self.source_of(definition)?, engine, options),
            &given,
        ))
    }

    pub(super) fn file_options(&self, cursor: &mut Cursor<'_>) -> Result<Given> {
        let mut given = read_options(cursor)?;
        for name in SKIPPED
            .split('|')
            .filter(|name| given.options.remove(name).is_some())
        {
            self.note_skipped(&format!("Option {name} of LIBNAME"));
        }
        if let Some((name, _)) = given
            .options
            .iter()
            .find(|(name, _)| has_name("AUTHADMIN|ENGINE|PATH|REPEMPTY|SERVER", name))
        {
            return Err(Error::unsupported(format!(
                "the option {} of LIBNAME",
                name.to_uppercase()
            )));
        }
        if let Some(encoding) = given
            .options
            .text("outEncoding")?
            .filter(|encoding| !has_name("UTF-8|UTF8|ANY|ASCIIANY", encoding))
        {
            return Err(Error::unsupported(format!(
                "the option OUTENCODING={encoding} of LIBNAME"
            ))
            .with_help("Tables are written in UTF-8, which SAS converts as it reads them."));
        }
        given.options.remove("outEncoding");
        if let Some(encoding) = given.options.remove("inEncoding") {
            given.options.set("encoding", encoding);
        }
        Ok(given)
    }

    pub(super) fn open_files(
        &self,
        format: Format,
        folder: &Path,
        given: &Given,
    ) -> Result<Arc<dyn Library>> {
        let source = self.source_of(format.library_at(folder, given.options.clone()))?;
        check_folder(&Location::of(Path::new(&source.location()))?)?;
        Ok(self.library_over(SourceLibrary::of_files(source, format), given))
    }

    /// A table under those of its data set options that its source acts on, if it has any, with their names.
    pub(crate) fn open_from_source(
        &self,
        table: &TableRef,
    ) -> Result<Option<(OpenTable, &'static [&'static str])>> {
        if table.options.others.is_empty() {
            return Ok(None);
        }
        let Some(member) = self.member(&table.name)? else {
            return Ok(None);
        };
        let (library, name) = self.home_of(&member)?;
        let format = Format::named(library.engine()).filter(|_| member.libref != "WORK");
        let taken = format
            .map(Format::read_options)
            .or_else(|| database_table_options(library.engine()))
            .unwrap_or_default();
        let mut options = SourceOptions::default();
        for option in table
            .options
            .others
            .iter()
            .filter(|option| taken.iter().any(|name| option.name.is(name)))
        {
            set_option(&mut options, &option.name.upper(), &option.value);
        }
        let found = match (library.source(), format) {
            _ if options.is_empty() => return Ok(None),
            (Some(source), _) => source.open(
                &name,
                Request {
                    options: &options,
                    readers: self.engine.tuning.threads,
                    host: self,
                },
            )?,
            (None, Some(format)) if format.holds_members() => {
                let options = LibraryOptions {
                    encoding: options.text("encoding")?,
                    policy: self.policy().clone(),
                    ..LibraryOptions::default()
                };
                let library =
                    open_library(library.engine(), Path::new(&library.location()), &options)?;
                self.engine.install(|| library.open(&name))?
            }
            (None, _) => return Ok(None),
        };
        let reader = found.ok_or_else(|| self.no_such_table(&member))?;
        if format.is_none() {
            self.librefs.borrow().mailbox.watch(&reader);
        }
        Ok(Some((
            OpenTable {
                member: Some(member),
                reader,
                sorts_for_by: false,
                filter: None,
            },
            taken,
        )))
    }

    /// Whether the member is of a database, whose tables have keys, defaults and grants that writing them anew would lose.
    pub(crate) fn is_in_database(&self, member: &Member) -> Result<bool> {
        Ok(is_database(self.home_of(member)?.0.engine()))
    }

    /// The table that writing to `member` under these options would add to.
    pub(crate) fn find_target(
        &self,
        member: &Member,
        given: &TableOptions,
    ) -> Result<Option<Arc<dyn TableReader>>> {
        let (library, name) = self.home_of(member)?;
        let mut options = SourceOptions::default();
        for option in ["SCHEMA", "QUALIFIER"]
            .into_iter()
            .filter_map(|name| given.other(name))
        {
            set_option(&mut options, &option.name.upper(), &option.value);
        }
        match library
            .source()
            .filter(|_| is_database(library.engine()) && !options.is_empty())
        {
            Some(source) => source.open(
                &name,
                Request {
                    options: &options,
                    readers: 1,
                    host: self,
                },
            ),
            None => self.find_table(member),
        }
    }

    /// Logs what the sources of librefs have had to say.
    pub(crate) fn log_source_messages(&self) {
        let mailbox = self.librefs.borrow().mailbox.clone();
        mailbox
            .take()
            .into_iter()
            .for_each(|message| self.log(message));
    }
}
