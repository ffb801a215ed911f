use std::cmp::Ordering;

use arrow_array::{Int64Array, StringViewArray};
use arrow_schema::DataType;
use caslet_columns::{Column, block, schema_of};
use caslet_store::{Library, Memory, MemoryLibrary, MemoryTable, WriteOptions};
use caslet_values::{Cancel, MISSING, OwnedValue, missing};

use super::*;
use crate::Tuning;
use crate::scan::{ByGroups, Grouping, concatenate, numbered, row_range, rows_of};

type Row = Vec<OwnedValue>;

fn engine(block_rows: usize, threads: usize, limit: Option<usize>) -> Engine {
    Engine::new(
        Tuning {
            block_rows,
            threads,
            ..Tuning::default()
        },
        Cancel::default(),
    )
    .with_memory(Memory::new(limit, None))
}

fn key(column: &str, descending: bool) -> SortKey {
    SortKey {
        column: column.to_owned(),
        descending,
    }
}

fn columns() -> Vec<Column> {
    vec![
        Column::char("text", 200),
        Column::number("number"),
        Column::number("row"),
    ]
}

fn random_rows(random: &mut fastrand::Rng, count: usize) -> Vec<Row> {
    let numbers = [
        MISSING,
        missing::from_letter(b'A').unwrap(),
        missing::from_letter(b'_').unwrap(),
        -0.0,
        0.0,
        -2.5,
        1.0,
        1e300,
    ];
    let row = |row: usize| {
        let mut text = vec![b'x'; [0, 0, 9, 11, 23, 120][random.usize(..6)]];
        text.extend((0..random.usize(..3)).map(|_| b"\0 a\xFF"[random.usize(..4)]));
        vec![
            OwnedValue::Text(text),
            numbers[random.usize(..numbers.len())].into(),
            (row as f64).into(),
        ]
    };
    (0..count).map(row).collect()
}

fn table(rows: &[Row]) -> Arc<dyn TableReader> {
    Arc::new(MemoryTable::from_rows(columns(), rows).unwrap())
}

fn read(engine: &Engine, table: &dyn TableReader) -> Vec<Row> {
    rows_of(engine, table, &all_columns(table)).unwrap()
}

#[test]
fn every_way_of_sorting_equals_a_plain_stable_sort() {
    let mut random = fastrand::Rng::with_seed(7);
    let small = (0..24).map(|case| {
        (
            case * 13,
            [2, 7, 64][case % 3],
            [None, Some(8000)][case % 2],
        )
    });
    for (count, block_rows, limit) in small.chain([(40_000, 5000, None), (40_000, 100, None)]) {
        let engine = engine(block_rows, 3, limit);
        let mut rows = random_rows(&mut random, count);
        let (first, descending) = (random.usize(..2), [random.bool(), random.bool()]);
        let keys = [first, 1 - first].map(|place| key(&columns()[place].name, descending[place]));
        let result = sorted(&engine, table(&rows), &keys).unwrap();
        let on = |place: usize, left: &Row, right: &Row| -> Ordering {
            if descending[place] {
                right[place].cmp(&left[place])
            } else {
                left[place].cmp(&right[place])
            }
        };
        rows.sort_by(|left, right| on(first, left, right).then_with(|| on(1 - first, left, right)));
        assert!(
            read(&engine, result.as_ref()) == rows,
            "{count} rows in blocks of {block_rows} under {limit:?}"
        );
        assert_eq!(
            (0..result.slice_count())
                .map(|slice| result.slice_rows(slice).unwrap())
                .sum::<usize>(),
            count
        );
        assert!(Arc::ptr_eq(
            &result,
            &sorted(&engine, result.clone(), &keys[..1]).unwrap()
        ));
    }
}

#[test]
fn long_integers_sort_exactly_and_nulls_come_first() {
    let big = 2_053_013_555_631_882_655;
    let columns = vec![Column::native("id", DataType::Int64)];
    let ids = Int64Array::from(vec![Some(big + 1), None, Some(big), Some(i64::MIN)]);
    let blocks = vec![block(&schema_of(&columns), vec![Arc::new(ids)], 4).unwrap()];
    let engine = engine(2, 1, None);
    let result = sorted(
        &engine,
        Arc::new(MemoryTable::from_blocks(TableInfo::new(columns), blocks).unwrap()),
        &[key("ID", false)],
    )
    .unwrap();
    let expected = Int64Array::from(vec![None, Some(i64::MIN), Some(big), Some(big + 1)]);
    assert_eq!(
        concatenate(&engine, result.as_ref(), &[0])
            .unwrap()
            .column(0)
            .as_ref(),
        &expected
    );
}

#[test]
fn native_text_keeps_its_nulls() {
    let columns = vec![Column::native("word", DataType::Utf8View)];
    let long = |letter: &str| Some(letter.repeat(20));
    let blocks = [[long("c"), None], [Some("b".to_owned()), long("a")]].map(|words| {
        block(
            &schema_of(&columns),
            vec![Arc::new(StringViewArray::from_iter(words))],
            2,
        )
        .unwrap()
    });
    let engine = engine(8, 1, None);
    let result = sorted(
        &engine,
        Arc::new(MemoryTable::from_blocks(TableInfo::new(columns), blocks.into()).unwrap()),
        &[key("word", false)],
    )
    .unwrap();
    let expected = StringViewArray::from_iter([None, long("a"), Some("b".to_owned()), long("c")]);
    assert_eq!(
        concatenate(&engine, result.as_ref(), &[0])
            .unwrap()
            .column(0)
            .as_ref(),
        &expected
    );
}

#[test]
fn duplicates_and_groups_are_found_across_blocks() {
    let engine = engine(3, 2, None);
    let keys = [key("text", false)];
    let result = sorted(
        &engine,
        table(&random_rows(&mut fastrand::Rng::with_seed(1), 90)),
        &keys,
    )
    .unwrap();
    let rows = read(&engine, result.as_ref());
    let groups: Vec<&[Row]> = rows.chunk_by(|left, right| left[0] == right[0]).collect();
    let parted = |duplicates| {
        let library = MemoryLibrary::new(&engine.memory);
        let [mut kept, mut removed] = ["KEPT", "REMOVED"].map(|name| {
            library
                .create(name, result.info().clone(), &WriteOptions::default())
                .unwrap()
        });
        let written = write_distinct(
            &engine,
            result.as_ref(),
            &keys,
            duplicates,
            kept.as_mut(),
            Some(removed.as_mut()),
        )
        .unwrap();
        assert_eq!(written.kept + written.removed, 90);
        kept.commit().and(removed.commit()).unwrap();
        ["KEPT", "REMOVED"].map(|name| read(&engine, library.open(name).unwrap().unwrap().as_ref()))
    };
    let chosen = |part: fn(&[Row]) -> &[Row]| {
        groups
            .iter()
            .flat_map(|group| part(group).to_vec())
            .collect::<Vec<_>>()
    };
    assert_eq!(
        parted(Duplicates::OfKeys),
        [chosen(|group| &group[..1]), chosen(|group| &group[1..])]
    );
    assert_eq!(
        parted(Duplicates::UniqueKeys),
        [
            chosen(|group| if group.len() > 1 { group } else { &[] }),
            chosen(|group| if group.len() > 1 { &[] } else { group })
        ]
    );
    assert_eq!(parted(Duplicates::OfRows), [rows.clone(), Vec::new()]);

    let grouping = Grouping {
        table_name: "T",
        keys: &keys,
        not_sorted: false,
        formatted: None,
    };
    let found = ByGroups::new(&engine, result.as_ref(), grouping)
        .unwrap()
        .map(|group| read(&engine, &group.unwrap().table(&columns()).unwrap()));
    assert_eq!(found.collect::<Vec<_>>(), groups);
    let unsorted = Grouping {
        keys: &[key("row", false)],
        ..grouping
    };
    assert!(
        ByGroups::new(&engine, result.as_ref(), unsorted)
            .unwrap()
            .any(|group| group.is_err())
    );
}

#[test]
fn a_range_of_rows_keeps_their_numbers() {
    let engine = engine(4, 2, None);
    let rows = random_rows(&mut fastrand::Rng::with_seed(2), 30);
    let whole = numbered(
        &engine,
        Arc::new(collect(&engine, table(&rows).as_ref()).unwrap()),
        "n",
    )
    .unwrap();
    for (start, end) in [
        (0, Some(0)),
        (3, Some(9)),
        (27, None),
        (5, Some(99)),
        (40, None),
    ] {
        let part = row_range(&engine, whole.clone(), start, end).unwrap();
        let expected: Vec<Row> = (start..end.unwrap_or(30).min(30))
            .map(|row| vec![(row as f64 + 1.0).into(), (row as f64).into()])
            .collect();
        assert_eq!(part.info().rows, Some(expected.len() as u64));
        assert_eq!(rows_of(&engine, part.as_ref(), &[3, 2]).unwrap(), expected);
    }
}

#[test]
fn keys_of_any_range_are_packed_in_their_order() {
    let columns: Vec<_> = ["a", "b", "c", "row"].map(Column::number).into();
    for seed in 0..60 {
        let mut random = fastrand::Rng::with_seed(seed);
        let scales = [(); 3].map(|()| [0.0, 1.0, 0.5, 1e9, 2e14, 1e300][random.usize(..6)]);
        let mut number = |scale: f64| match random.u8(..12) {
            0 => missing::from_letter(b"_.AZ"[random.usize(..4)]).unwrap(),
            _ => f64::from(random.i8(-6..6)) * scale,
        };
        let row = |row: u32| {
            scales
                .map(&mut number)
                .into_iter()
                .chain([row.into()])
                .map(OwnedValue::from)
                .collect()
        };
        let mut rows: Vec<Row> = (0..400).map(row).collect();
        let (engine, descending) = (engine(150, 2, None), [(); 3].map(|()| random.bool()));
        let keys: Vec<_> = (0..3)
            .map(|place| key(&columns[place].name, descending[place]))
            .collect();
        let table = MemoryTable::from_rows(columns.clone(), &rows).unwrap();
        let table = sorted(&engine, Arc::new(table), &keys).unwrap();
        rows.sort_by(|left, right| {
            let order = |key: usize| left[key].as_value().compare(right[key].as_value());
            let directed = |key: usize| {
                if descending[key] {
                    order(key).reverse()
                } else {
                    order(key)
                }
            };
            (0..3).map(directed).fold(Ordering::Equal, Ordering::then)
        });
        assert_eq!(
            rows_of(&engine, table.as_ref(), &[0, 1, 2, 3]).unwrap(),
            rows,
            "{seed}"
        );
    }
}
