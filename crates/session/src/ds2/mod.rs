//! PROC DS2 and `ds2.runDS2`.

mod statement;

use std::cell::RefCell;

use caslet_actions::{Action, Arguments, Call, Parameter, UNPLACED};
use caslet_syntax::common::{TableName, TableRef};
use caslet_syntax::ds2::{
    Block, BlockKind, Class, Definitions, Stage, Translation, ending_of, key_of, parse_block,
    translate,
};
use caslet_syntax::{PlainText, Statement, Statements, Token, tokenize};
use caslet_values::{Error, Result, Span};

pub(crate) use self::statement::run_sql;
use crate::procs::{OptionList, ProcStep, Procedure};
use crate::{Session, data_step, sql};

const OPTIONS: OptionList = OptionList {
    values: &["SCOND", "SESSREF|SESSUUID"],
    skipped: &[
        "DS2ACCEL|INDB",
        "LIBS",
        "MEMSIZE",
        "MSGLIMIT",
        "NOLABEL",
        "LABEL",
        "NUMBER",
        "STIMER",
        "BYPARTITION",
        "XCODE",
    ],
    unsupported: &["ANSIMODE", "NOLIBS", "CONN", "NOEXEC"],
    ..OptionList::NONE
};

pub const PROCEDURES: &[Procedure] = &[Procedure {
    options: Some(&OPTIONS),
    ..Procedure::language("DS2", procedure)
}];

pub(crate) static RUN_DS2: Action = Action {
    set: "ds2",
    name: "runDS2",
    help: "Runs a DS2 program whose tables are named by caslibs.",
    parameters: &[
        Parameter::text("program", "The program. Macros in it are not expanded.").required(),
        Parameter::tuning("nThreads"),
    ],
    run: run_action,
};

/// The thread programs and packages, which last for the run.
#[derive(Default)]
pub struct State(RefCell<Definitions>);

fn procedure(session: &Session, step: &mut ProcStep<'_>) -> Result<()> {
    match step
        .options
        .choice("SCOND", &["NONE", "NOTE", "WARNING|WARN", "ERROR"])?
    {
        Some("ERROR") => return Err(Error::unsupported("SCOND=ERROR in PROC DS2")),
        Some("NOTE" | "WARNING") => session.note_skipped("Option SCOND of PROC DS2"),
        _ => {}
    }
    let Some(name) = step.options.text("SESSREF") else {
        return run_statements(session, step.source);
    };
    let cas = session.cas_session(Some(&name))?;
    session.note("DS2: Running on CAS due to \"sessref\".");
    session.with_caslibs(&cas, || run_statements(session, step.source))
}

fn run_action(call: &mut Call<'_>, arguments: &Arguments) -> Result<()> {
    let session = call.client::<Session>()?;
    let mut program = PlainText::within(arguments.required_name("program")?, UNPLACED);
    session
        .with_caslibs(call.session, || run_statements(session, &mut program))
        .map_err(|cause| Error::new(cause.kind(), cause.to_string()))
}

/// Runs each block as it ends, up to QUIT. After an error the rest is read, but not run.
fn run_statements(session: &Session, source: &mut dyn Statements) -> Result<()> {
    let mut outcome = Ok(());
    while let Some(statement) = source.next_statement()? {
        if ends_procedure(&statement) {
            source.push_back(statement);
            break;
        }
        if let Some(ending) = ending_of(&statement) {
            let statements = until(ending, source)?;
            outcome =
                outcome.and_then(|()| run_block(session, parse_block(&statement, &statements)?));
        } else if !statement.tokens.is_empty()
            && !statement.starts_with("run")
            && !session.run_global(&statement)
        {
            outcome = outcome.and_then(|()| other_statement(session, &statement));
        }
    }
    outcome
}

fn ends_procedure(statement: &Statement) -> bool {
    (statement.starts_with("quit") && statement.tokens.len() == 1)
        || (statement.starts_with("proc") && statement.starts_step())
}

/// The statements up to the one that ends a block. RUN may stand in for it.
fn until(ending: &str, source: &mut dyn Statements) -> Result<Vec<Statement>> {
    let mut statements = Vec::new();
    while let Some(statement) = source.next_statement()? {
        if statement.tokens.len() == 1
            && (statement.starts_with(ending) || statement.starts_with("run"))
        {
            break;
        }
        if ends_procedure(&statement) {
            source.push_back(statement);
            break;
        }
        statements.push(statement);
    }
    Ok(statements)
}

fn other_statement(session: &Session, statement: &Statement) -> Result<()> {
    let mut cursor = statement.cursor();
    if cursor.eat("ds2_options") {
        // The SAS rules for missing values are the only ones.
        cursor.eat("sas");
        return cursor.peek().map_or(Ok(()), |option| {
            Err(
                Error::unsupported(format!("DS2_OPTIONS {}", option.text.to_uppercase()))
                    .at(option.span),
            )
        });
    }
    let mut kinds = [
        ("thread", BlockKind::Thread),
        ("package", BlockKind::Package),
    ]
    .into_iter();
    let Some((_, kind)) = kinds.find(|(word, _)| cursor.eat_all(&["drop", word])) else {
        return Err(cursor.expected("DATA, THREAD, PACKAGE, RUN or QUIT"));
    };
    let name = caslet_syntax::common::parse_table_name(&mut cursor)?;
    session
        .ds2
        .0
        .borrow_mut()
        .remove(&(kind, key_of(&name)))
        .map(drop)
        .ok_or_else(|| Error::user(format!("{name} has not been defined.")).at(name.span))
}

fn exists(name: &TableName) -> Error {
    Error::user(format!("{name} already exists."))
        .with_help("OVERWRITE=YES replaces it.")
        .at(name.span)
}

fn run_block(session: &Session, block: Block) -> Result<()> {
    if block.kind == BlockKind::Data {
        return run_data_program(session, block);
    }
    let name = block.tables[0].name.clone();
    let mut definitions = session.ds2.0.borrow_mut();
    if !block.overwrites && definitions.contains_key(&(block.kind, key_of(&name))) {
        return Err(exists(&name));
    }
    session.note(format!(
        "Created {} {name}.",
        if block.kind == BlockKind::Thread {
            "thread"
        } else {
            "package"
        }
    ));
    if key_of(&name).contains('.') {
        session.warning(format!("{name} lasts only until the end of this run."));
    }
    definitions.insert((block.kind, key_of(&name)), block);
    Ok(())
}

fn run_data_program(session: &Session, mut block: Block) -> Result<()> {
    /// Holds the rows of a program that names no table, which are printed.
    const RESULT: &str = "_DS2_RESULT";
    let (span, prints) = (block.span, block.tables.is_empty());
    if prints {
        block
            .tables
            .push(TableRef::from(TableName::member(None, RESULT, span)));
    }
    for table in block.tables.iter().filter(|_| !block.overwrites) {
        if session
            .member(&table.name)?
            .map(|member| session.find_table(&member))
            .transpose()?
            .flatten()
            .is_some()
        {
            return Err(exists(&table.name));
        }
    }
    let Translation {
        stages,
        mut temporaries,
        class,
    } = translate(&block, &session.ds2.0.borrow())?;
    session.note(match class {
        Class::Serial => "DS2: This is a serial program.",
        Class::Parallel => "DS2: This is a parallel program.",
        Class::ParallelSerial => "DS2: This is a parallel-serial program.",
    });
    let mut outcome = stages.into_iter().try_for_each(|stage| match stage {
        Stage::Query(table, query) => {
            query_with(session, &format!("create table {table} as"), query, span)
        }
        Stage::Step(step) => data_step::run_parsed(session, &step),
    });
    if prints {
        outcome = outcome.and_then(|()| {
            query_with(
                session,
                &format!("select * from {RESULT}"),
                Vec::new(),
                span,
            )
        });
        temporaries.push(RESULT.to_owned());
    }
    for table in temporaries {
        if let Some(member) = session.member(&TableName::member(None, &table, span))? {
            session.library(&member.libref)?.delete(&member.name)?;
        }
    }
    outcome
}

fn query_with(session: &Session, opening: &str, query: Vec<Token>, span: Span) -> Result<()> {
    let tokens = tokenize(opening)?
        .tokens
        .into_iter()
        .map(|token| Token { span, ..token })
        .chain(query)
        .collect();
    sql::run_fedsql_statement(session, &Statement { tokens, end: span })
}
