//! Makes one native file of several with the same columns, without decoding a block.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use caslet_sasfile::InputFile;
use caslet_values::{Error, Result};

use super::read::read_footer;
use super::{ALIGNMENT, Footer, Segment};

fn footer_of(path: &Path) -> Result<Footer> {
    read_footer(&InputFile::open(path)?)
}

fn end_of(segment: &Segment) -> usize {
    segment.offset + segment.bytes
}

/// `file` is the first of `parts`, and takes the blocks of the others.
pub fn join(
    file: &mut File,
    parts: &[PathBuf],
    failed: &dyn Fn(std::io::Error) -> Error,
) -> Result<()> {
    let mut footer = footer_of(&parts[0])?;
    let mut end = end_of(footer.blocks.last().unwrap_or(&footer.schema));
    file.set_len(end as u64).map_err(failed)?;
    for part in &parts[1..] {
        let blocks = footer_of(part)?.blocks;
        let Some((first, last)) = blocks.first().zip(blocks.last()) else {
            continue;
        };
        let (start, bytes) = (end.next_multiple_of(ALIGNMENT), end_of(last) - first.offset);
        let mut copy = || {
            let mut part = File::open(part)?;
            part.seek(SeekFrom::Start(first.offset as u64))?;
            file.seek(SeekFrom::Start(start as u64))?;
            std::io::copy(&mut part.take(bytes as u64), file)
        };
        copy().map_err(failed)?;
        let moved = |block: &Segment| Segment {
            offset: block.offset - first.offset + start,
            ..*block
        };
        footer.blocks.extend(blocks.iter().map(moved));
        end = start + bytes;
    }
    file.seek(SeekFrom::Start(end as u64)).map_err(failed)?;
    file.write_all(&footer.trailer()?).map_err(failed)
}
