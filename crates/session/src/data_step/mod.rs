//! The DATA step: its tables, its run and its notes.

mod notes;
mod records;
mod tables;
mod views;

use caslet_cluster::{Recorder, StepRequest, run_step};
use caslet_compiler::{Compiled, Options, Tables, compile};
use caslet_engine::scan::OnAbsent;
use caslet_engine::step::{self, Step};
use caslet_store::{TableInfo, TableWriter};
use caslet_syntax::common::{TableOptions, TableRef};
use caslet_syntax::data_step::{DataStep, Single, read_data_step};
use caslet_syntax::{Statement, Statements};
use caslet_values::{Error, Result};

use self::tables::StepTables;
pub use self::views::State;
pub(crate) use self::views::{drop_view, open_view, restore_view};
use crate::Session;
use crate::procs::Procedure;

pub const PROCEDURES: &[Procedure] = &[];

/// Reads the step to its end, and runs it.
pub(crate) fn run(
    session: &Session,
    first: Statement,
    statements: &mut dyn Statements,
) -> Result<()> {
    let mut run_global = |global| _ = session.run_global(&global);
    let (step, text) = if first.tokens.iter().any(|token| token.is("view")) {
        let mut recorder = caslet_syntax::Recorder::new(&first, statements);
        (
            read_data_step(&first, &mut recorder, &mut run_global)?,
            recorder.text(),
        )
    } else {
        (
            read_data_step(&first, statements, &mut run_global)?,
            String::new(),
        )
    };
    for option in &step.options.others {
        match option.name.upper().as_str() {
            "NOTE2ERR" | "NONOTE2ERR" => {}
            "NOLIST" | "NESTING" | "STACK" | "NOMISS" => {
                session.note_skipped(&format!("Option {}", option.name.upper()))
            }
            other => {
                return Err(
                    Error::unsupported(format!("the DATA statement option {other}"))
                        .at(option.span()),
                );
            }
        }
    }
    match &step.options.view {
        _ if step.cancelled => session.note("DATA step not executed at user's request."),
        Some(_) => views::define(session, step, text)?,
        None => execute(session, &step, None)?,
    }
    Ok(())
}

/// Runs a step that another language was translated to.
pub(crate) fn run_parsed(session: &Session, step: &DataStep) -> Result<()> {
    execute(session, step, None)
}

type CreateWriter<'c> = dyn FnMut(TableInfo, &TableOptions) -> Result<Box<dyn TableWriter>> + 'c;

/// Takes the rows of one of a step's outputs in place of a table.
struct Diversion<'d> {
    output: usize,
    create: &'d mut CreateWriter<'d>,
}

fn execute(session: &Session, step: &DataStep, mut diversion: Option<Diversion<'_>>) -> Result<()> {
    let tables = StepTables::new(session, step)?;
    let options = Options {
        analyses: session.engine.tuning.analyses,
        in_cas: tables.writes_to_cas(),
        warns_of_unreferenced: session.on_absent("DKROCOND") != OnAbsent::Ignore,
    };
    let recorder = session
        .engine
        .cluster
        .is_some()
        .then(|| Recorder::new(&tables));
    let Compiled { program, remarks } = compile(
        step,
        recorder
            .as_ref()
            .map_or(&tables as &dyn Tables, |recorder| recorder),
        session,
        options,
    )?;
    let is_strict = notes::are_errors(session, step);
    notes::compiled(session, &remarks, is_strict)?;
    let (mut created, mut diverted) = (Vec::new(), None);
    for (number, table) in step.outputs.iter().enumerate() {
        let modified = remarks.modified.filter(|(_, output)| *output == number);
        let label = modified.and_then(|(input, _)| tables.readers()[input].info().label.clone());
        let info = TableInfo {
            label,
            ..TableInfo::new(program.output_columns(number).to_vec())
        };
        // The compiler has applied these two, so as not to compute what they leave out.
        let table = TableRef {
            name: table.name.clone(),
            options: TableOptions {
                keep: None,
                drop: None,
                ..table.options.clone()
            },
        };
        match diversion
            .as_mut()
            .filter(|diversion| diversion.output == number)
        {
            Some(diversion) => diverted = Some((number, (diversion.create)(info, &table.options)?)),
            None => {
                let mut new = session.create_table(&table, info)?;
                if modified.is_some() {
                    new.inherit_rules(session)?;
                }
                created.push(new);
            }
        }
    }
    let mut outputs: Vec<&mut dyn TableWriter> = created
        .iter_mut()
        .map(|table| &mut table.writer as &mut dyn TableWriter)
        .collect();
    if let Some((number, writer)) = &mut diverted {
        outputs.insert(*number, &mut **writer);
    }
    notes::plan(session, &program, &tables);
    let error_limit = session.number_option("ERRORS").max(0) as u64;
    let is_spread =
        step.options.single == Some(Single::No) && options.in_cas && !program.has_input();
    let run = if is_spread {
        step::run_on_every_thread
    } else {
        step::run
    };
    let (inputs, open_named) = (tables.readers(), |text: &str| tables.open_named(text));
    let on_workers = recorder.as_ref().map(|recorder| {
        let request = StepRequest {
            tree: step,
            options,
            recorder,
            program: &program,
            inputs: &inputs,
            host: session,
            error_limit,
            open_named: &open_named,
        };
        run_step(&session.engine, &request, &mut outputs)
    });
    let tally = match on_workers.transpose()?.flatten() {
        Some(tally) => tally,
        None => run(
            &session.engine,
            Step {
                program: &program,
                inputs: &inputs,
                outputs,
                tables: &tables,
                host: session,
                error_limit,
            },
        )?,
    };
    notes::ran(session, &program, &tally, &tables, is_strict)?;
    diverted.map(|(_, writer)| writer.commit()).transpose()?;
    created
        .into_iter()
        .try_for_each(|table| session.commit_table(table).map(drop))
}
