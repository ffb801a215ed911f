//! Seeded random DATA steps: compiled and parallel, against the interpreter run in order with every analysis off.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod steps;
mod tables;
mod workers;

use std::cell::RefCell;
use std::io::Write;
use std::rc::Rc;

use caslet_cluster::Controller;
use caslet_engine::{BackEnd, Tuning, scan};
use caslet_session::{STACK_BYTES, Session, Setup};
use caslet_syntax::common::TableName;
use caslet_values::Span;

/// Sets how many steps to try, in place of the few hundred that fit a quick run.
const COUNT_VARIABLE: &str = "CASLET_RANDOM_STEPS";
const PLAN_NOTES: [&str; 2] = ["NOTE: The DATA step ran ", "NOTE: The step ran "];

#[derive(Clone, Default)]
struct Captured(Rc<RefCell<Vec<u8>>>);

impl Write for Captured {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.borrow_mut().write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

/// The note on how the step ran, and all else that it did: its log, then its tables with numbers as bits.
fn run(seed: u64, step: &str, tuning: Tuning, controller: Option<Controller>) -> (String, String) {
    let log = Captured::default();
    let session = Session::new(Setup {
        tuning,
        controller,
        ..Setup::new(Box::new(log.clone()), Box::new(std::io::sink()))
    })
    .unwrap();
    session.run(
        "options",
        b"options nosource nostimer linesize=256 errors=3; %let seen=;",
    );
    tables::create(&session, seed);
    session.run("step", format!("{step}\n%put seen=&seen;").as_bytes());
    let mut tables = String::new();
    for name in ["one", "two"] {
        let Ok(table) = session.open_whole(&TableName::member(None, name, Span::default())) else {
            continue;
        };
        let block = scan::concatenate(
            &session.engine,
            &*table.reader,
            &scan::all_columns(&*table.reader),
        )
        .unwrap();
        for (column, array) in table.info().columns.iter().zip(block.columns()) {
            let cells = column.cells(array).unwrap();
            let cell = |row| match cells.value(row) {
                caslet_values::Value::Number(number) => {
                    format!("{number}/{:x}/{:?}", number.to_bits(), cells.exact(row))
                }
                text => format!("{text:?}/{}", array.is_null(row)),
            };
            tables += &format!(
                "{column:?} {}\n",
                (0..cells.len()).map(cell).collect::<Vec<_>>().join(" ")
            );
        }
    }
    session.finish().unwrap();
    let log = String::from_utf8_lossy(&log.0.borrow()).into_owned();
    let (plan, rest): (Vec<&str>, Vec<&str>) = log
        .lines()
        .partition(|line| PLAN_NOTES.iter().any(|note| line.starts_with(note)));
    (plan.concat(), rest.join("\n") + "\n" + &tables)
}

fn oracle() -> Tuning {
    Tuning {
        threads: 1,
        back_end: BackEnd::Interpreter,
        analyses: false,
        ..Tuning::default()
    }
}

fn assert_same(expected: &str, found: &str, context: &str) {
    let difference = expected
        .lines()
        .zip(found.lines())
        .find(|(expected, found)| expected != found);
    assert!(expected == found, "{context}\n{difference:#?}");
}

fn check(seeds: impl Iterator<Item = u64>, controller: Option<Controller>) {
    let mut plans = Vec::new();
    for seed in seeds {
        let step = steps::random_step(seed);
        let (_, expected) = run(seed, &step, oracle(), None);
        assert!(
            !expected.contains("Internal error") && !expected.contains("Syntax error"),
            "seed {seed}\n{step}\n{expected}"
        );
        let compiled = Tuning {
            threads: 3,
            block_rows: [1, 2, 3, 5, 7, 12, 50][seed as usize % 7]
                * tables::scale(seed).pow(2).min(60),
            back_end: match controller {
                Some(_) => BackEnd::Interpreter,
                // A short table's scans are then interpreted.
                None if seed.is_multiple_of(20) => BackEnd::Adaptive,
                None => BackEnd::MachineCode,
            },
            analyses: true,
        };
        let (plan, found) = run(seed, &step, compiled, controller.clone());
        assert_same(&expected, &found, &format!("seed {seed}\n{step}\n{plan}"));
        plans.extend((!expected.contains("ERROR:")).then_some(plan));
    }
    for way in ["its rows", "the groups", "in order"]
        .into_iter()
        .chain(controller.map(|_| "on 3 workers"))
    {
        let share =
            plans.iter().filter(|plan| plan.contains(way)).count() as f64 / plans.len() as f64;
        assert!(share > 0.1, "only {share} of the steps ran {way}");
    }
}

fn check_with_room(usual_count: u64, controller: Option<Controller>) {
    let count = std::env::var(COUNT_VARIABLE).map_or(usual_count, |count| count.parse().unwrap());
    let thread = std::thread::Builder::new()
        .stack_size(STACK_BYTES)
        .spawn(move || check(0..count, controller));
    assert!(thread.unwrap().join().is_ok());
}

#[test]
fn every_way_of_running_a_step_gives_one_answer() {
    check_with_room(400, None);
}

#[test]
fn three_workers_give_that_answer_too() {
    check_with_room(150, Some(workers::three()));
}

/// Long enough for memos to grow and rest, for columns to be streamed, and for hash objects to be foreseen.
#[test]
fn long_tables_give_that_answer_too() {
    let program = "proc fcmp outlib=work.own.all; function bumped(by, count); outargs count;
            count = count + by; return(count); endsub; run;
        options cmplib=work.own;
        data long; do row = 1 to 20000; g = int(row / 7); x = mod(row * 7919, 5003); if mod(row, 41) = 0 then x = .;
            s = cats('a long text ', mod(x, 900)); output; end; run;
        data one(drop=x g); set long; by g;
            if _n_ = 1 then do;
                declare hash t(dataset: 'long(rename=(row=first))'); t.definekey('x'); t.definedata('first'); t.definedone();
                declare hash u(dataset: 'long(rename=(row=other))'); u.definekey('s'); u.definedata('other'); u.definedone();
            end;
            if first.g then total = 0; total + x; x = x + mod(row, 3) / 2;
            if t.find() then first = .; if u.find() then other = .;
            w = upcase(s); n = geomean(x, 2) + length(cats(row, w)); if x > 50;
        run;
        data two(keep=n); set long(obs=300); n = bumped(row, 1); run;";
    let check = || {
        let tuning = Tuning {
            threads: 2,
            block_rows: 9000,
            ..Tuning::default()
        };
        let ((_, expected), (plan, found)) = (
            run(1, program, oracle(), None),
            run(1, program, tuning, None),
        );
        assert!(
            !expected.contains("ERROR:") && plan.contains("the groups"),
            "{plan} {expected:.2000}"
        );
        assert_same(&expected, &found, &plan);
    };
    let thread = std::thread::Builder::new()
        .stack_size(STACK_BYTES)
        .spawn(check);
    assert!(thread.unwrap().join().is_ok());
}

#[test]
fn a_column_that_is_only_carried_is_shared_with_the_input() {
    let session = Session::new(Setup::new(
        Box::new(std::io::sink()),
        Box::new(std::io::sink()),
    ))
    .unwrap();
    session.run("job", b"data a; do x = 1 to 500; s = cats('row', x); output; end; run; data b; set a; y = 2 * x; run;");
    let addresses = |name| {
        let table = session
            .open_whole(&TableName::member(None, name, Span::default()))
            .unwrap();
        let block = table.reader.read(0, &[0, 1]).unwrap().remove(0);
        block
            .columns()
            .iter()
            .map(|array| array.to_data().buffers()[0].as_ptr())
            .collect::<Vec<_>>()
    };
    assert_eq!(addresses("a"), addresses("b"));
}

#[test]
fn a_long_literal_is_compared_exactly_with_a_native_column() {
    // The IDs are null, 7, and 2^62 + 1 and + 2, which share one double.
    let step = "data one; set main; where id in (4611686018427387905, 4611686018427387906);
        exact = (id = 4611686018427387905) + (id > 4611686018427387905);
        if exact ne 1 then put 'wrong'; text = cats(id); run;
        data two; set main(where=(id = 4611686018427387905)); run;";
    let (_, found) = run(1, step, Tuning::default(), None);
    let second_ids = found
        .lines()
        .rfind(|line| line.contains("name: \"id\""))
        .unwrap();
    assert!(
        !found.contains("wrong") && found.contains("Text(\"4611686018427387906\""),
        "{found}"
    );
    assert!(
        second_ids.contains("4611686018427387905") && !second_ids.contains("4611686018427387906"),
        "{found}"
    );
}
