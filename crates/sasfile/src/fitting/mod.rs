//! Writes any table as a SAS file, in bounded memory, without cutting or rounding a value.
//!
//! The first rows are held to learn the columns' lengths, and the rest are written as they come. If one of
//! those needs more room, it and all later rows wait on disk, and the file is written again at the end.

mod spool;
mod survey;

use std::io::Seek;
use std::path::Path;

use arrow_array::{ArrayRef, RecordBatch};
use caslet_columns::{Column, unnamed_block};
use caslet_values::Result;

use crate::sas7bdat::{self, Compression};
use crate::{AtomicFile, Encoding, InputFile, map_in_parallel, xport};
use spool::{Spool, scratch_file};
use survey::{Survey, needs_survey};
pub use survey::{TextLength, digits};

const HELD_BYTES: usize = 64 << 20;

pub enum Form {
    Sas7bdat(Compression),
    /// Without a version, it is that of `old` or else the first that loses nothing. The other members of `old` stay.
    Xport {
        version: Option<xport::Version>,
        old: Option<xport::Reader>,
    },
}

pub struct Target {
    /// Rows may also wait in its folder.
    pub file: AtomicFile,
    pub form: Form,
    pub name: String,
    pub label: Option<String>,
    /// A SAS datetime.
    pub created: f64,
    pub text_length: TextLength,
    /// How much of the table is held before its lengths are presumed known.
    pub held_bytes: usize,
}

enum Output {
    Sas7bdat(Box<sas7bdat::Writer>),
    Xport(Box<xport::Writer>),
}

enum Stage {
    Holding {
        blocks: Vec<RecordBatch>,
        bytes: usize,
    },
    Writing {
        output: Output,
        fitted: Vec<Column>,
    },
    /// `written` has the rows before those in `spool`.
    Waiting {
        written: Option<Box<sas7bdat::Reader>>,
        spool: Box<Spool>,
    },
}

pub struct Writer {
    target: Target,
    columns: Vec<Column>,
    surveys: Vec<Survey>,
    rows: usize,
    stage: Stage,
}

impl Target {
    /// A member named after its file.
    pub fn new(path: &Path, form: Form, created: f64) -> Result<Self> {
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let plain = |letter: char| {
            if letter.is_ascii_alphanumeric() {
                letter
            } else {
                '_'
            }
        };
        Ok(Self {
            file: AtomicFile::create(path)?,
            form,
            name: stem.chars().take(32).map(plain).collect(),
            label: None,
            created,
            text_length: TextLength::default(),
            held_bytes: HELD_BYTES,
        })
    }

    fn start(&self, columns: Vec<Column>) -> Result<Output> {
        let mut file = self.file.handle()?;
        file.set_len(0)
            .and_then(|()| file.rewind())
            .map_err(|cause| self.file.failed(cause))?;
        let (name, label, created) = (self.name.clone(), self.label.clone(), self.created);
        Ok(match &self.form {
            &Form::Sas7bdat(compression) => {
                let description = sas7bdat::Description {
                    name,
                    label,
                    columns,
                    compression,
                    created,
                };
                Output::Sas7bdat(Box::new(sas7bdat::Writer::new(
                    file,
                    self.file.path(),
                    description,
                )?))
            }
            Form::Xport { version, old } => {
                let description = xport::Description {
                    name,
                    label,
                    columns,
                    created,
                };
                let version = old
                    .as_ref()
                    .map(xport::Reader::version)
                    .or(*version)
                    .unwrap_or_else(|| description.least_version());
                Output::Xport(Box::new(xport::Writer::new(
                    file,
                    self.file.path(),
                    description,
                    version,
                    old.as_ref(),
                )?))
            }
        })
    }

    /// A copy of the data set written so far.
    fn set_aside(&self) -> Result<sas7bdat::Reader> {
        let (mut file, mut copy) = (self.file.handle()?, scratch_file(self.file.folder())?);
        file.rewind()
            .and_then(|()| std::io::copy(&mut file, &mut copy))
            .map_err(|cause| spool::failed(self.file.folder(), cause))?;
        let options = sas7bdat::Options {
            encoding: Some(Encoding::UTF_8),
            ..Default::default()
        };
        sas7bdat::Reader::of(InputFile::local(self.file.path(), copy)?, options)
    }
}

impl Output {
    /// `columns` are those of the table, and `fitted` those of the file.
    fn write(
        &mut self,
        file: &mut AtomicFile,
        columns: &[Column],
        fitted: &[Column],
        blocks: &[RecordBatch],
    ) -> Result<()> {
        let convert = |rows: &RecordBatch| {
            let array = |((array, column), fitted): ((&ArrayRef, &Column), &Column)| {
                let has_numbers = !column.kind.is_text()
                    && array.data_type() != &arrow_schema::DataType::BinaryView;
                if has_numbers && fitted.kind.is_text() {
                    digits(column, array)
                } else {
                    Ok(array.clone())
                }
            };
            let arrays = rows
                .columns()
                .iter()
                .zip(columns)
                .zip(fitted)
                .map(array)
                .collect::<Result<_>>()?;
            unnamed_block(arrays, rows.num_rows())
        };
        let has_digits = columns
            .iter()
            .zip(fitted)
            .any(|(column, fitted)| column.kind.is_text() != fitted.kind.is_text());
        let converted = has_digits
            .then(|| map_in_parallel(blocks, convert))
            .transpose()?;
        let blocks = converted.as_deref().unwrap_or(blocks);
        for blocks in blocks.chunks(4) {
            match self {
                Self::Sas7bdat(writer) => writer.write(blocks)?,
                Self::Xport(writer) => blocks.iter().try_for_each(|block| writer.write(block))?,
            }
            file.start_sync()?;
        }
        Ok(())
    }

    fn finish(self) -> Result<Vec<String>> {
        match self {
            Self::Sas7bdat(writer) => writer.finish(),
            Self::Xport(writer) => writer.finish(),
        }
    }
}

impl Writer {
    pub fn new(target: Target, columns: Vec<Column>) -> Result<Self> {
        let mut writer = Self {
            target,
            surveys: vec![Survey::default(); columns.len()],
            columns,
            rows: 0,
            stage: Stage::Holding {
                blocks: Vec::new(),
                bytes: 0,
            },
        };
        if !writer.columns.iter().any(needs_survey) {
            let fitted = writer.fitted(&mut Vec::new())?;
            writer.stage = Stage::Writing {
                output: writer.target.start(fitted.clone())?,
                fitted,
            };
        }
        Ok(writer)
    }

    fn fitted(&self, notes: &mut Vec<String>) -> Result<Vec<Column>> {
        let fit = |(survey, column): (&Survey, &Column)| {
            survey.fit(column, self.target.text_length, notes)
        };
        self.surveys.iter().zip(&self.columns).map(fit).collect()
    }

    fn survey(&mut self, blocks: &[RecordBatch]) -> Result<Vec<RecordBatch>> {
        let mut tasks = Vec::new();
        for block in blocks {
            tasks.push((block, TextLength::SAMPLE_ROWS.saturating_sub(self.rows)));
            self.rows += block.num_rows();
        }
        let columns = &self.columns;
        let found = map_in_parallel(&tasks, |&(block, sample_rows)| {
            let surveyed = columns
                .iter()
                .zip(block.columns())
                .map(|(column, array)| Survey::of(column, array, sample_rows));
            let (surveys, arrays): (Vec<Survey>, _) = surveyed.collect::<Result<_>>()?;
            Ok((surveys, unnamed_block(arrays, block.num_rows())?))
        })?;
        let merge = |(surveys, block): (Vec<Survey>, _)| {
            self.surveys
                .iter_mut()
                .zip(surveys)
                .for_each(|(all, survey)| all.merge(survey));
            block
        };
        Ok(found.into_iter().map(merge).collect())
    }

    /// Adds blocks in row order. It may use the current rayon pool.
    pub fn write(&mut self, blocks: &[RecordBatch]) -> Result<()> {
        if let Stage::Writing { output, fitted } = &mut self.stage
            && !self.columns.iter().any(needs_survey)
        {
            return output.write(&mut self.target.file, &self.columns, fitted, blocks);
        }
        let mut blocks = self.survey(blocks)?;
        let needed = self.fitted(&mut Vec::new())?;
        let waiting = Stage::Waiting {
            written: None,
            spool: Box::new(Spool::new(self.target.file.folder())),
        };
        match &mut self.stage {
            Stage::Holding {
                blocks: held,
                bytes,
            } => {
                *bytes += blocks
                    .iter()
                    .map(RecordBatch::get_array_memory_size)
                    .sum::<usize>();
                held.append(&mut blocks);
                let has_seen_enough = self.target.text_length != TextLength::Longest
                    && self.rows >= TextLength::SAMPLE_ROWS;
                if *bytes < self.target.held_bytes && !has_seen_enough {
                    return Ok(());
                }
                blocks = std::mem::take(held);
                self.stage = match self.target.form {
                    Form::Sas7bdat(_) => Stage::Writing {
                        output: self.target.start(needed.clone())?,
                        fitted: needed,
                    },
                    // Its rows could not be read back for certain, since blank ones at the end look like padding.
                    Form::Xport { .. } => waiting,
                };
            }
            Stage::Writing { fitted, .. } if *fitted != needed => {
                if let (Stage::Writing { output, .. }, Stage::Waiting { written, .. }) =
                    (std::mem::replace(&mut self.stage, waiting), &mut self.stage)
                {
                    output.finish()?;
                    *written = Some(Box::new(self.target.set_aside()?));
                }
            }
            _ => {}
        }
        match &mut self.stage {
            Stage::Writing { output, fitted } => {
                output.write(&mut self.target.file, &self.columns, fitted, &blocks)
            }
            Stage::Waiting { spool, .. } => blocks.iter().try_for_each(|block| spool.push(block)),
            Stage::Holding { .. } => Ok(()),
        }
    }

    /// Gives the file its name, and returns notes for the log.
    pub fn commit(mut self) -> Result<Vec<String>> {
        let mut notes = Vec::new();
        let fitted = self.fitted(&mut notes)?;
        let output = match self.stage {
            Stage::Writing { output, .. } => output,
            Stage::Holding { blocks, .. } => {
                let mut output = self.target.start(fitted.clone())?;
                output.write(&mut self.target.file, &self.columns, &fitted, &blocks)?;
                output
            }
            Stage::Waiting { written, spool } => {
                let mut output = self.target.start(fitted.clone())?;
                let all: Vec<usize> = (0..fitted.len()).collect();
                let earlier = written.iter().flat_map(|reader| {
                    (0..reader.slice_count()).map(|slice| reader.read(slice, &all))
                });
                for block in earlier.chain(spool.into_blocks()?) {
                    output.write(&mut self.target.file, &self.columns, &fitted, &[block?])?;
                }
                output
            }
        };
        notes.extend(output.finish()?);
        self.target.file.commit().map(|()| notes)
    }
}
