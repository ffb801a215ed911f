//! PROC JSON.

use std::io::Write;

use arrow_array::RecordBatch;
use caslet_columns::{Cells, Column};
use caslet_engine::scan;
use caslet_syntax::Cursor;
use caslet_syntax::common::parse_table_ref;
use caslet_values::formats::{Format, FormatKind, write_best};
use caslet_values::host::FileName;
use caslet_values::{Error, Result, Value};

use crate::Session;
use crate::procs::{OptionList, Options, ProcStep, Procedure};

/// The last two are only for the PROC statement.
const FLAGS: &[&str] = &[
    "FMTCHARACTER",
    "NOFMTCHARACTER",
    "FMTDATETIME",
    "NOFMTDATETIME",
    "FMTNUMERIC",
    "NOFMTNUMERIC",
    "KEYS",
    "NOKEYS",
    "SASTAGS",
    "NOSASTAGS",
    "SCAN",
    "TRIMBLANKS",
    "NOTRIMBLANKS",
    "PRETTY",
    "NOPRETTY",
];
const OPTIONS: OptionList = OptionList {
    flags: FLAGS,
    values: &["OUT"],
    unsupported: &["NOSCAN"],
    ..OptionList::NONE
};
const EXPORT: OptionList = OptionList {
    flags: FLAGS.split_at(FLAGS.len() - 2).0,
    values: &["TABLENAME"],
    skipped: &["PRETTY", "NOPRETTY"],
    ..OPTIONS
};
const VALUES: OptionList = OptionList {
    values: &[],
    ..EXPORT
};

pub(super) const PROCEDURE: Procedure = Procedure::new("JSON", &OPTIONS, &["EXPORT", "WRITE"], run);

/// The rows that one thread writes at a time.
const PIECE_ROWS: usize = 4096;

/// An open array or object, and the keys and values that it has so far.
#[derive(Clone)]
struct Container {
    is_object: bool,
    items: usize,
}

struct Writer<W = Box<dyn Write + Send>> {
    out: W,
    open: Vec<Container>,
    is_pretty: bool,
}

fn unwritten(cause: impl std::fmt::Display) -> Error {
    Error::user(format!("PROC JSON could not write its file: {cause}."))
}

impl<W: Write> Writer<W> {
    fn put(&mut self, text: &str) -> Result<()> {
        self.out.write_all(text.as_bytes()).map_err(unwritten)
    }

    fn new_line(&mut self) -> Result<()> {
        if self.is_pretty {
            self.put(&format!("\n{}", "  ".repeat(self.open.len())))
        } else {
            Ok(())
        }
    }

    fn in_object(&self) -> bool {
        self.open
            .last()
            .is_some_and(|container| container.is_object)
    }

    /// Writes a key or a value, already as JSON.
    fn item(&mut self, json: &str) -> Result<()> {
        self.separate(json.starts_with('"'))?;
        self.put(json)
    }

    /// Writes what comes before a key or a value.
    fn separate(&mut self, is_text: bool) -> Result<()> {
        if let Some(Container { is_object, items }) = self.open.last_mut() {
            let (is_value, is_first) = (*is_object && *items % 2 == 1, *items == 0);
            if *is_object && !is_value && !is_text {
                return Err(Error::user("A key in a JSON object must be text."));
            }
            *items += 1;
            if is_value {
                self.put(if self.is_pretty { ": " } else { ":" })?;
            } else {
                self.put(if is_first { "" } else { "," })?;
                self.new_line()?;
            }
        }
        Ok(())
    }

    fn text(&mut self, text: &str) -> Result<()> {
        self.separate(true)?;
        serde_json::to_writer(&mut self.out, text).map_err(unwritten)
    }

    fn start(&mut self, is_object: bool) -> Result<()> {
        self.item(if is_object { "{" } else { "[" })?;
        self.open.push(Container {
            is_object,
            items: 0,
        });
        Ok(())
    }

    fn close(&mut self) -> Result<()> {
        let container = self
            .open
            .pop()
            .ok_or_else(|| Error::user("WRITE CLOSE finds no open container."))?;
        if container.is_object && container.items % 2 == 1 {
            return Err(Error::user(
                "A JSON object is closed after a key that has no value.",
            ));
        }
        if container.items > 0 {
            self.new_line()?;
        }
        self.put(if container.is_object { "}" } else { "]" })
    }
}

/// Whether a switch such as KEYS is on: by the statement, else by the procedure, else by default.
fn is_on(levels: [&Options; 2], name: &str, default: bool) -> bool {
    let last = levels
        .into_iter()
        .flat_map(Options::names)
        .filter(|given| given.trim_start_matches("NO") == name)
        .last();
    last.map_or(default, |given| given == name)
}

fn run(session: &Session, step: &mut ProcStep<'_>) -> Result<()> {
    let (statements, options) = (step.statements()?, &step.options);
    let mut out = options
        .cursor("OUT")
        .ok_or_else(|| Error::user("PROC JSON needs OUT=."))?;
    let file = match out.eat_name() {
        Some(name) => FileName::Fileref {
            name: name.to_owned(),
            member: None,
        },
        None => FileName::Path(out.quoted()?),
    };
    let mut writer = Writer {
        out: session.write_text(&file, false)?,
        open: Vec::new(),
        is_pretty: is_on([options; 2], "PRETTY", false),
    };
    for (place, statement) in statements.iter().enumerate() {
        if place > 0 && writer.open.is_empty() {
            return Err(Error::user(
                "This statement follows the close of the outermost container.",
            )
            .at(statement.span()));
        }
        run_statement(session, options, &mut statement.cursor(), &mut writer)
            .map_err(|error| error.at(statement.span()))?;
    }
    while !writer.open.is_empty() {
        writer.close()?;
    }
    writer.put("\n")?;
    writer.out.flush().map_err(unwritten)
}

fn run_statement(
    session: &Session,
    shared: &Options,
    cursor: &mut Cursor<'_>,
    writer: &mut Writer,
) -> Result<()> {
    if cursor.eat("export") {
        return export(session, shared, cursor, writer);
    }
    cursor.advance();
    if cursor.eat("close") {
        return cursor.expect_end().and_then(|()| writer.close());
    }
    if cursor.eat("open") {
        let is_object = !cursor.eat("array");
        if is_object {
            cursor.expect("object")?;
        }
        return cursor.expect_end().and_then(|()| writer.start(is_object));
    }
    if !cursor.eat("values") && !cursor.eat("value") {
        return Err(cursor.expected("OPEN, CLOSE or VALUES"));
    }
    if writer.open.is_empty() {
        writer.start(true)?;
    }
    let slash = cursor.rest().iter().position(|token| token.is("/"));
    let own = VALUES.read(
        session,
        "WRITE VALUES",
        &mut Cursor::new(
            slash.map_or(&[], |slash| &cursor.rest()[slash + 1..]),
            cursor.span(),
        ),
    )?;
    while !cursor.at_end() && !cursor.at("/") {
        if let Some(number) = cursor.eat_number() {
            writer.item(&number.to_string())?;
        } else if let Some(word) = cursor.eat_name() {
            match word.to_lowercase().as_str() {
                "true" | "t" => writer.item("true"),
                "false" | "f" => writer.item("false"),
                "null" | "n" => writer.item("null"),
                _ => writer.text(word),
            }?;
        } else {
            let text = cursor.quoted()?;
            writer.text(if is_on([shared, &own], "TRIMBLANKS", true) {
                text.trim_end_matches(' ')
            } else {
                &text
            })?;
        }
    }
    Ok(())
}

fn export(
    session: &Session,
    shared: &Options,
    cursor: &mut Cursor<'_>,
    writer: &mut Writer,
) -> Result<()> {
    let table = session.open_table(&parse_table_ref(cursor)?)?;
    cursor.eat("/");
    let own = EXPORT.read(session, "the EXPORT statement", cursor)?;
    let is_on = |name, default| is_on([shared, &own], name, default);
    let (has_tags, has_keys, trims) = (
        is_on("SASTAGS", true),
        is_on("KEYS", true),
        is_on("TRIMBLANKS", true),
    );
    let columns = &table.info().columns;
    let format = |column: &Column| {
        let format = column.resolved_format(&session.settings())?;
        let applies = match format.kind() {
            _ if column.kind.is_text() => is_on("FMTCHARACTER", false),
            FormatKind::Other => is_on("FMTNUMERIC", false),
            _ => is_on("FMTDATETIME", true),
        };
        Ok((applies && column.format.is_some()).then_some(format))
    };
    let formats = columns.iter().map(format).collect::<Result<Vec<_>>>()?;
    if writer.open.is_empty() {
        writer.start(has_tags)?;
        if has_tags {
            writer.text("SASJSONExport")?;
            writer.text(&format!(
                "1.0{}",
                if writer.is_pretty { " PRETTY" } else { "" }
            ))?;
        }
    }
    let is_wrapped = has_tags || writer.in_object();
    if has_tags {
        let name = own.text("TABLENAME").or(table
            .member
            .as_ref()
            .map(|member| member.name.to_uppercase()));
        writer.text(&format!("SASTableData+{}", name.unwrap_or_default()))?;
    }
    if is_wrapped {
        writer.start(false)?;
    }
    let keys = columns
        .iter()
        .map(|column| serde_json::to_string(&column.name));
    let keys = keys.collect::<Result<Vec<_>, _>>().map_err(unwritten)?;
    let (engine, reader, mut rows) = (&session.engine, table.reader.as_ref(), 0);
    scan::for_each_wave(engine, reader, &scan::all_columns(reader), &mut |blocks| {
        // Each piece has a writer of its own, which stands where those before it will have ended.
        let pieces = blocks
            .into_iter()
            .flat_map(|block| scan::cut(block, PIECE_ROWS));
        let with_writer = |piece: RecordBatch| {
            let own = Writer {
                out: Vec::new(),
                open: writer.open.clone(),
                is_pretty: writer.is_pretty,
            };
            writer
                .open
                .last_mut()
                .into_iter()
                .for_each(|array| array.items += piece.num_rows());
            rows += piece.num_rows() as u64;
            (piece, own)
        };
        let texts = engine.map(pieces.map(with_writer).collect(), |(piece, mut own)| {
            let cells = columns
                .iter()
                .zip(piece.columns())
                .map(|(column, array)| column.cells(array));
            let (cells, mut text) = (cells.collect::<Result<Vec<_>>>()?, Vec::new());
            for row in 0..piece.num_rows() {
                own.start(has_keys)?;
                for ((key, cells), format) in keys.iter().zip(&cells).zip(&formats) {
                    if has_keys {
                        own.item(key)?;
                    }
                    write_cell(&mut own, cells, row, format.as_ref(), trims, &mut text)?;
                }
                own.close()?;
            }
            Ok(own.out)
        })?;
        texts
            .iter()
            .try_for_each(|text| writer.out.write_all(text).map_err(unwritten))
    })?;
    session.note_rows_read(&table, rows);
    if is_wrapped { writer.close() } else { Ok(()) }
}

fn write_cell(
    writer: &mut Writer<Vec<u8>>,
    cells: &Cells,
    row: usize,
    format: Option<&Format>,
    trims: bool,
    text: &mut Vec<u8>,
) -> Result<()> {
    text.clear();
    match (cells.value(row), format) {
        (Value::Number(number), _) if number.is_nan() => return writer.item("null"),
        (value @ Value::Number(_), Some(format)) => {
            let shown = format.to_trimmed(value);
            let is_number = format.kind() == FormatKind::Other
                && serde_json::from_str::<serde_json::Number>(&shown).is_ok();
            return if is_number {
                writer.item(&shown)
            } else {
                writer.text(&shown)
            };
        }
        (Value::Number(number), None) => {
            match cells.exact(row) {
                Some(exact) => text.extend(exact.to_string().bytes()),
                None => write_best(number, 12, text),
            }
            writer.separate(false)?;
            writer.out.extend_from_slice(text.trim_ascii());
            return Ok(());
        }
        (value, Some(format)) => format.write(value, text),
        (Value::Text(value), None) if trims => text.extend_from_slice(value.trimmed()),
        (Value::Text(value), None) => value.append_to(text),
        (Value::Omitted, None) => {}
    }
    let text = str::from_utf8(if trims {
        caslet_values::trim_blanks(text)
    } else {
        text
    });
    writer.text(text.map_err(|_| Error::user("A value is not valid UTF-8, which JSON needs."))?)
}
