//! The data set options that do not pick rows or columns.

use std::borrow::Cow;
use std::sync::Arc;

use caslet_engine::scan::{self, OnAbsent};
use caslet_sources::{SasType, retyped};
use caslet_store::{Library, TableInfo, TableReader, WriteOptions};
use caslet_syntax::TokenKind;
use caslet_syntax::common::{RawOption, TableOptions, source_text};
use caslet_values::{Error, Result};

use crate::Session;
use crate::procs::has_name;

const SKIPPED: &str = "BUFNO|BUFSIZE|BULKLOAD|BULKUNLOAD|CNTLLEV|COMPRESS|COPIES|DATALIMIT|DBCOMMIT|DBSLICE|DBSLICEPARM|DLDMGACTION|\
    DUPLICATE|EXTENDOBSCOUNTER|FASTLOAD|INDEX|INSERTBUFF|OBSBUF|ONDEMAND|OUTREP|POINTOBS|READBUFF|\
    READTRANSFERSIZE|REUSE|ROLE|SGIO|SORTEDBY|SPILL|TOBSNO|TYPE|WRITETRANSFERSIZE";
const UNSUPPORTED: &str = "ALTER|APPEND|CASLIB|DBCONDITION|DBFORCE|DBGEN_NAME|DBKEY|DBLABEL|DBNULL|DBSASLABEL|DBSASTYPE|DBTYPE|ENCODING|\
    ENCRYPT|ENCRYPTKEY|ERRLIMIT|GENMAX|GENNUM|IDXNAME|IDXWHERE|IGNORE_READ_ONLY_COLUMNS|NULLCHAR|NULLCHARVAL|ORDERBY|PARTITION|PROMOTE|PW|PWREQ|READ|\
    REPEMPTY|SASDATEFMT|SCHEMA|SCRIPT|TEMPNAMES|TEXTLENGTH|WHEREUP|WRITE";
const ONLY_IN_SOME_LIBRARIES: &str = "APPEND|CASLIB|DBNULL|DBSASTYPE|DBTYPE|ENCODING|IDXWHERE|ORDERBY|PARTITION|PROMOTE|SCHEMA|TEXTLENGTH";
const COMMON: [&str; 9] = [
    "KEEP", "DROP", "RENAME", "WHERE", "FIRSTOBS", "OBS", "IN", "LABEL", "REPLACE",
];

/// Whether no library takes this data set option.
pub fn lacks_option(name: &str) -> bool {
    has_name(UNSUPPORTED, name) && !has_name(ONLY_IN_SOME_LIBRARIES, name)
}

impl Session {
    /// The value of DKRICOND= or DKROCOND=.
    pub fn on_absent(&self, option: &str) -> OnAbsent {
        match self.text_option(option).as_str() {
            "ERROR" => OnAbsent::Error,
            "WARN" | "WARNING" => OnAbsent::Warn,
            _ => OnAbsent::Ignore,
        }
    }

    /// The table under DBSASTYPE=, if that is among its options.
    pub(super) fn with_stated_types(
        table: Arc<dyn TableReader>,
        options: &TableOptions,
    ) -> Result<Arc<dyn TableReader>> {
        let Some(option) = options.other("DBSASTYPE") else {
            return Ok(table);
        };
        let (mut cursor, mut types) = (option.cursor(), Vec::new());
        while !cursor.at_end() {
            let name = cursor.name()?.to_owned();
            cursor.expect("=")?;
            let start = cursor.span();
            let sas_type = match cursor.eat_name() {
                Some(word) if cursor.at("(") => {
                    format!("{word}({})", source_text(cursor.parenthesized()?.rest()))
                }
                Some(word) => word.to_owned(),
                None => cursor.quoted()?,
            };
            types.push((
                name,
                SasType::named(&sas_type).map_err(|error| error.at(start))?,
            ));
            cursor.eat(",");
        }
        retyped(table, &types).map_err(|error| error.at(option.span()))
    }

    /// An input table under its LABEL=, and with the names that VALIDVARNAME= gives.
    pub(super) fn relabelled(
        &self,
        table: Arc<dyn TableReader>,
        options: &TableOptions,
    ) -> Arc<dyn TableReader> {
        let table = match self.with_valid_names(table.info()) {
            Cow::Borrowed(_) => table,
            Cow::Owned(info) => {
                scan::selected(table, info.columns.into_iter().enumerate().collect())
            }
        };
        let Some(label) = &options.label else {
            return table;
        };
        let info = TableInfo {
            label: Some(label.clone()).filter(|label| !label.is_empty()),
            ..table.info().clone()
        };
        scan::stacked(&info, &[table])
    }

    pub(super) fn with_valid_names<'i>(&self, info: &'i TableInfo) -> Cow<'i, TableInfo> {
        let mut info = Cow::Borrowed(info);
        if self.text_option("VALIDVARNAME") == "UPCASE" {
            info.to_mut()
                .columns
                .iter_mut()
                .for_each(|column| column.name.make_ascii_uppercase());
        }
        info
    }

    pub(super) fn pass_over_option(&self, option: &RawOption) -> Result<()> {
        let name = option.name.upper();

        let changes_nothing = has_name(
            "ENCODING=UTF-8|ENCODING=UTF8|IDXWHERE=NO",
            &format!("{name}={}", option.text()),
        );
        if changes_nothing || name == "REPLACE" {
            Ok(())
        } else if has_name(SKIPPED, &name) {
            self.note_skipped(&format!("The data set option {name}="));
            Ok(())
        } else if has_name(UNSUPPORTED, &name) {
            Err(
                Error::unsupported(format_args!("the data set option {name}= here"))
                    .at(option.name.span),
            )
        } else {
            let known = COMMON
                .into_iter()
                .chain(SKIPPED.split('|'))
                .chain(UNSUPPORTED.split('|'));
            Err(Error::user(format!("Invalid option name {name}."))
                .at(option.name.span)
                .suggesting(&name, known))
        }
    }

    /// The options that `library` acts on. The others are noted or refused.
    pub(crate) fn write_options(
        &self,
        library: &dyn Library,
        given: &TableOptions,
    ) -> Result<WriteOptions> {
        let takes = |name: &str| library.write_options().contains(&name);
        let mut options = Vec::new();
        let compress = self.text_option("COMPRESS");
        if compress != "NO" && takes("COMPRESS") {
            options.push(("COMPRESS".to_owned(), vec![compress]));
        }
        for option in given
            .others
            .iter()
            .filter(|option| !option.name.is("INDEX"))
        {
            if takes(&option.name.upper()) {
                options.push((option.name.upper(), values(option)));
            } else {
                self.pass_over_option(option)?;
            }
        }
        Ok(WriteOptions { options })
    }
}

fn values(option: &RawOption) -> Vec<String> {
    if !option.value.first().is_some_and(|token| token.is("(")) {
        return vec![option.text()];
    }
    let items = option
        .cursor()
        .rest()
        .iter()
        .filter(|token| token.kind != TokenKind::Symbol);
    items
        .map(|token| crate::procs::value_text(std::slice::from_ref(token)))
        .collect()
}
