//! `caslet convert`: a read piped into a write, a few slices at a time.

mod progress;
mod query;
mod tree;

use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use caslet_engine::scan::for_each_wave;
use caslet_engine::{Engine, Tuning};
use caslet_session::STACK_BYTES;
use caslet_sources::{Format, Location, create_table, notes_of};
use caslet_store::{IfExists, Memory, TableInfo, WriteOptions};
use caslet_values::{Cancel, Error, Result};

use crate::input::{self, Input};
use progress::Progress;
use query::Query;

/// Each thread has slices in flight, so this many and this budget keep a conversion under 500 MB.
const MOST_DEFAULT_THREADS: usize = 8;
const BUDGET: usize = 1 << 30;
/// Tables up to this size are converted side by side. A larger one has work for all threads by itself.
const SMALL_BYTES: u64 = 16 << 20;

#[derive(clap::Args)]
pub struct Arguments {
    /// A table, or a folder whose tables and subfolders are all converted. A path or a URL.
    #[arg(value_name = "IN")]
    source: PathBuf,
    /// The new table, or a folder for the new tables. A path or a URL.
    #[arg(value_name = "OUT")]
    target: PathBuf,
    /// The output's format, if its name does not tell.
    #[arg(long, value_name = "FORMAT", value_parser = input::format)]
    to: Option<Format>,
    /// Take only the rows for which this SAS condition holds, such as "day >= '01jan2024'd".
    #[arg(long = "where", value_name = "CONDITION", allow_hyphen_values = true)]
    condition: Option<String>,
    /// Write the result of this PROC SQL query, in which the table is called input.
    #[arg(long, value_name = "QUERY")]
    sql: Option<String>,
    /// For sas7bdat: no, yes or binary. For Parquet and Delta: snappy, zstd, gzip, brotli, lz4 or no.
    #[arg(long, value_name = "METHOD")]
    compress: Option<String>,
    /// In a SAS file, the length of text that states none: max, sample (with headroom), or a fixed number of bytes. [default: max]
    #[arg(long, value_name = "HOW")]
    text_length: Option<String>,
    /// For Parquet and Delta: write a folder for each value of these columns.
    #[arg(long, value_name = "A,B,...", value_delimiter = ',')]
    partition_by: Vec<String>,
    /// Replace tables that exist.
    #[arg(long, alias = "force")]
    overwrite: bool,
    /// Add the rows to a Delta table or a folder of Parquet files, if it exists.
    #[arg(long, conflicts_with = "overwrite")]
    append: bool,
    /// The threads to use. [default: one for each core, up to 8]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    #[command(flatten)]
    input: Input,
}

/// One table to convert.
struct Task {
    source: Location,
    /// `None` leaves it to the options and the name.
    format: Option<Format>,
    bytes: u64,
    target: Location,
}

struct Conversion<'a> {
    arguments: &'a Arguments,
    engine: Engine,
    format: Format,
    options: WriteOptions,
    progress: Progress,
}

pub fn run(arguments: &Arguments, cancel: &Cancel) -> Result<()> {
    let tuning = Tuning::default();
    let threads = arguments
        .threads
        .map_or(tuning.threads.min(MOST_DEFAULT_THREADS), usize::from);
    let (format, tasks, is_tree) = tree::plan(arguments)?;
    let conversion = Conversion {
        arguments,
        engine: Engine::new(Tuning { threads, ..tuning }, cancel.clone())
            .with_memory(Memory::new(Some(BUDGET), None)),
        format,
        options: arguments.write_options(format)?,
        progress: Progress::new(is_tree.then_some(tasks.len()))?,
    };
    let (small, large): (Vec<&Task>, Vec<&Task>) =
        tasks.iter().partition(|task| task.bytes <= SMALL_BYTES);
    let mut failures = conversion.convert_all(&small, threads, is_tree)?;
    failures.extend(conversion.convert_all(&large, 1, is_tree)?);
    drop(conversion);
    cancel.check()?;
    if !is_tree {
        return failures.pop().map_or(Ok(()), |failure| Err(failure.1));
    }
    if failures.is_empty() {
        if tasks.len() > 1 {
            crate::terminal::say(&format!("NOTE: All {} tables were converted.", tasks.len()));
        }
        return Ok(());
    }
    let mut lines: Vec<String> = failures
        .iter()
        .map(|(source, error)| format!("  {source}\n    {error}"))
        .collect();
    lines.sort();
    Err(Error::user(format!(
        "{} of {} files were not converted:\n{}",
        failures.len(),
        tasks.len(),
        lines.join("\n")
    )))
}

impl Arguments {
    fn write_options(&self, format: Format) -> Result<WriteOptions> {
        let given = [
            (
                "--compress",
                "COMPRESS",
                self.compress.iter().cloned().collect(),
            ),
            (
                "--text-length",
                "TEXTLENGTH",
                self.text_length.iter().cloned().collect(),
            ),
            ("--partition-by", "PARTITION", self.partition_by.clone()),
        ];
        let checked = |(flag, name, values): (&str, &str, Vec<String>)| match format
            .write_options()
            .contains(&name)
        {
            true => Ok((name.to_owned(), values)),
            false => Err(Error::unsupported(format_args!(
                "{flag} for {} output",
                format.extension()
            ))),
        };
        Ok(WriteOptions {
            options: given
                .into_iter()
                .filter(|option| !option.2.is_empty())
                .map(checked)
                .collect::<Result<_>>()?,
        })
    }
}

impl Conversion<'_> {
    /// Converts `at_once` tables at a time, and returns those that failed.
    fn convert_all(
        &self,
        tasks: &[&Task],
        at_once: usize,
        is_tree: bool,
    ) -> Result<Vec<(String, Error)>> {
        let (next, failures) = (AtomicUsize::new(0), Mutex::new(Vec::new()));
        let work = || -> Result<()> {
            // A mistake in the query is the same for every table, so it ends the work.
            let query = Query::new(
                self.arguments.condition.as_deref(),
                self.arguments.sql.as_deref(),
                &self.engine,
            )?;
            while let Some(task) = tasks.get(next.fetch_add(1, Ordering::Relaxed)) {
                self.engine.cancel.check()?;
                if let Err(error) = self.convert(task, query.as_ref(), is_tree) {
                    if is_tree {
                        self.progress
                            .say(&format!("ERROR: {} was not converted.", task.source));
                    }
                    failures
                        .lock()
                        .map_err(Error::internal)?
                        .push((task.source.to_string(), error));
                }
                self.progress.count_table();
            }
            Ok(())
        };
        std::thread::scope(|scope| {
            let start = |_| {
                std::thread::Builder::new()
                    .stack_size(STACK_BYTES)
                    .spawn_scoped(scope, work)
            };
            let workers = (0..at_once.min(tasks.len()))
                .map(start)
                .collect::<Result<Vec<_>, _>>();
            let workers = workers
                .map_err(|cause| Error::resource(format!("Cannot start a thread: {cause}.")))?;
            let outcomes: Vec<_> = workers.into_iter().map(|worker| worker.join()).collect();
            outcomes.into_iter().try_for_each(|outcome| {
                outcome.map_err(|_| Error::internal("a conversion panicked"))?
            })
        })?;
        failures.into_inner().map_err(Error::internal)
    }

    fn convert(&self, task: &Task, query: Option<&Query>, is_tree: bool) -> Result<()> {
        let Self {
            arguments,
            engine,
            format,
            ..
        } = self;
        let Task { source, target, .. } = task;
        let if_exists = match (arguments.overwrite, arguments.append) {
            (true, _) => IfExists::Replace,
            (_, true) => IfExists::Append,
            _ if tree::is_taken(target)? => {
                return Err(Error::user(format!("{target} exists."))
                    .with_help("Add --overwrite to replace it."));
            }
            _ => IfExists::Fail,
        };
        let stated_lengths = !format.has_fixed_lengths() && query.is_none();
        let mut table =
            engine.install(|| arguments.input.open(source, task.format, stated_lengths))?;
        let mut notes: Vec<String> = notes_of(table.info()).map(str::to_owned).collect();
        if let Some(query) = query {
            table = query.apply(table, engine, source)?;
        }
        let (all, places) = (table.info(), arguments.input.places(table.as_ref())?);
        let columns: Vec<_> = places
            .iter()
            .map(|&place| all.columns[place].clone())
            .collect();
        let keys = all
            .sorted_by
            .iter()
            .take_while(|key| columns.iter().any(|column| column.is_named(&key.column)));
        let info = TableInfo {
            label: all.label.clone(),
            sorted_by: keys.cloned().collect(),
            ..TableInfo::new(columns)
        };

        if let Some(folder) = target
            .local()
            .and_then(|path| path.parent())
            .filter(|_| is_tree)
        {
            Location::of(folder)?.make_folder()?;
        }
        let rows = self.progress.rows(&source.name(), all.rows)?;
        notes.extend(engine.install(|| {
            let mut writer = create_table(target, *format, info, if_exists, &self.options)?;
            for_each_wave(engine, table.as_ref(), &places, &mut |blocks| {
                rows.inc(blocks.iter().map(|block| block.num_rows() as u64).sum());
                writer.write(blocks)
            })?;
            engine.cancel.check()?;
            writer.commit()
        })?);
        rows.finish_and_clear();
        notes.extend(
            table
                .take_messages()
                .into_iter()
                .map(|message| message.text),
        );
        let size = format!("{} rows and {} columns", rows.position(), places.len());
        notes.push(if arguments.append {
            format!("{size} were added to {target}.")
        } else {
            format!("{target} has {size}.")
        });
        self.progress
            .say(&format!("NOTE: {}", notes.join("\nNOTE: ")));
        Ok(())
    }
}
