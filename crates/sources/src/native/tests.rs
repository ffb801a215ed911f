use std::path::Path;
use std::sync::Arc;

use arrow_array::types::Int8Type;
use arrow_array::{ArrayRef, BinaryViewArray, DictionaryArray, Int64Array, RecordBatch};
use caslet_columns::{Column, block, number_array, schema_of};
use caslet_store::{SortKey, TableInfo, TableReader};
use caslet_values::{FormatSpec, MISSING, Result, missing};

use super::*;

fn sample() -> (TableInfo, Vec<RecordBatch>) {
    let arrays = |word: &str| -> Vec<ArrayRef> {
        vec![
            number_array(vec![missing::from_letter(b'Q').unwrap(), MISSING, -0.0]),
            Arc::new(BinaryViewArray::from_iter_values([
                &b"\xFF not UTF-8, and long"[..],
                b"",
                word.as_bytes(),
            ])),
            Arc::new(Int64Array::from(vec![Some(i64::MAX), None, Some(1)])),
            Arc::new(DictionaryArray::<Int8Type>::from_iter([word, "both", word])),
        ]
    };
    let columns = vec![
        Column::number("x")
            .with_label("Amount")
            .with_format(FormatSpec::parse("dollar9.2")),
        Column::char("text", 30),
        Column::native("id", arrays("")[2].data_type().clone()),
        Column::native("kind", arrays("")[3].data_type().clone()),
    ];
    let blocks =
        ["first", "second"].map(|word| block(&schema_of(&columns), arrays(word), 3).unwrap());
    let sorted_by = vec![SortKey {
        column: "x".to_owned(),
        descending: true,
    }];
    (
        TableInfo {
            label: Some("Sales".to_owned()),
            sorted_by,
            ..TableInfo::new(columns)
        },
        vec![blocks[0].clone(), blocks[1].slice(1, 2)],
    )
}

fn save(path: &Path, compressed: bool) {
    let (info, blocks) = sample();
    let mut writer = create(path, info, compressed).unwrap();
    writer.write(blocks).unwrap();
    writer.commit().unwrap();
}

fn arrays_of(table: &NativeTable) -> Result<Vec<Vec<ArrayRef>>> {
    (0..table.slice_count())
        .map(|slice| Ok(table.read(slice, &[0, 1, 2, 3])?[0].columns().to_vec()))
        .collect()
}

fn expected_arrays() -> Vec<Vec<ArrayRef>> {
    sample()
        .1
        .iter()
        .map(|block| block.columns().to_vec())
        .collect()
}

#[test]
fn values_attributes_and_order_survive() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("t.sashdat");
    for compressed in [false, true] {
        save(&path, compressed);
        let table = open(&path).unwrap();
        assert_eq!(
            TableInfo {
                created: None,
                modified: None,
                ..table.info().clone()
            },
            TableInfo {
                rows: Some(5),
                ..sample().0
            }
        );
        assert_eq!(arrays_of(&table).unwrap(), expected_arrays());
        // SAFETY: the file is replaced only by a rename.
        let mapped = unsafe { map(&path) }.unwrap();
        assert_eq!(arrays_of(&mapped).unwrap(), expected_arrays());
    }
}

#[test]
fn a_file_that_is_overwritten_while_open_spoils_no_rows() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("t.sashdat");
    save(&path, false);
    let table = open(&path).unwrap();
    let earlier = arrays_of(&table).unwrap();
    for (bytes, message) in [(100_000, "load it again"), (0, "cut off")] {
        std::fs::write(&path, vec![1; bytes]).unwrap();
        assert!(arrays_of(&table).unwrap_err().to_string().contains(message));
        assert_eq!(earlier, expected_arrays());
    }
}

#[test]
fn a_changed_or_cut_file_is_an_error_or_reads_the_same() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("t.sashdat");
    save(&path, false);
    let whole = std::fs::read(&path).unwrap();
    for place in (0..whole.len()).step_by(29) {
        std::fs::write(&path, &whole[..place]).unwrap();
        assert!(open(&path).is_err(), "cut at {place}");
        let mut changed = whole.clone();
        changed[place] ^= 0x10;
        std::fs::write(&path, changed).unwrap();
        if let Ok(arrays) = open(&path).and_then(|table| arrays_of(&table)) {
            assert_eq!(arrays, expected_arrays(), "changed at {place}");
        }
    }
}

#[test]
fn other_versions_and_files_of_sas_are_refused_by_name() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("t.sashdat");
    let refusal = |bytes: &[u8]| {
        std::fs::write(&path, bytes).unwrap();
        open(&path).err().unwrap().to_string()
    };
    assert!(refusal(b"SASDNFS \0\0\0\0").contains(
        "a SASHDAT file written by SAS. In SAS, export the table as sas7bdat or Parquet"
    ));
    assert!(refusal(b"CASLETTB\x09\0\0\0").contains("has format version 9"));
}
