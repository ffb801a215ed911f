//! What a session holds for transfers: the tables that its client has open, and the files that it sends.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use caslet_store::TableReader;
use caslet_values::{Error, Result, locked};
use futures::{Stream, TryStreamExt};
use tempfile::TempDir;
use tokio::io::{AsyncWriteExt, BufWriter};

use super::Seat;

const MOST_OPEN_TABLES: usize = 1 << 16;
const BUFFER_BYTES: usize = 1 << 20;

#[derive(Default)]
pub(super) struct OpenTables {
    by_handle: HashMap<u64, Arc<dyn TableReader>>,
    last_handle: u64,
}

/// A file in the session's WORK folder, which goes with this.
pub(crate) struct Received {
    pub path: PathBuf,
    _folder: TempDir,
}

impl Seat {
    pub(crate) fn keep_table(&self, table: Arc<dyn TableReader>) -> Result<u64> {
        let tables = &mut *locked(&self.tables);
        if tables.by_handle.len() >= MOST_OPEN_TABLES {
            return Err(Error::resource(format!(
                "A client may have at most {MOST_OPEN_TABLES} tables open."
            )));
        }
        tables.last_handle += 1;
        tables.by_handle.insert(tables.last_handle, table);
        Ok(tables.last_handle)
    }

    pub(crate) fn open_table(&self, handle: u64) -> Result<Arc<dyn TableReader>> {
        let table = locked(&self.tables).by_handle.get(&handle).cloned();
        table.ok_or_else(|| Error::user("The table is no longer open."))
    }

    pub(crate) fn close_table(&self, handle: u64) {
        let _table = locked(&self.tables).by_handle.remove(&handle);
    }

    pub(crate) async fn receive(
        &self,
        name: &OsStr,
        mut chunks: impl Stream<Item = Result<Bytes>> + Unpin,
    ) -> Result<Received> {
        let failed = |cause| Error::io("store the upload in", &self.folder, cause);
        let folder = TempDir::with_prefix_in("upload-", &self.folder).map_err(failed)?;
        let path = folder.path().join(name);
        let file = tokio::fs::File::create(&path).await.map_err(failed)?;
        let mut file = BufWriter::with_capacity(BUFFER_BYTES, file);
        while let Some(chunk) = chunks.try_next().await? {
            file.write_all(&chunk).await.map_err(failed)?;
        }
        file.flush().await.map_err(failed)?;
        Ok(Received {
            path,
            _folder: folder,
        })
    }
}
