//! The two procedures: their options, and the loop that runs each statement as it arrives.

use caslet_syntax::sql::{Dialect, is_unfinished, parse};
use caslet_syntax::{Cursor, Statement, Token, TokenKind};
use caslet_values::{ErrorKind, Result};

use super::statements::Sql;
use crate::Session;
use crate::log::ERROR_CODE;
use crate::procs::{OptionList, ProcStep};

const SQL_OPTIONS: OptionList = OptionList {
    flags: &[
        "PRINT",
        "NOPRINT",
        "NUMBER",
        "NONUMBER",
        "EXEC",
        "NOEXEC",
        "ERRORSTOP",
        "NOERRORSTOP",
        "REMERGE",
        "NOREMERGE",
        "IPASSTHRU",
        "NOIPASSTHRU",
        "WARNRECURS",
        "NOWARNRECURS",
        "_METHOD",
        "NODOUBLE",
        "NOFEEDBACK",
        "NOFLOW",
        "NOPROMPT",
        "NOSTIMER",
        "NOWARN",
    ],
    values: &["INOBS", "OUTOBS", "UNDO_POLICY"],
    skipped: &[
        "BUFFERSIZE|UBUFSIZE",
        "CONSTDATETIME|NOCONSTDATETIME",
        "DOUBLE",
        "EXITCODE",
        "FEEDBACK",
        "FLOW",
        "MAGIC",
        "PROMPT",
        "REDUCEPUT|REDUCEPUTOBS|REDUCEPUTVALUES",
        "SORTMSG|NOSORTMSG",
        "STIMER",
        "THREADS|NOTHREADS",
        "_TREE",
    ],
    unsupported: &["DQUOTE", "LOOPS", "SORTSEQ", "STOPONTRUNC"],
    ..OptionList::NONE
};

const FEDSQL_OPTIONS: OptionList = OptionList {
    flags: &[
        "PRINT",
        "NOPRINT",
        "NUMBER",
        "NONUMBER",
        "EXEC",
        "NOEXEC",
        "ERRORSTOP",
        "NOERRORSTOP",
        "ANSIMODE",
        "_METHOD",
        "_COST",
        "LABEL",
        "NOLABEL",
    ],
    values: &["SESSREF", "SESSUUID"],
    skipped: &[
        "CNTL",
        "IPTRACE",
        "LIBS",
        "MEMSIZE",
        "STIMER",
        "XCODE",
        "_DIAG",
        "_POSTOPTPLAN",
    ],
    unsupported: &["CONN|NOLIBS"],
    ..OptionList::NONE
};

/// What the PROC and RESET statements have set.
#[derive(Clone)]
pub struct Settings {
    pub dialect: Dialect,
    pub prints: bool,
    pub numbers_rows: bool,
    pub shows_labels: bool,
    pub executes: bool,
    pub stops_on_error: bool,
    pub remerges: bool,
    /// Whether a database may run a whole query.
    pub passes_down: bool,
    pub warns_of_recursion: bool,
    pub nulls: bool,
    pub shows_method: bool,
    pub shows_cost: bool,
    pub rows_in: Option<u64>,
    pub rows_out: Option<u64>,
    pub cas_session: Option<String>,
}

impl Settings {
    pub fn new(dialect: Dialect) -> Self {
        Self {
            dialect,
            prints: true,
            numbers_rows: false,
            shows_labels: true,
            executes: true,
            stops_on_error: dialect == Dialect::ProcSql,
            remerges: true,
            passes_down: true,
            warns_of_recursion: true,
            nulls: false,
            shows_method: false,
            shows_cost: false,
            rows_in: None,
            rows_out: None,
            cas_session: None,
        }
    }

    fn read(&mut self, session: &Session, cursor: &mut Cursor<'_>) -> Result<()> {
        let (list, owner) = if self.dialect == Dialect::FedSql {
            (&FEDSQL_OPTIONS, "PROC FEDSQL")
        } else {
            (&SQL_OPTIONS, "PROC SQL")
        };
        let options = list.read(session, owner, cursor)?;
        for name in options.names() {
            let (positive, is_on) = name
                .strip_prefix("NO")
                .map_or((name, true), |positive| (positive, false));
            match positive {
                "PRINT" => self.prints = is_on,
                "NUMBER" => self.numbers_rows = is_on,
                "LABEL" => self.shows_labels = is_on,
                "EXEC" => self.executes = is_on,
                "ERRORSTOP" => self.stops_on_error = is_on,
                "IPASSTHRU" => self.passes_down = is_on,
                "REMERGE" => self.remerges = is_on,
                "WARNRECURS" | "WARN" => self.warns_of_recursion = is_on,
                // A statement that fails is always undone, so the policy only decides SAS's warning.
                "UNDO_POLICY" => {
                    self.warns_of_recursion &=
                        options.choice(name, &["NONE", "OPTIONAL", "REQUIRED"])? != Some("NONE")
                }
                "ANSIMODE" => self.nulls = true,
                "_METHOD" => self.shows_method = true,
                "_COST" => (self.shows_method, self.shows_cost) = (true, true),
                "INOBS" => self.rows_in = options.count(name)?,
                "OUTOBS" => self.rows_out = options.count(name)?,
                "SESSREF" | "SESSUUID" => self.cas_session = options.text(name),
                // The others name what is always so, such as NOFLOW.
                _ => {}
            }
        }
        Ok(())
    }
}

pub fn run_sql(session: &Session, step: &mut ProcStep<'_>) -> Result<()> {
    let outcome = run(session, step, Dialect::ProcSql);
    session.sql.connections.close_all();
    outcome
}

pub fn run_fedsql(session: &Session, step: &mut ProcStep<'_>) -> Result<()> {
    let outcome = run(session, step, Dialect::FedSql);
    session.sql.connections.close_all();
    outcome
}

fn run(session: &Session, step: &mut ProcStep<'_>, dialect: Dialect) -> Result<()> {
    let mut settings = Settings::new(dialect);
    settings.remerges = session.flag("SQLREMERGE");
    settings.warns_of_recursion = session.text_option("SQLUNDOPOLICY") != "NONE";
    settings.read(session, &mut step.header())?;
    if let Some(name) = &settings.cas_session {
        session.cas_session(Some(name))?;
        session.note("FEDSQL: Running on CAS due to \"sessref\".");
    }
    let mut sql = Sql { session, settings };
    let (mut worst, mut has_failed) = (0, false);
    set_results(session, dialect, 0, 0, 0)?;
    if dialect == Dialect::ProcSql {
        session.macros.assign("SQLXOBS", b"0")?;
    }
    while let Some(statement) = next_whole(step)? {
        let earlier = session
            .log
            .borrow_mut()
            .step_codes
            .last_mut()
            .map_or(0, std::mem::take);
        let outcome =
            run_statement(&mut sql, &statement).map_err(|error| error.at(statement.span()));
        match &outcome {
            Err(error) if error.kind() == ErrorKind::Cancelled => return Err(error.clone()),
            Err(error) => {
                session.report(error);
                has_failed = true;
                if sql.settings.stops_on_error && std::mem::take(&mut sql.settings.executes) {
                    session.note(format!("PROC {} set option NOEXEC and will continue to check the syntax of statements.", step.name()));
                }
            }
            Ok(_) => {}
        }
        let code = session
            .log
            .borrow_mut()
            .step_codes
            .last_mut()
            .map_or(0, |code| std::mem::replace(code, earlier.max(*code)));
        let code = if code == ERROR_CODE { 8 } else { code.min(4) };
        worst = code.max(worst);
        if let Some(rows) = outcome.unwrap_or(Some(0)) {
            set_results(session, dialect, rows, code, worst)?;
        }
    }
    if has_failed {
        session.note("The SAS System stopped processing this step because of errors.");
        if !sql.settings.executes && session.flag("SYNTAXCHECK") {
            session.enter_syntax_check_mode();
        }
    }
    Ok(())
}

fn next_whole(step: &mut ProcStep<'_>) -> Result<Option<Statement>> {
    let Some(mut statement) = step.next_statement()? else {
        return Ok(None);
    };
    while is_unfinished(&statement)
        && let Some(rest) = step.next_statement()?
    {
        statement.tokens.push(Token {
            kind: TokenKind::Symbol,
            text: ";".to_owned(),
            span: statement.end,
            spaced: false,
        });
        statement.tokens.extend(rest.tokens);
        statement.end = rest.end;
    }
    Ok(Some(statement))
}

/// The rows that the statement handled, unless it was none that SQLOBS speaks of.
fn run_statement(sql: &mut Sql<'_>, statement: &Statement) -> Result<Option<u64>> {
    let mut cursor = statement.cursor();
    if cursor.eat("RUN") {
        if sql.settings.dialect == Dialect::ProcSql {
            sql.session.note(
                "PROC SQL statements are executed immediately; The RUN statement has no effect.",
            );
        }
        return Ok(None);
    }
    if cursor.eat("RESET") {
        return sql.settings.read(sql.session, &mut cursor).map(|()| None);
    }
    let parsed = parse(cursor, sql.settings.dialect)?;
    if !sql.settings.executes {
        sql.session
            .note("Statement not executed due to NOEXEC option.");
        return Ok(None);
    }
    match on_server(sql, statement)? {
        None => sql.execute(&parsed).map(Some),
        handled => Ok(handled),
    }
}

/// `None` unless SESSREF= names a session on a server that can run the statement by itself.
fn on_server(sql: &Sql<'_>, statement: &Statement) -> Result<Option<u64>> {
    let Sql { session, settings } = sql;
    let is_whole = settings.rows_in.or(settings.rows_out).is_none();
    let Some(name) = settings.cas_session.as_deref().filter(|_| is_whole) else {
        return Ok(None);
    };
    let options = caslet_actions::Dictionary::new()
        .with("method", settings.shows_method)
        .with(
            "nullBehavior",
            if settings.nulls { "ANSI" } else { "MISSING" },
        );
    let outcome = session.query_on_server(&session.cas_session(Some(name))?, statement, options)?;
    let print = |(rows, count): (Option<_>, u64)| {
        rows.map_or(Ok(()), |rows| sql.print(&rows)).map(|()| count)
    };
    outcome.map(print).transpose()
}

fn set_results(
    session: &Session,
    dialect: Dialect,
    rows: u64,
    code: u32,
    worst: u32,
) -> Result<()> {
    let results = [
        ("SQLRC", u64::from(code)),
        ("SQLOBS", rows),
        ("SQLOOPS", rows),
        ("SQLEXITCODE", u64::from(worst)),
    ];
    let count = if dialect == Dialect::FedSql {
        1
    } else {
        results.len()
    };
    results[..count]
        .iter()
        .try_for_each(|(name, value)| session.macros.assign(name, value.to_string().as_bytes()))
}
