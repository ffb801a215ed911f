//! Loading, saving, listing and deleting a caslib's files.

use std::path::Path;

use caslet_engine::scan;
use caslet_sources::{Format, Location, format_of_type};
use caslet_store::{IfExists, SourceEntry, SourceOptions, TableInfo, TableReader};
use caslet_values::{Access, Error, MISSING, Message, Result};

use super::{CASLIB, QUIET, SET, absent};
use crate::arguments::as_flag;
use crate::files::{
    IMPORT_OPTIONS, SOURCE_CASLIB, SOURCE_NAME, SOURCE_OPTIONS, Source, TRANSFER_MODE,
    name_pattern, not_available, open_in_caslib, open_path, source_options, stated,
};
use crate::loads::{LOAD_INFO, Load};
use crate::results::{row, shown_datetime, table};
use crate::server::{PERMISSION, Scope, Use};
use crate::tables::transfer::{Direction, Transfer, log};
use crate::tables::{
    CAS_OUT, Destination, INPUT, Input, Written, filtered_by, variable_list, variables,
};
use crate::{Action, Arguments, Call, Caslib, Parameter, ResultTable, Type};

const PROMOTE: Parameter = Parameter::flag("promote", false, "Whether the table has global scope.");

const EXPORT: &[Parameter] = &[
    Parameter::text(
        "fileType",
        "HDAT, BASESAS, PARQUET, DELTA or CSV. By default the file's name tells.",
    ),
    Parameter::new(
        "compress|compression",
        Type::Any,
        "Whether the file is compressed, or by which method.",
    ),
    Parameter::text(
        "delimiter",
        "The character between the fields of delimited text.",
    ),
    Parameter::new(
        "partition|partitionBy",
        Type::Any,
        "The columns whose values name the folders of a Parquet or Delta table.",
    ),
    Parameter::text(
        "textLength",
        "How the lengths of text in a SAS file are found: MAX, SAMPLE or a number.",
    ),
    TRANSFER_MODE,
    Parameter::tuning("debug"),
];

pub(crate) const ACTIONS: &[Action] = &[
    LOAD_INFO,
    Action {
        set: SET,
        name: "loadTable",
        help: "Loads a file or table of a caslib's source.",
        parameters: &[
            Parameter::text(
                "path",
                "The table, or the file relative to the caslib's folder.",
            )
            .required(),
            Parameter::text(
                "caslib|sourceCaslib",
                "Its caslib; the active one by default.",
            ),
            CAS_OUT,
            IMPORT_OPTIONS,
            PROMOTE,
            variable_list("vars|varList", "The variables to load."),
            Parameter::text("where", "A condition on the rows."),
            SOURCE_OPTIONS,
            Parameter::tuning("readAhead|singlePass|resident"),
            Parameter::lacking("attrTable|loadAttrs|whereTable|maximumRecords"),
        ],
        run: load,
    },
    Action {
        set: SET,
        name: "upload",
        help: "Loads a file of the client.",
        parameters: &[
            Parameter::text("path", "The file.").required(),
            CAS_OUT,
            IMPORT_OPTIONS,
            PROMOTE,
        ],
        run: upload,
    },
    Action {
        set: SET,
        name: "save",
        help: "Saves a table as a file of a caslib. A crash leaves the old file or the new.",
        parameters: &[
            INPUT,
            Parameter::text(
                "name|path",
                "The file; the table's name by default. Without an extension it gets that of its type.",
            ),
            CASLIB,
            Parameter::flag(
                "replace",
                false,
                "Whether it replaces a file of the same name.",
            ),
            Parameter::flag(
                "append",
                false,
                "Whether its rows are added to a database or Delta table, or a Parquet folder.",
            ),
            Parameter::flag("compress", false, "Whether the file is compressed."),
            Parameter::group("exportOptions", EXPORT, "How to write it."),
            SOURCE_OPTIONS,
            Parameter::tuning("maxBlockSize"),
            PERMISSION,
            Parameter::lacking("saveAttrs"),
        ],
        run: save,
    },
    Action {
        set: SET,
        name: "fileInfo",
        help: "Lists the files of a caslib.",
        parameters: &[
            Parameter::text(
                "path",
                "A file or folder. In its last part, % stands for any text and _ for any character.",
            ),
            CASLIB,
            Parameter::flag(
                "allFiles",
                false,
                "Whether files that cannot be loaded are listed too.",
            ),
            Parameter::flag("includeDirectories", true, "Whether folders are listed."),
            Parameter::flag("kbytes", false, "Whether sizes are in kilobytes."),
            Parameter::flag("wildIgnore", false, "Whether % and _ stand for themselves."),
            Parameter::flag("wildSensitive", true, "Whether case matters."),
            Parameter::text(
                "wildEscape",
                "The character after which % and _ stand for themselves.",
            ),
            SOURCE_OPTIONS,
            Parameter::lacking("rowCount"),
        ],
        run: file_info,
    },
    Action {
        set: SET,
        name: "addCaslibSubdir",
        help: "Makes a folder in a caslib.",
        parameters: &[
            Parameter::text("path", "The folder.").required(),
            Parameter::text("caslib|name", "The caslib; the active one by default."),
            PERMISSION,
        ],
        run: add_folder,
    },
    Action {
        set: SET,
        name: "deleteSource",
        help: "Deletes a file of a caslib.",
        parameters: &[
            Parameter::text("source|name|path", "The file.").required(),
            CASLIB,
            QUIET,
            SOURCE_OPTIONS,
            Parameter::tuning("removeAccessControls"),
        ],
        run: delete_source,
    },
];

/// Loads what `open` gives, under `default_name` when the call gives none.
fn load_source(
    call: &mut Call<'_>,
    arguments: &Arguments,
    default_name: &str,
    details: Vec<(String, String)>,
    mut transfer: Option<Transfer>,
    open: impl FnOnce(&Call<'_>) -> Result<Source>,
) -> Result<Written> {
    let mut destination =
        Destination::unchecked(call, arguments.group("casOut"), Some(default_name))?;
    if arguments.flag("promote") {
        destination.target.scope = Scope::Global;
    }
    call.session.check_target(&destination.target)?;
    let (load, source) = (Load::begin(), open(call)?);
    let shared = transfer
        .as_mut()
        .map(|transfer| transfer.plan_load(call, &source))
        .transpose()?;
    let (mut table, shared) = match shared.flatten() {
        Some((table, shared)) => (table, Some(shared)),
        // Such a file is read only when it is used.
        None if source.may_wait => (source.table, None),
        None => (load.timed(source.table, "local"), None),
    };
    let origin = details
        .first()
        .map_or("upload", |(_, name)| name)
        .to_owned();
    if let Some(choice) = transfer.is_some().then_some(arguments) {
        let listed = variables(&table.info().columns, &choice.groups("vars"))?;
        table = filtered_by(table, choice.text("where"), call.host())?;
        table = if listed.is_empty() {
            table
        } else {
            scan::selected(table, listed)
        };
    }
    let written = destination.write_with(call, table, details, source.may_wait);
    let messages = shared
        .as_ref()
        .map_or_else(|| source.reader.take_messages(), TableReader::take_messages);
    messages.into_iter().for_each(|message| log(call, message));
    shared
        .iter()
        .flat_map(|shared| shared.take_reports())
        .for_each(|report| load.add_report(report));
    written.inspect(|written| {
        load.finish(
            call,
            &written.caslib,
            &written.name,
            &origin,
            transfer.as_ref().map_or("upload", Transfer::used),
        );
        written.report_name(call);
        transfer.iter().for_each(|transfer| transfer.report(call));
    })
}

fn table_name_of(file: &Path) -> String {
    file.with_extension("")
        .to_string_lossy()
        .replace(['/', '\\'], ".")
}

fn load(call: &mut Call<'_>, arguments: &Arguments) -> Result<()> {
    let (caslib, name) = (
        call.session.caslib(arguments.name("caslib"))?,
        arguments.required_name("path")?,
    );
    let details = vec![
        (SOURCE_NAME.to_owned(), name.to_owned()),
        (SOURCE_CASLIB.to_owned(), caslib.name().to_owned()),
    ];
    let (default_name, what) = if caslib.definition.holds_files() {
        (table_name_of(Path::new(name)), "file")
    } else {
        (name.to_owned(), "external data from")
    };
    let transfer = Transfer::new(call, &caslib, arguments, Direction::Load)?;
    let written = load_source(
        call,
        arguments,
        &default_name,
        details,
        Some(transfer),
        |call| {
            open_in_caslib(call.session, call.host(), &caslib, name, arguments)?
                .ok_or_else(|| not_available(call.session, call.host(), &caslib, name))
        },
    )?;
    call.note(format!(
        "Cloud Analytic Services made the {what} {name} available as table {} in caslib {}.",
        written.name, written.caslib
    ));
    Ok(())
}

fn upload(call: &mut Call<'_>, arguments: &Arguments) -> Result<()> {
    let path = Path::new(arguments.required_name("path")?);
    let import = arguments.group("importOptions");
    if path.extension().is_none()
        && !path.is_dir()
        && import.is_none_or(|import| !import.has("fileType"))
    {
        return Err(Error::user(
            "The uploaded file needs importOptions.fileType, such as PARQUET or EXCEL.",
        ));
    }
    let default_name = table_name_of(Path::new(path.file_name().unwrap_or_default()));
    let written = load_source(call, arguments, &default_name, Vec::new(), None, |call| {
        open_path(call.session, call.host(), path, import)
    })?;
    call.note(format!(
        "Cloud Analytic Services made the uploaded file available as table {} in caslib {}.",
        written.name, written.caslib
    ));
    Ok(())
}

/// The name under which a table is saved. A file's gets the extension of its type.
fn saved_name(caslib: &Caslib, arguments: &Arguments, options: &SourceOptions) -> Result<String> {
    let name = arguments.name("name").map_or_else(
        || arguments.required_group("table")?.required_name("name"),
        Ok,
    )?;
    if !caslib.definition.holds_files()
        || (arguments.has("name") && Path::new(name).extension().is_some())
    {
        return Ok(name.to_owned());
    }
    let format = options
        .text("fileType")?
        .as_deref()
        .map(format_of_type)
        .transpose()?
        .flatten()
        .unwrap_or(Format::Native);
    Ok(if format.extension() == "delta" {
        name.to_owned()
    } else {
        format!("{name}.{}", format.extension())
    })
}

fn save(call: &mut Call<'_>, arguments: &Arguments) -> Result<()> {
    let (caslib, export) = (
        call.session.caslib(arguments.name("caslib"))?,
        arguments.group("exportOptions"),
    );
    let mut options = stated(EXPORT, export).overridden_by(&source_options(arguments)?);
    let compress = export.and_then(|export| export.value("compress"));
    if let Some(compresses) = compress.map_or(arguments.flag("compress").then_some(true), as_flag) {
        options.set("compress", compresses);
    }
    options.remove("dataTransferMode");
    let mut transfer = Transfer::new(call, &caslib, arguments, Direction::Save)?;
    let name = saved_name(&caslib, arguments, &options)?;
    let if_exists = match (arguments.flag("replace"), arguments.flag("append")) {
        (true, true) => {
            return Err(Error::user(
                "Parameters 'replace' and 'append' do not go together.",
            ));
        }
        (true, _) => IfExists::Replace,
        (_, true) => IfExists::Append,
        _ => IfExists::Fail,
    };
    let (engine, rows) = (
        call.engine(),
        Input::to_write(call, arguments)?.rows(call.engine())?,
    );
    let info = TableInfo {
        details: Vec::new(),
        ..rows.info().clone()
    };
    let create = |call: &Call<'_>| {
        caslib.request(
            (call.session, call.host()),
            Use::Write,
            &name,
            &options,
            |source, request| source.create(&name, info.clone(), if_exists, request),
        )
    };
    let writer = transfer.save(call, rows.as_ref(), &create)?;
    let notes = engine.install(|| {
        engine.cancel.check()?;
        writer.commit()
    })?;
    notes
        .into_iter()
        .for_each(|note| log(call, Message::of_commit(note)));
    caslib.apply_permission(&name, arguments)?;
    let what = if caslib.definition.holds_files() {
        "file"
    } else {
        "table"
    };
    call.note(format!(
        "Cloud Analytic Services saved the {what} {name} in caslib {}.",
        caslib.name()
    ));
    call.set("caslib", caslib.name());
    call.set("name", name);
    transfer.report(call);
    Ok(())
}

const DIRECTORY: &str = "DIRECTORY";

fn file_info(call: &mut Call<'_>, arguments: &Arguments) -> Result<()> {
    let caslib = call.session.caslib(arguments.name("caslib"))?;
    let (path, holds_files) = (
        arguments
            .name("path")
            .unwrap_or_default()
            .trim_end_matches('/'),
        caslib.definition.holds_files(),
    );
    let (folder, last) = path
        .rsplit_once('/')
        .filter(|_| holds_files)
        .unwrap_or(("", path));
    let options = source_options(arguments)?;
    let list = |folder: &str| {
        caslib.request(
            (call.session, call.host()),
            Use::Read,
            path,
            &options,
            |source, request| source.list(folder, request),
        )
    };
    let mut entries = list(folder)?;
    let exact = entries.iter().find(|entry| entry.name == last).cloned();
    if exact.as_ref().is_some_and(|entry| entry.kind == DIRECTORY) {
        entries = list(path)?;
    } else if !matches!(last, "" | ".") {
        let ignores_wild = arguments.flag("wildIgnore") || exact.is_some();
        let pattern = |is_sensitive| {
            name_pattern(
                last,
                ignores_wild,
                arguments.exact_text("wildEscape"),
                is_sensitive,
            )
        };
        let (wanted, near) = (pattern(arguments.flag("wildSensitive"))?, pattern(false)?);
        if !last.contains('%') && !entries.iter().any(|entry| near.is_match(&entry.name)) {
            return Err(not_available(call.session, call.host(), &caslib, path));
        }
        entries.retain(|entry| wanted.is_match(&entry.name));
    }
    entries.retain(|entry| match entry.kind.as_str() {
        DIRECTORY => arguments.flag("includeDirectories"),
        "FILE" => {
            arguments.flag("allFiles")
                || Some(entry) == exact.as_ref()
                || Format::of_path(Path::new(&entry.name)).is_ok()
        }
        _ => true,
    });
    let title = format!("FileInfo for Caslib {}", caslib.name());
    call.add_table(if holds_files {
        files_table(&title, &entries, arguments.flag("kbytes"))
    } else {
        tables_table(&title, &entries)
    }?);
    Ok(())
}

fn detail<'a>(entry: &'a SourceEntry, heading: &str) -> &'a str {
    entry
        .details
        .iter()
        .find(|(found, _)| found == heading)
        .map_or("", |(_, value)| value)
}

fn files_table(title: &str, entries: &[SourceEntry], in_kilobytes: bool) -> Result<ResultTable> {
    let described = |entry: &SourceEntry| {
        let size = entry
            .bytes
            .unwrap_or(0)
            .div_ceil(if in_kilobytes { 1024 } else { 1 });
        Ok(row![
            detail(entry, "Permission"),
            entry.name.as_str(),
            size as f64,
            "",
            shown_datetime(entry.modified)?,
            entry.modified.unwrap_or(MISSING)
        ])
    };
    table(
        "FileInfo",
        title,
        "Permission$ Name$ Size Encryption$ Time$ ModTime",
        &entries.iter().map(described).collect::<Result<Vec<_>>>()?,
    )
}

fn tables_table(title: &str, entries: &[SourceEntry]) -> Result<ResultTable> {
    let described = |entry: &SourceEntry| {
        row![
            detail(entry, "Catalog"),
            detail(entry, "Schema"),
            entry.name.as_str(),
            entry.kind.as_str(),
            detail(entry, "Description")
        ]
    };
    table(
        "FileInfo",
        title,
        "Catalog$ Schema$ Name$ Type$ Description$",
        &entries.iter().map(described).collect::<Vec<_>>(),
    )
}

fn add_folder(call: &mut Call<'_>, arguments: &Arguments) -> Result<()> {
    let (caslib, relative) = (
        call.session.caslib(arguments.name("caslib"))?,
        arguments.required_name("path")?,
    );
    caslib.request(
        (call.session, call.host()),
        Use::Write,
        relative,
        &SourceOptions::default(),
        |_, request| {
            let folder = Location::of(caslib.folder()?)?.join(relative)?;
            request.host.allow(Access::Write(folder.path()))?;
            folder.make_folder()?;
            caslib.apply_permission(relative, arguments)
        },
    )
}

fn delete_source(call: &mut Call<'_>, arguments: &Arguments) -> Result<()> {
    let (caslib, name) = (
        call.session.caslib(arguments.name("caslib"))?,
        arguments.required_name("source")?,
    );
    let options = source_options(arguments)?;
    if !caslib.request(
        (call.session, call.host()),
        Use::Write,
        name,
        &options,
        |source, request| source.delete(name, request),
    )? {
        return absent(
            arguments,
            not_available(call.session, call.host(), &caslib, name),
        );
    }
    call.note(format!(
        "Cloud Analytic Services removed the source data {name} from caslib {}.",
        caslib.name()
    ));
    Ok(())
}
