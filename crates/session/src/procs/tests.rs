//! No option or parameter is accepted and then ignored.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use regex::Regex;

use super::{all, first_name, has_name};
use crate::{Session, Setup};

/// The options that name what caslet always does, so that nothing needs to ask for them.
const ALWAYS_SO: &str = "ASCENDING|AUTH_BASIC|COMPLETECOLS|DIG3SEP|EQUALS|FOLLOWLOC|FORCE|HEADEROUT_OVERWRITE|LONG|NODATE|\
    NO_COOKIES|TABLES|WALD|permType";

/// Those that are asked for by a name that is put together, as `rowFormat` is, or that describe what a program defines.
const ASKED_INDIRECTLY: &str = "colFormat|colNBins|rowFormat|rowNBins|casOutTable|casTable|\
    P1|P5|P10|P20|P25|P30|P40|P50|P60|P70|P75|P80|P90|P95|P99";

/// Each source file under these folders of `crates`, with its text.
fn sources(folders: &[&str]) -> Vec<(PathBuf, String)> {
    let crates = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let mut waiting: Vec<PathBuf> = folders.iter().map(|folder| crates.join(folder)).collect();
    let mut found = Vec::new();
    while let Some(path) = waiting.pop() {
        if path.is_dir() {
            waiting.extend(
                fs::read_dir(&path)
                    .unwrap()
                    .map(|entry| entry.unwrap().path()),
            );
        } else if !path.ends_with("tests.rs") {
            found.push((path.clone(), fs::read_to_string(path).unwrap()));
        }
    }
    found
}

/// The names that `declaration` finds in a file, and that no code of its `readers` quotes outside a declaration.
fn unread(
    files: &[(PathBuf, String)],
    declaration: &str,
    is_reader: fn(&Path, &Path) -> bool,
) -> Vec<String> {
    let (declaration, quoted) = (
        Regex::new(declaration).unwrap(),
        Regex::new(r#""([\w|]+)""#).unwrap(),
    );
    let spellings = |text: &str| -> Vec<String> {
        quoted
            .captures_iter(text)
            .map(|found| found[1].to_owned())
            .collect()
    };
    let asked: Vec<Vec<String>> = files
        .iter()
        .map(|(_, text)| spellings(&declaration.replace_all(text, "")))
        .collect();
    let (mut unread, mut count) = (Vec::new(), 0);
    for (path, text) in files {
        for names in declaration
            .find_iter(text)
            .flat_map(|found| spellings(found.as_str()))
        {
            let name = names.split('|').next().unwrap();
            let mut readers = files
                .iter()
                .zip(&asked)
                .filter(|((reader, _), _)| is_reader(path, reader));
            let is_it = |asked: &String| {
                has_name(asked, name)
                    || name
                        .strip_prefix("NO")
                        .is_some_and(|name| has_name(asked, name))
            };
            let is_excused = has_name(ALWAYS_SO, name) || has_name(ASKED_INDIRECTLY, name);
            if !is_excused && !readers.any(|(_, asked)| asked.iter().any(is_it)) {
                unread.push(format!("{name} in {}", path.display()));
            }
            count += 1;
        }
    }
    assert!(count > 200, "only {count} declarations were found");
    unread
}

#[test]
fn every_option_that_a_statement_takes_is_asked_for() {
    let files = sources(&["session/src", "engine/src/summary", "compiler/src/textio"]);
    // A list's own folder reads it, and so do the folders that it lies in and the other crates.
    let is_reader = |list: &Path, reader: &Path| {
        let (home, folder) = (list.parent().unwrap(), reader.parent().unwrap());
        home.starts_with(folder)
            || folder.starts_with(home)
            || !reader.to_string_lossy().contains("../session/")
    };
    assert_eq!(
        unread(&files, r"(?:flags|values|tables): &\[[^\]]*\]", is_reader),
        [""; 0]
    );
}

#[test]
fn every_parameter_that_an_action_takes_is_asked_for() {
    let files = sources(&[
        "actions/src",
        "session/src/cas",
        "session/src/casl",
        "session/src/ds2",
        "sources/src",
    ]);
    let declaration =
        r#"(?:Parameter::(?:new|texts?|flag|count|number|choice|group)|variable_list)\(\s*"[^"]+""#;
    assert_eq!(unread(&files, declaration, |_, _| true), [""; 0]);
}

#[test]
fn every_procedure_and_global_statement_refuses_what_it_does_not_know() {
    let procedures = all().map(|procedure| first_name(procedure.names));
    let steps = procedures.flat_map(|name| {
        [
            format!("proc {name} zork; quit;"),
            format!("proc {name} zork=1; quit;"),
        ]
    });
    let statements = [
        "options zork;",
        "libname a '.' zork=1;",
        "libname a cas zork=1;",
        "filename a temp zork=1;",
        "ods zork;",
        "cas a zork=1;",
        "caslib a zork=1;",
        "data a(zork=1); run;",
        "data a / zork; run;",
        "data _null_; file log zork; run;",
        "data _null_; infile 'a' zork; run;",
        "data _null_; dcl hash h(zork: 1); run;",
        "%macro a / zork; %mend;",
        "proc datasets nolist; delete a(zork=1); quit;",
    ];
    for program in steps.chain(statements.map(str::to_owned)) {
        let log = tempfile::NamedTempFile::new().unwrap();
        let run = || {
            let setup = Setup::new(
                Box::new(File::create(log.path()).unwrap()),
                Box::new(std::io::sink()),
            );
            let session = Session::new(setup).unwrap();
            session.run("test", program.as_bytes());
            session.finish().unwrap()
        };
        let thread = std::thread::Builder::new().stack_size(crate::STACK_BYTES);
        let code =
            std::thread::scope(|scope| thread.spawn_scoped(scope, run).unwrap().join().unwrap());
        assert_eq!(code, 2, "{program}");
        let log = fs::read_to_string(log.path()).unwrap().to_uppercase();
        let names_it = |line: &str| line.starts_with("ERROR") && line.contains("ZORK");
        assert!(log.lines().any(names_it), "{log}");
    }
}
