//! Tables as numbered immutable Arrow blocks, and the libraries that hold them.

mod access;
mod budget;
mod disk_cache;
mod encoded;
mod library;
mod mapping;
mod predicate;
pub mod scratch;
mod source;
mod table;

pub use access::{
    Library, SortKey, TableInfo, TableReader, TableWriter, WriteOptions, gathered, read_streamed,
};
pub use budget::{Memory, parse_size};
pub use disk_cache::{bytes_used, compacted};
pub use encoded::{block_bytes, decode_block, decode_stream, encode_block, unnamed_block};
pub use library::{Keeper, MemoryLibrary, Publish};
pub use mapping::map_file;
pub use predicate::{Comparison, Literal, Predicate};
pub use source::{
    DataSource, Histogram, HistogramOrder, IfExists, PartWriter, Recipe, Request, SourceDefinition,
    SourceEntry, SourceOptions, SqlConnection, SqlSource,
};
pub use table::{MemoryTable, MemoryWriter, TableBuilder, sas_datetime};
