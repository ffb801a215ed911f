//! The jobs on the shop's events, and the functions that no other peer has.

use std::ops::Range;

use foldhash::{HashMap, HashSet};

use crate::Run;
use crate::tables::{Block, Column, Made, numbers, texts};

pub fn job(name: &str) -> Option<fn(&Run) -> Vec<Block>> {
    Some(match name {
        "filter, IF/ELSE, arithmetic" => filter,
        "string functions" => strings,
        "BY-group running state" => running_state,
        "BY-group roll-up" => roll_up,
        "hash lookup" => lookup,
        "totals in a hash object" => totals,
        "scoring" => scoring,
        "IN list of 1,000" => in_list,
        "format of 100,000 ranges" => bands,
        "random numbers" => random,
        "distributions" => normal,
        _ => return None,
    })
}

/// The rows that pass, found without a branch.
pub fn passing(rows: Range<usize>, passes: impl Fn(usize) -> bool) -> Vec<usize> {
    let (mut kept, mut count) = (vec![0; rows.len()], 0);
    for row in rows {
        kept[count] = row;
        count += usize::from(passes(row));
    }
    kept.truncate(count);
    kept
}

fn filter(run: &Run) -> Vec<Block> {
    let events = run.table("events");
    let (price, kind) = (events.numbers("price"), events.texts("event_type"));
    let rate = |row: usize| {
        [0.05, 0.1, 0.15][usize::from(price[row] >= 100.0) + usize::from(price[row] >= 500.0)]
    };
    let net = |row: usize| price[row] * (1.0 - rate(row));
    run.in_blocks(events, |rows| {
        let kept = passing(rows, |row| price[row] > 50.0);
        let (mut block, rows) = (events.gathered(&kept), || kept.iter().copied());
        block.extend([
            ("rate", numbers(rows().map(rate))),
            ("net", numbers(rows().map(net))),
            (
                "sale",
                numbers(rows().map(|row| (kind[row] == "purchase").into())),
            ),
            ("tax", numbers(rows().map(|row| net(row) * 0.2))),
        ]);
        block
    })
}

pub fn push_upper(text: &str, out: &mut String) {
    let start = out.len();
    out.push_str(text);
    out[start..].make_ascii_uppercase();
}

fn strings(run: &Run) -> Vec<Block> {
    let events = run.table("events");
    let [code, brand, session, kind] =
        ["category_code", "brand", "user_session", "event_type"].map(|name| events.texts(name));
    run.in_blocks(events, |rows| {
        let rows = || rows.clone();
        let tag = |row: usize, out: &mut String| {
            out.extend([kind[row], ":"]);
            push_upper(brand[row], out);
        };
        vec![
            (
                "department",
                texts(
                    code[rows()]
                        .iter()
                        .map(|code| code.split('.').next().unwrap_or("")),
                ),
            ),
            (
                "maker",
                Made::of(rows(), 12, |row, out| push_upper(brand[row], out)),
            ),
            (
                "visit",
                texts(session[rows()].iter().map(|session| &session[..8])),
            ),
            ("tag", Made::of(rows(), 20, tag)),
            (
                "kitchen",
                numbers(
                    code[rows()]
                        .iter()
                        .map(|code| code.contains("kitchen").into()),
                ),
            ),
        ]
    })
}

/// `keep` is given each row's user, visits, spending, dearest price and previous price, and whether it ends its group.
fn by_user(
    run: &Run,
    names: &[&'static str],
    keep: impl Fn([f64; 5], bool, &mut [Vec<f64>]) + Sync,
) -> Vec<Block> {
    let events = run.table("events_by_user");
    let (user, price) = (events.numbers("user_id"), events.numbers("price"));
    let starts = |row: usize| row == 0 || user.get(row) != Some(&user[row - 1]);
    run.in_groups(events, starts, |rows| {
        let mut columns: Vec<_> = names
            .iter()
            .map(|_| Vec::with_capacity(rows.len()))
            .collect();
        let [mut visits, mut spent, mut dearest, mut previous] = [0.0; 4];
        for row in rows {
            if starts(row) {
                [visits, spent, dearest, previous] = [0.0, 0.0, price[row], f64::NAN];
            }
            [visits, spent, dearest] = [visits + 1.0, spent + price[row], dearest.max(price[row])];
            keep(
                [user[row], visits, spent, dearest, previous],
                starts(row + 1),
                &mut columns,
            );
            previous = price[row];
        }
        names
            .iter()
            .copied()
            .zip(columns.into_iter().map(Column::Numbers))
            .collect()
    })
}

fn running_state(run: &Run) -> Vec<Block> {
    by_user(
        run,
        &["visits", "spent", "dearest", "previous"],
        |state, _, columns| {
            (0..4).for_each(|place| columns[place].push(state[place + 1]));
        },
    )
}

fn roll_up(run: &Run) -> Vec<Block> {
    by_user(
        run,
        &["user_id", "visits", "spent", "dearest"],
        |state, is_last, columns| {
            if is_last {
                (0..4).for_each(|place| columns[place].push(state[place]));
            }
        },
    )
}

fn lookup(run: &Run) -> Vec<Block> {
    let (events, products) = (run.table("events"), run.table("products"));
    let ids = products.numbers("product_id").iter().map(|id| id.to_bits());
    let prices: HashMap<u64, f64> = ids
        .zip(products.numbers("list_price").iter().copied())
        .collect();
    let (product, price) = (events.numbers("product_id"), events.numbers("price"));
    run.in_blocks(events, |rows| {
        let found = |id: &f64| prices.get(&id.to_bits()).copied().unwrap_or(f64::NAN);
        let listed: Vec<f64> = product[rows.clone()].iter().map(found).collect();
        let discount = numbers(
            listed
                .iter()
                .zip(&price[rows])
                .map(|(listed, price)| listed - price),
        );
        vec![
            ("list_price", Column::Numbers(listed)),
            ("discount", discount),
        ]
    })
}

/// On one thread, since the sums must be added in row order.
fn totals(run: &Run) -> Vec<Block> {
    let (events, mut sums) = (run.table("events"), HashMap::<u64, f64>::default());
    for (id, price) in events
        .numbers("product_id")
        .iter()
        .zip(events.numbers("price"))
    {
        *sums.entry(id.to_bits()).or_default() += price;
    }
    let mut sums = Vec::from_iter(sums);
    sums.sort_unstable_by_key(|(id, _)| *id);
    vec![vec![
        (
            "product_id",
            numbers(sums.iter().map(|(id, _)| f64::from_bits(*id))),
        ),
        ("total", numbers(sums.iter().map(|(_, total)| *total))),
    ]]
}

fn scoring(run: &Run) -> Vec<Block> {
    let events = run.table("events");
    let (price, kind, brand) = (
        events.numbers("price"),
        events.texts("event_type"),
        events.texts("brand"),
    );
    let chance = |row: usize| {
        let linear = -3.0 + 0.4 * price[row].ln() + 0.9 * f64::from(kind[row] == "cart")
            - 0.3 * f64::from(brand[row].is_empty());
        1.0 / (1.0 + (-linear).exp())
    };
    run.in_blocks(events, |rows| vec![("chance", numbers(rows.map(chance)))])
}

fn in_list(run: &Run) -> Vec<Block> {
    let (events, products) = (
        run.table("events"),
        run.table("products").numbers("product_id"),
    );
    let listed: HashSet<u64> = products
        .iter()
        .step_by(100)
        .map(|id| id.to_bits())
        .collect();
    let product = events.numbers("product_id");
    run.in_blocks(events, |rows| {
        events.gathered(&passing(rows, |row| {
            listed.contains(&product[row].to_bits())
        }))
    })
}

fn bands(run: &Run) -> Vec<Block> {
    let (events, bands) = (run.table("events"), run.table("bands"));
    let (product, starts, labels) = (
        events.numbers("product_id"),
        bands.numbers("start"),
        bands.texts("label"),
    );
    let label = |id: &f64| labels[starts.partition_point(|start| start <= id) - 1];
    run.in_blocks(events, |rows| {
        vec![("band", texts(product[rows].iter().map(label)))]
    })
}

/// RANUNI's one stream.
fn random(run: &Run) -> Vec<Block> {
    const MODULUS: u64 = (1 << 31) - 1;
    let mut seed = 7;
    let next = |ratio: &f64| {
        seed = seed * 397_204_094 % MODULUS;
        ratio * (seed as f64 / MODULUS as f64)
    };
    vec![vec![(
        "value",
        numbers(run.table("mixed").numbers("ratio").iter().map(next)),
    )]]
}

fn normal(run: &Run) -> Vec<Block> {
    unsafe extern "C" {
        safe fn erfc(number: f64) -> f64;
    }
    let (mixed, ratio) = (run.table("mixed"), run.table("mixed").numbers("ratio"));
    let chance = |ratio: &f64| erfc((2.0 - ratio / 250.0) / std::f64::consts::SQRT_2) / 2.0;
    run.in_blocks(mixed, |rows| {
        vec![("value", numbers(ratio[rows].iter().map(chance)))]
    })
}
