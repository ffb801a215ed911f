//! The readers of table files.

use std::path::Path;
use std::sync::Arc;

use arrow_array::RecordBatch;
use caslet_columns::Column;
use caslet_sasfile::{InputFile, ReadAt, sas7bcat, sas7bdat, xport};
use caslet_store::TableReader;
use caslet_values::Result;
use caslet_values::formats::user::UserFormat;

use crate::{accepted, native};

#[derive(Debug)]
struct InMemory(Vec<u8>);

impl ReadAt for InMemory {
    fn read_at(&self, at: u64, buffer: &mut [u8]) -> Result<()> {
        buffer.copy_from_slice(&self.0[at as usize..][..buffer.len()]);
        Ok(())
    }
}

fn file_of(input: &[u8]) -> InputFile {
    let bytes = Arc::new(InMemory(input.to_vec()));
    InputFile::remote(Path::new("input"), input.len() as u64, bytes)
}

/// Reads slices up to the first error. Readers build arrays without Arrow's checks, so those are made here.
fn read_slices(
    columns: &[Column],
    slices: usize,
    read: impl Fn(usize, &[usize]) -> Result<RecordBatch>,
) {
    let all: Vec<_> = (0..columns.len()).collect();
    for block in (0..slices).map_while(|slice| accepted(read(slice, &all))) {
        for (column, array) in columns.iter().zip(block.columns()) {
            assert_eq!(array.to_data().validate_full().ok(), Some(()));
            let cells = accepted(column.cells(array));
            assert!(cells.is_none_or(|cells| cells.len() == block.num_rows()));
        }
    }
}

pub fn sas7bdat(input: &[u8]) {
    let options = sas7bdat::Options {
        slice_bytes: 20_000,
        ..Default::default()
    };
    if let Some(reader) = accepted(sas7bdat::Reader::of(file_of(input), options)) {
        reader.details();
        read_slices(reader.columns(), reader.slice_count(), |slice, columns| {
            reader.slice_rows(slice);
            reader.read(slice, columns)
        });
    }
}

pub fn sas7bcat(input: &[u8]) {
    let catalog = accepted(sas7bcat::read_of(&file_of(input))).unwrap_or_default();
    for definition in catalog.formats {
        accepted(UserFormat::new(definition));
    }
}

pub fn xport(input: &[u8]) {
    let Some(reader) = accepted(xport::Reader::of(file_of(input), None)) else {
        return;
    };
    for (place, member) in reader.members().iter().enumerate() {
        read_slices(&member.columns, member.slice_count(), |slice, columns| {
            reader.read(place, slice, columns)
        });
    }
}

pub fn native_file(input: &[u8]) {
    // The reader catches Arrow's panics, which libFuzzer's hook would abort at. It still sees any that escapes.
    drop(std::panic::take_hook());
    let bytes = with_right_checksums(input).unwrap_or_else(|| input.to_vec());
    if let Some(table) = accepted(native::of(file_of(&bytes))) {
        read_slices(&table.info().columns, table.slice_count(), |slice, all| {
            Ok(table.read(slice, all)?.remove(0))
        });
    }
}

/// The native file with its checksums mended, since they would stop nearly every changed input at the door.
fn with_right_checksums(file: &[u8]) -> Option<Vec<u8>> {
    let (rest, magic) = file.split_last_chunk::<8>()?;
    let rest = rest.split_last_chunk::<12>()?.0;
    let start = rest.windows(9).rposition(|it| it == br#"{"label":"#)?;
    let mut footer: serde_json::Value = serde_json::from_slice(&rest[start..]).ok()?;
    let mend = |segment: &mut serde_json::Value| {
        let [offset, bytes] = ["offset", "bytes"].map(|key| segment[key].as_u64());
        let bytes = rest.get(offset? as usize..)?.get(..bytes? as usize)?;
        segment["crc"] = crc32fast::hash(bytes).into();
        Some(())
    };
    mend(footer.get_mut("schema")?);
    for segment in footer.get_mut("blocks")?.as_array_mut()? {
        mend(segment);
    }
    let footer = footer.to_string().into_bytes();
    let length = (footer.len() as u64).to_le_bytes();
    let checksum = crc32fast::hash(&footer).to_le_bytes();
    Some([&rest[..start], &footer, &length, &checksum, magic].concat())
}
