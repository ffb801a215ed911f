//! From a file's name in a program to its bytes. Each access passes the policy check here.

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use caslet_values::functions::like::Pattern;
use caslet_values::host::{FileName, Fileref};
use caslet_values::{Access, Error, Result};
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;

use super::{archive, pipe};
use crate::Session;

const BUFFER_BYTES: usize = 1 << 16;

/// One stream of bytes.
enum Place {
    File(PathBuf),
    Gzip(PathBuf),
    Archived(PathBuf, String),
    Pipe(String),
    Url(String, Option<(String, String)>),
    Socket(String),
    Stdout,
    Stderr,
    Dummy,
}

impl Session {
    pub(crate) fn open_to_read(&self, name: &FileName) -> Result<Box<dyn BufRead + Send>> {
        let places = match <[Place; 1]>::try_from(self.places(name, true)?) {
            Ok([place]) => return self.read_place(&place),
            Err(several) => several,
        };
        let mut lines = Vec::new();
        for place in &places {
            self.read_place(place)?
                .read_to_end(&mut lines)
                .map_err(|cause| Error::io("read", Path::new("a concatenated file"), cause))?;
            lines.extend(
                lines
                    .last()
                    .is_some_and(|&last| last != b'\n')
                    .then_some(b'\n'),
            );
        }
        Ok(Box::new(io::Cursor::new(lines)))
    }

    pub(crate) fn open_to_write(
        &self,
        name: &FileName,
        append: bool,
    ) -> Result<Box<dyn Write + Send>> {
        let append = append || self.fileref_of(name)?.0.option("MOD").is_some();
        let create = |path: &Path| {
            self.allow_file(Access::Write(path))?;
            let file = OpenOptions::new()
                .create(true)
                .write(true)
                .append(append)
                .truncate(!append)
                .open(path);
            Ok(BufWriter::with_capacity(
                BUFFER_BYTES,
                file.map_err(|cause| Error::io("write", path, cause))?,
            ))
        };
        Ok(
            match self
                .places(name, false)?
                .into_iter()
                .next()
                .unwrap_or(Place::Dummy)
            {
                Place::File(path) => Box::new(create(&path)?),
                Place::Gzip(path) => Box::new(GzEncoder::new(
                    create(&path)?,
                    flate2::Compression::default(),
                )),
                Place::Archived(path, member) => {
                    self.allow_file(Access::Write(&path))?;
                    Box::new(archive::MemberWriter::new(path, member, append)?)
                }
                Place::Pipe(command) => {
                    Box::new(BufWriter::new(pipe::Pipe::to(self.shell(&command)?)?))
                }
                Place::Url(..) => {
                    return Err(Error::user("A URL can only be read. PROC HTTP sends data."));
                }
                Place::Socket(address) => Box::new(self.connect_socket(&address)?),
                stream @ (Place::Stdout | Place::Stderr) => {
                    // The log and the listing may share the stream, and come first.
                    self.flush_output()?;
                    self.log.borrow_mut().flush();
                    match stream {
                        Place::Stdout => Box::new(io::stdout()),
                        _ => Box::new(io::stderr()),
                    }
                }
                Place::Dummy => Box::new(io::sink()),
            },
        )
    }

    /// The ordinary files behind a name, or `None` when it stands for anything else.
    pub(crate) fn disk_files(&self, name: &FileName) -> Result<Option<Vec<PathBuf>>> {
        let path = |place| {
            if let Place::File(path) = place {
                Some(path)
            } else {
                None
            }
        };
        Ok(self.places(name, true)?.into_iter().map(path).collect())
    }

    pub(crate) fn has_file(&self, name: &str) -> Result<bool> {
        let Some(fileref) = self.filerefs.get(name) else {
            return Ok(false);
        };
        if matches!(fileref.device.as_str(), "PIPE" | "DUMMY" | "SOCKET" | "URL") {
            return Ok(true);
        }
        for path in &fileref.paths {
            self.allow_file(Access::Read(path))?;
        }
        let holds = |path: &PathBuf| match fileref.option("MEMBER") {
            Some(member) => archive::members(path)
                .is_ok_and(|members| members.iter().any(|found| found == member)),
            None => path.exists(),
        };
        Ok(fileref.paths.iter().any(holds))
    }

    pub(crate) fn members_of(&self, name: &str) -> Result<Vec<String>> {
        let (fileref, mut members) = (self.filerefs.require(name)?, Vec::new());
        if fileref.device != "ZIP" && fileref.disk_path().is_none() {
            return Err(Error::user(format!(
                "The fileref {} is not a folder.",
                name.to_uppercase()
            )));
        }
        for path in &fileref.paths {
            self.allow_file(Access::Read(path))?;
            members.extend(if fileref.device == "ZIP" {
                archive::members(path)?
            } else {
                names_in(path)?
            });
        }
        members.sort();
        members.dedup();
        Ok(members)
    }

    /// The session's own temporary files are always within reach.
    pub(crate) fn allow_file(&self, access: Access<'_>) -> Result<()> {
        match access {
            Access::Read(path) | Access::Write(path) if self.filerefs.is_temporary(path) => Ok(()),
            Access::Read(path) | Access::Write(path) => {
                self.allow(access)?;
                let work = self.librefs.borrow().work.clone();
                work.make_file(&self.engine, path, matches!(access, Access::Write(_)))
            }
            _ => self.allow(access),
        }
    }

    /// Whether the name stands for one of the process's own streams, as it does until FILENAME assigns it.
    fn is_stream(&self, name: &str) -> bool {
        self.has_streams
            && crate::procs::has_name("STDOUT|STDERR", name)
            && self.filerefs.get(name).is_none()
    }

    fn fileref_of<'n>(&self, name: &'n FileName) -> Result<(Fileref, Option<&'n str>)> {
        let described = |device, target: &String| {
            self.describe_file(device, std::slice::from_ref(target), Vec::new())
        };
        Ok(match name {
            FileName::Fileref { name, member: None } if self.is_stream(name) => {
                let stream = Fileref {
                    device: name.to_uppercase(),
                    paths: vec![name.into()],
                    options: Vec::new(),
                };
                (stream, None)
            }
            FileName::Path(path) => (described("DISK", path)?, None),
            FileName::Device { device, argument } => (described(device, argument)?, None),
            FileName::Fileref { name, member } => {
                // As in SAS, an environment variable serves as a fileref.
                let variable = || {
                    self.environment_variable(name)
                        .ok()
                        .flatten()
                        .filter(|_| self.filerefs.get(name).is_none())
                };
                (
                    variable().map_or_else(
                        || self.filerefs.require(name),
                        |path| described("DISK", &path),
                    )?,
                    member.as_deref(),
                )
            }
        })
    }

    fn places(&self, name: &FileName, is_read: bool) -> Result<Vec<Place>> {
        let (fileref, member) = self.fileref_of(name)?;
        let Some(first) = fileref.paths.first().cloned() else {
            return Ok(vec![Place::Dummy]);
        };
        Ok(vec![
            match (fileref.device.as_str(), member.or(fileref.option("MEMBER"))) {
                ("PIPE", _) => Place::Pipe(first.display().to_string()),
                ("SOCKET", _) => Place::Socket(first.display().to_string()),
                ("STDOUT", _) => Place::Stdout,
                ("STDERR", _) => Place::Stderr,
                ("URL", _) => {
                    let login = fileref.option("USER").map(|user| {
                        (
                            user.to_owned(),
                            fileref.option("PASS").unwrap_or_default().to_owned(),
                        )
                    });
                    Place::Url(first.display().to_string(), login)
                }
                ("ZIP", _) if fileref.option("GZIP").is_some() => Place::Gzip(first),
                ("ZIP", Some(member)) => Place::Archived(first, member.to_owned()),
                ("ZIP", None) => {
                    return Err(Error::user(format!(
                        "Name a member of the ZIP archive {}.",
                        first.display()
                    )));
                }
                (_, Some(member)) => Place::File(
                    self.find_member(&fileref.paths, member, is_read)?
                        .unwrap_or_else(|| first.join(member)),
                ),
                (_, None) if is_read => {
                    let matches = fileref
                        .paths
                        .iter()
                        .map(|path| self.matching(path))
                        .collect::<Result<Vec<_>>>()?;
                    return Ok(matches.into_iter().flatten().map(Place::File).collect());
                }
                (_, None) => Place::File(first),
            },
        ])
    }

    /// A member may be named without its extension, and in any case if its file's name is in lower case.
    fn find_member(
        &self,
        folders: &[PathBuf],
        member: &str,
        is_read: bool,
    ) -> Result<Option<PathBuf>> {
        for folder in folders.iter().filter(|_| is_read) {
            let spellings = [member.to_owned(), member.to_lowercase()]
                .into_iter()
                .flat_map(|name| {
                    ["", ".sas", ".dat"].map(|ending| folder.join(name.clone() + ending))
                });
            for path in spellings {
                self.allow_file(Access::Read(&path))?;
                if path.is_file() {
                    return Ok(Some(path));
                }
            }
        }
        Ok(None)
    }

    /// The files that `*` and `?` in the last part of a path stand for, in sorted order; else the path itself.
    fn matching(&self, path: &Path) -> Result<Vec<PathBuf>> {
        let wildcard = path.file_name().unwrap_or_default().to_string_lossy();
        let Some(folder) = path.parent().filter(|_| wildcard.contains(['*', '?'])) else {
            return Ok(vec![path.to_owned()]);
        };
        self.allow_file(Access::Read(folder))?;
        let like = wildcard
            .replace('%', "/%")
            .replace('_', "/_")
            .replace('*', "%")
            .replace('?', "_");
        let pattern = Pattern::new(like.as_bytes(), Some(b'/'))?;
        let is_wanted = |name: &String| {
            pattern.matches(name.as_bytes()) && name.starts_with('.') == wildcard.starts_with('.')
        };
        let mut found: Vec<_> = names_in(folder)?
            .into_iter()
            .filter(is_wanted)
            .map(|name| folder.join(name))
            .filter(|path| path.is_file())
            .collect();
        found.sort();
        Ok(if found.is_empty() {
            vec![path.to_owned()]
        } else {
            found
        })
    }

    fn read_place(&self, place: &Place) -> Result<Box<dyn BufRead + Send>> {
        let open = |path: &Path| {
            self.allow_file(Access::Read(path))?;
            match File::open(path) {
                Ok(_) if path.is_dir() => Err(Error::io("read", path, "it is a folder")),
                Err(cause) if cause.kind() == io::ErrorKind::NotFound => Err(Error::user(format!(
                    "Physical file does not exist, {}.",
                    path.display()
                ))),
                opened => opened.map_err(|cause| Error::io("read", path, cause)),
            }
        };
        let bytes: Box<dyn Read + Send> = match place {
            Place::File(path) => Box::new(open(path)?),
            Place::Gzip(path) => Box::new(MultiGzDecoder::new(open(path)?)),
            Place::Archived(path, member) => Box::new(archive::extract(open(path)?, path, member)?),
            Place::Pipe(command) => Box::new(pipe::Pipe::from(
                self.shell(command)?,
                self.engine.cancel.clone(),
            )?),
            Place::Url(url, login) => Box::new(self.download(url, login.clone())?),
            Place::Socket(address) => Box::new(self.connect_socket(address)?),
            Place::Stdout | Place::Stderr => {
                return Err(Error::user("STDOUT and STDERR can only be written."));
            }
            Place::Dummy => Box::new(io::empty()),
        };
        Ok(Box::new(BufReader::with_capacity(BUFFER_BYTES, bytes)))
    }
}

pub(crate) fn names_in(folder: &Path) -> Result<Vec<String>> {
    let names = fs::read_dir(folder).and_then(|entries| {
        entries
            .map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()))
            .collect()
    });
    names.map_err(|cause| Error::io("list", folder, cause))
}
