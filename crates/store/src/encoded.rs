//! A block as bytes, for another process.

use arrow::ipc::reader::StreamDecoder;
use arrow::ipc::writer::StreamWriter;
use arrow_array::RecordBatch;
use arrow_buffer::Buffer;
use caslet_columns::arrow_error;
pub use caslet_columns::unnamed_block;
use caslet_values::{Error, Result};

use crate::{bytes_used, compacted};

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
pub fn decode_block(mut bytes: Buffer) -> Result<RecordBatch> {
    let block = StreamDecoder::new()
        .decode(&mut bytes)
        .map_err(arrow_error)?;
    block.ok_or_else(|| Error::internal("an encoded block was cut short"))
}
