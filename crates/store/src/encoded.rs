//! A block as bytes, for another process.

use std::panic::{AssertUnwindSafe, catch_unwind};

use arrow::ipc::reader::StreamDecoder;
use arrow::ipc::root_as_message;
use arrow::ipc::writer::StreamWriter;
use arrow_array::RecordBatch;
use arrow_buffer::Buffer;
use arrow_schema::{ArrowError, SchemaRef};
use caslet_columns::arrow_error;
pub use caslet_columns::unnamed_block;
use caslet_values::{Error, Result};

use crate::{bytes_used, compacted};

/// Zstandard packs no tighter than this.
const BEST_COMPRESSION: usize = 1 << 15;

pub fn block_bytes(block: &RecordBatch) -> usize {
    block.columns().iter().map(bytes_used).sum()
}

/// Only the block's own rows, whatever else its buffers hold.
pub fn encode_block(block: &RecordBatch) -> Result<Vec<u8>> {
    let block = unnamed_block(
        block.columns().iter().map(compacted).collect(),
        block.num_rows(),
    )?;
    let room = block_bytes(&block) + block.num_columns() * (block.num_rows() / 8 + 512) + 1024;
    let mut writer =
        StreamWriter::try_new(Vec::with_capacity(room), block.schema_ref()).map_err(arrow_error)?;
    writer
        .write(&block)
        .and_then(|()| writer.into_inner())
        .map_err(arrow_error)
}

/// The arrays stay in `bytes` where that is aligned.
pub fn decode_block(bytes: Buffer) -> Result<RecordBatch> {
    let (_, block) = decode_stream(bytes).map_err(arrow_error)?;
    block.ok_or_else(|| Error::internal("an encoded block was cut short"))
}

/// The schema and the first block of an Arrow IPC stream, which anyone may have written.
pub fn decode_stream(mut bytes: Buffer) -> Result<(SchemaRef, Option<RecordBatch>), ArrowError> {
    let malformed = || ArrowError::IpcError("the Arrow data is malformed".to_owned());
    check_sizes(&bytes).ok_or_else(malformed)?;
    let mut decoder = StreamDecoder::new();
    // Arrow panics at a type or a layout that it does not expect.
    let block = catch_unwind(AssertUnwindSafe(|| decoder.decode(&mut bytes)))
        .map_err(|_| malformed())??;
    Ok((decoder.schema().ok_or_else(malformed)?, block))
}

/// Arrow allocates whatever a stream says that its buffers expand to.
fn check_sizes(mut stream: &[u8]) -> Option<()> {
    while !stream.is_empty() {
        let rest = stream.strip_prefix(&[0xFF; 4]).unwrap_or(stream);
        let (length, rest) = rest.split_first_chunk()?;
        let (header, rest) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
        if header.is_empty() {
            break;
        }
        let (message, body);
        message = root_as_message(header).ok()?;
        (body, stream) = rest.split_at_checked(message.bodyLength().try_into().ok()?)?;
        let dictionary = || message.header_as_dictionary_batch()?.data();
        let Some(batch) = message.header_as_record_batch().or_else(dictionary) else {
            continue;
        };
        for buffer in batch.buffers()? {
            let bytes = body.get(buffer.offset().try_into().ok()?..)?;
            let bytes = bytes.get(..buffer.length().try_into().ok()?)?;
            let stated = bytes
                .first_chunk()
                .filter(|_| batch.compression().is_some());
            let expanded = stated.map_or(0, |stated| i64::from_le_bytes(*stated));
            (expanded <= (bytes.len() * BEST_COMPRESSION) as i64).then_some(())?;
        }
    }
    Some(())
}
