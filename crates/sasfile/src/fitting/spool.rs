//! Rows that wait in a file with no name.

use std::fs::File;
use std::io::{BufWriter, Seek};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{ArrowError, DataType};
use caslet_columns::{arrow_error, unnamed_block};
use caslet_values::{Error, Result};

pub(super) struct Spool {
    folder: PathBuf,
    stream: Option<StreamWriter<BufWriter<File>>>,
}

pub(super) fn scratch_file(folder: &Path) -> Result<File> {
    tempfile::tempfile_in(folder).map_err(|cause| failed(folder, cause))
}

pub(super) fn failed(folder: &Path, cause: impl std::fmt::Display) -> Error {
    Error::io("keep rows in", folder, cause)
}

impl Spool {
    pub(super) fn new(folder: &Path) -> Self {
        Self {
            folder: folder.to_owned(),
            stream: None,
        }
    }

    pub(super) fn push(&mut self, block: &RecordBatch) -> Result<()> {
        // Views would bring along the text of all the rows that they were sliced from.
        let packed = |array: &ArrayRef| match array.data_type() {
            DataType::BinaryView => arrow::compute::cast(array, &DataType::LargeBinary),
            _ => Ok(Arc::clone(array)),
        };
        let arrays = block
            .columns()
            .iter()
            .map(packed)
            .collect::<Result<_, ArrowError>>();
        let block = unnamed_block(arrays.map_err(arrow_error)?, block.num_rows())?;
        let failed = |cause| failed(&self.folder, cause);
        let stream = match &mut self.stream {
            Some(stream) => stream,
            empty => empty.insert(
                StreamWriter::try_new_buffered(scratch_file(&self.folder)?, &block.schema())
                    .map_err(failed)?,
            ),
        };
        stream.write(&block).map_err(failed)
    }

    pub(super) fn into_blocks(self) -> Result<impl Iterator<Item = Result<RecordBatch>>> {
        let rewound = |stream: StreamWriter<BufWriter<File>>| {
            let mut file = stream
                .into_inner()?
                .into_inner()
                .map_err(|cause| cause.into_error())?;
            file.rewind()?;
            StreamReader::try_new_buffered(file, None)
        };
        let failed = move |cause: ArrowError| failed(&self.folder, cause);
        let blocks = self.stream.map(rewound).transpose().map_err(&failed)?;
        Ok(blocks
            .into_iter()
            .flatten()
            .map(move |block| block.map_err(&failed)))
    }
}
