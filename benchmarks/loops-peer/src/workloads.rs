//! The jobs on claims, laboratory results and tables of awkward shapes.

use std::ops::Range;

use foldhash::HashMap;

use crate::Run;
use crate::events::{passing, push_upper};
use crate::tables::{Block, Column, Made, Table, Text, numbers, texts};

pub fn job(name: &str) -> Option<fn(&Run) -> Vec<Block>> {
    Some(match name {
        "claims roll-up" => claims_roll_up,
        "one-to-many MERGE" => merge,
        "hash lookup by text" => lookup,
        "wide to long" => lengthen,
        "WHERE on text" => where_on_text,
        "clinical derivation" => clinical,
        "50M rows of 3 columns" => fees,
        "skewed BY groups" => skewed,
        "one giant BY group" => |run| running(run, "site"),
        "all-distinct BY keys" => |run| running(run, "id"),
        "3,000 columns" => wide,
        "many missing values" => sparse,
        "decision tree" => tree,
        "long text" => long_text,
        _ => return None,
    })
}

/// The rows of each run of equal keys.
fn groups<T: PartialEq>(keys: &[T], rows: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    keys[rows.clone()]
        .chunk_by(T::eq)
        .scan(rows.start, |start, run| {
            *start += run.len();
            Some(*start - run.len()..*start)
        })
}

fn diagnoses(claims: &Table) -> [&[Text]; 5] {
    ["dx1", "dx2", "dx3", "dx4", "dx5"].map(|name| claims.texts(name))
}

fn claims_roll_up(run: &Run) -> Vec<Block> {
    const FIRST_DAY: f64 = 22_827.0;
    let claims = run.table("claims");
    let (member, place, codes) = (
        claims.texts("member"),
        claims.texts("place"),
        diagnoses(claims),
    );
    let (day, paid) = (claims.numbers("day"), claims.numbers("paid"));
    run.in_groups(
        claims,
        |row| member[row] != member[row - 1],
        |rows| {
            let mut members = Vec::new();
            for group in groups(member, rows) {
                let (name, mut sums) = (member[group.start], [0.0; 4]);
                for row in group.filter(|&row| day[row] >= FIRST_DAY) {
                    sums[0] += if paid[row].is_nan() { 0.0 } else { paid[row] };
                    sums[1] += f64::from(place[row] == "INPATIENT");
                    sums[2] = f64::max(
                        sums[2],
                        codes.iter().any(|code| code[row].starts_with("E11")).into(),
                    );
                    sums[3] = f64::max(sums[3], day[row]);
                }
                members.extend((sums[3] > 0.0).then_some((name, sums)));
            }
            let sum = |(place, name)| {
                (
                    name,
                    numbers(members.iter().map(|(_, sums): &(_, [f64; 4])| sums[place])),
                )
            };
            let sums = ["total", "stays", "diabetes", "latest"]
                .into_iter()
                .enumerate()
                .map(sum);
            sums.chain([("member", texts(members.iter().map(|(name, _)| *name)))])
                .collect()
        },
    )
}

fn with_owed(shares: Vec<f64>, paid: &[f64]) -> Block {
    let owed = numbers(shares.iter().zip(paid).map(|(share, paid)| paid * share));
    vec![("share", Column::Numbers(shares)), ("owed", owed)]
}

fn merge(run: &Run) -> Vec<Block> {
    let (claims, members) = (run.table("claims"), run.table("members"));
    let (member, known, share) = (
        claims.texts("member"),
        members.texts("member"),
        members.numbers("share"),
    );
    run.in_blocks(claims, |rows| {
        let mut at = known.partition_point(|name| *name < member[rows.start]);
        let share_of = |name: &Text| {
            while known[at] != *name {
                at += 1;
            }
            share[at]
        };
        with_owed(
            member[rows.clone()].iter().map(share_of).collect(),
            &claims.numbers("paid")[rows],
        )
    })
}

fn lookup(run: &Run) -> Vec<Block> {
    let (claims, members) = (run.table("claims"), run.table("members"));
    let shares: HashMap<Text, f64> = members
        .texts("member")
        .iter()
        .copied()
        .zip(members.numbers("share").iter().copied())
        .collect();
    run.in_blocks(claims, |rows| {
        let share_of = |name: &Text| shares.get(name).copied().unwrap_or(f64::NAN);
        with_owed(
            claims.texts("member")[rows.clone()]
                .iter()
                .map(share_of)
                .collect(),
            &claims.numbers("paid")[rows],
        )
    })
}

fn lengthen(run: &Run) -> Vec<Block> {
    let claims = run.table("claims");
    let (member, day, codes) = (
        claims.texts("member"),
        claims.numbers("day"),
        diagnoses(claims),
    );
    let code = |cell: usize| codes[cell % 5][cell / 5];
    run.in_blocks(claims, |rows| {
        let cells = passing(5 * rows.start..5 * rows.end, |cell| !code(cell).is_empty());
        vec![
            ("member", texts(cells.iter().map(|cell| member[cell / 5]))),
            ("day", numbers(cells.iter().map(|cell| day[cell / 5]))),
            ("code", texts(cells.iter().copied().map(code))),
        ]
    })
}

fn where_on_text(run: &Run) -> Vec<Block> {
    let claims = run.table("claims");
    let (place, paid) = (claims.texts("place"), claims.numbers("paid"));
    let passes = |row: usize| matches!(place[row], "INPATIENT" | "EMERGENCY") && paid[row] > 20.0;
    run.in_blocks(claims, |rows| claims.gathered(&passing(rows, passes)))
}

/// The SAS date of `yyyy-mm-dd`.
fn date(text: &str) -> f64 {
    let part = |digits: Range<usize>| {
        text.as_bytes()[digits]
            .iter()
            .fold(0, |number, digit| number * 10 + u32::from(digit - b'0'))
    };
    let (month, day) = (part(5..7), part(8..10));
    let year = part(0..4) - u32::from(month <= 2);
    f64::from(
        365 * year + year / 4 - year / 100 + year / 400 + (153 * ((month + 9) % 12) + 2) / 5 + day,
    ) - 715_816.0
}

fn clinical(run: &Run) -> Vec<Block> {
    let labs = run.table("labs");
    let (subject, test, value) = (
        labs.texts("subject"),
        labs.texts("test"),
        labs.numbers("value"),
    );
    let starts =
        |row: usize| row == 0 || test[row] != test[row - 1] || subject[row] != subject[row - 1];
    let flag = |value: &f64| match *value {
        value if value > 65.0 => "HIGH",
        value if value < 35.0 => "LOW",
        value if value.is_nan() => "",
        _ => "NORMAL",
    };
    run.in_groups(labs, starts, |rows| {
        let [mut bases, mut latest] = [(); 2].map(|()| Vec::with_capacity(rows.len()));
        let (mut base, mut carried) = (f64::NAN, f64::NAN);
        for row in rows.clone() {
            if starts(row) {
                (base, carried) = (value[row], f64::NAN);
            }
            carried = if value[row].is_nan() {
                carried
            } else {
                value[row]
            };
            bases.push(base);
            latest.push(carried);
        }
        vec![
            (
                "day",
                numbers(
                    labs.texts("collected")[rows.clone()]
                        .iter()
                        .map(|text| date(text)),
                ),
            ),
            ("flag", texts(value[rows].iter().map(flag))),
            (
                "change",
                numbers(
                    latest
                        .iter()
                        .zip(&bases)
                        .map(|(carried, base)| carried - base),
                ),
            ),
            ("base", Column::Numbers(bases)),
            ("carried", Column::Numbers(latest)),
        ]
    })
}

fn fees(run: &Run) -> Vec<Block> {
    let (table, amount) = (
        run.table("numbered"),
        run.table("numbered").numbers("amount"),
    );
    let fee = |row: usize| (amount[row] * 0.02).max(1.0);
    run.in_blocks(table, |rows| {
        let kept: Vec<usize> = rows.filter(|&row| fee(row) > 9.9).collect();
        let mut block = table.gathered(&kept);
        block.push(("fee", numbers(kept.into_iter().map(fee))));
        block
    })
}

fn skewed(run: &Run) -> Vec<Block> {
    let table = run.table("skewed");
    let (account, amount) = (table.numbers("account"), table.numbers("amount"));
    run.in_groups(
        table,
        |row| account[row] != account[row - 1],
        |rows| {
            let groups = Vec::from_iter(groups(account, rows));
            vec![
                (
                    "account",
                    numbers(groups.iter().map(|group| account[group.start])),
                ),
                (
                    "count",
                    numbers(groups.iter().map(|group| group.len() as f64)),
                ),
                (
                    "total",
                    numbers(groups.into_iter().map(|group| amount[group].iter().sum())),
                ),
            ]
        },
    )
}

fn running(run: &Run, by: &str) -> Vec<Block> {
    let table = run.table("numbered");
    let (key, amount) = (table.numbers(by), table.numbers("amount"));
    let starts = |row: usize| row == 0 || key[row] != key[row - 1];
    let sums = |rows: Range<usize>| {
        let mut total = 0.0;
        let add = |row: usize| {
            total = if starts(row) { 0.0 } else { total } + amount[row];
            total
        };
        vec![("total", numbers(rows.map(add)))]
    };
    if key.first() == key.last() {
        vec![sums(0..key.len())]
    } else {
        run.in_groups(table, starts, sums)
    }
}

fn wide(run: &Run) -> Vec<Block> {
    let table = run.table("wide");
    let halved = |number: &f64| {
        if *number < 0.0 {
            f64::NAN
        } else {
            number / 2.0
        }
    };
    run.in_blocks(table, |rows| {
        table
            .0
            .keys()
            .map(|&name| {
                (
                    name,
                    numbers(table.numbers(name)[rows.clone()].iter().map(halved)),
                )
            })
            .collect()
    })
}

fn answers(table: &Table) -> [&[f64]; 12] {
    std::array::from_fn(|place| table.numbers(&format!("m{}", place + 1)))
}

fn sparse(run: &Run) -> Vec<Block> {
    let (table, answers) = (run.table("sparse"), answers(run.table("sparse")));
    let row = |row: usize| answers.iter().map(move |answer| answer[row]);
    let or = |first: f64, later: f64| if first.is_nan() { later } else { first };
    run.in_blocks(table, |rows| {
        let rows = || rows.clone().map(row);
        vec![
            (
                "answered",
                numbers(rows().map(|row| row.filter(|answer| !answer.is_nan()).count() as f64)),
            ),
            (
                "best",
                numbers(rows().map(|row| row.fold(f64::NAN, f64::max))),
            ),
            (
                "gap",
                numbers(
                    rows().filter_map(|row| row.take(2).reduce(|first, second| first - second)),
                ),
            ),
            (
                "first",
                numbers(rows().map(|row| or(row.take(3).fold(f64::NAN, or), 0.0))),
            ),
        ]
    })
}

fn tree(run: &Run) -> Vec<Block> {
    const LEAVES: usize = 64;
    let (table, answers) = (run.table("sparse"), answers(run.table("sparse")));
    let forks: [_; LEAVES] =
        std::array::from_fn(|node| (answers[node % 12], (node % 7) as f64 / 10.0));
    let leaf = |row: usize| {
        let descend =
            |node: usize, _| 2 * node + 1 - usize::from(forks[node].0[row] > forks[node].1);
        (0..LEAVES.ilog2()).fold(1, descend) as f64
    };
    run.in_blocks(table, |rows| vec![("leaf", numbers(rows.map(leaf)))])
}

fn long_text(run: &Run) -> Vec<Block> {
    let (table, note) = (run.table("notes"), run.table("notes").texts("note"));
    run.in_blocks(table, |rows| {
        let notes = || note[rows.clone()].iter();
        vec![
            (
                "refund",
                numbers(notes().map(|note| note.find("refund").map_or(0.0, |at| at as f64 + 1.0))),
            ),
            (
                "fifth",
                texts(notes().map(|note| note.split(' ').nth(4).unwrap_or(""))),
            ),
            (
                "shouted",
                Made::of(rows.clone(), 800, |row, out| push_upper(note[row], out)),
            ),
        ]
    })
}
