//! The agent's answer to each call.

use std::collections::BTreeMap;
use std::io::Read;
use std::sync::{Arc, Mutex};

use arrow::array::RecordBatch;
use caslet_store::{DataSource, Request, SourceOptions, TableReader, TableWriter};
use caslet_values::{Access, Cancel, Error, Host, Message, Result, Settings, locked};
use serde_json::json;
use tempfile::NamedTempFile;

use super::guard::name_login;
use super::{AgentOptions, Service};
use crate::Compression;
use crate::line::Line;
use crate::protocol::{Call, Frame, Opened, Reply, Target, out_of_turn};

const MOST_READERS: usize = 1024;

pub(super) struct Desk {
    pub options: AgentOptions,
    sources: BTreeMap<String, Arc<dyn DataSource>>,
    tables: Mutex<BTreeMap<u64, Held>>,
}

#[derive(Clone)]
struct Held {
    table: Arc<dyn TableReader>,
    name: String,
    errand: Arc<Errand>,
}

/// One request to one service, as its source sees it.
struct Errand {
    service: Service,
    source: Arc<dyn DataSource>,
    target: Target,
    options: SourceOptions,
    trace: Option<Mutex<NamedTempFile>>,
    log: Mutex<Vec<Message>>,
    cancel: Cancel,
    real_place: fn(&std::path::Path) -> Option<std::path::PathBuf>,
}

impl Host for Errand {
    fn settings(&self) -> Arc<Settings> {
        Arc::default()
    }

    fn cancel(&self) -> &Cancel {
        &self.cancel
    }

    fn log(&self, message: Message) {
        locked(&self.log).push(message);
    }

    fn allow(&self, access: Access<'_>) -> Result<()> {
        let trace = self
            .trace
            .as_ref()
            .map(|file| locked(file).path().to_owned());
        self.service
            .allow(access, trace.as_deref(), self.real_place)
    }
}

impl Errand {
    fn request(&self) -> Request<'_> {
        Request {
            options: &self.options,
            readers: self.target.readers.clamp(1, MOST_READERS),
            host: self,
        }
    }

    /// Sends what has been logged and traced since the last time, and then the outcome.
    fn answer(&self, line: &Line, outcome: Result<Reply>) -> Result<()> {
        let mut traced = String::new();
        if let Some(file) = &self.trace {
            locked(file)
                .read_to_string(&mut traced)
                .map_err(Error::internal)?;
        }
        let log = std::mem::take(&mut *locked(&self.log));
        let frames = log
            .into_iter()
            .map(Frame::Log)
            .chain((!traced.is_empty()).then_some(Frame::Trace(traced)));
        frames
            .chain([Frame::Done(outcome)])
            .try_for_each(|frame| line.send(&frame, &line.hung_up))
    }
}

/// Sends a query's rows as they come.
struct Forward(std::sync::mpsc::SyncSender<(Frame, Option<RecordBatch>)>);

impl TableWriter for Forward {
    fn write(&mut self, blocks: Vec<RecordBatch>) -> Result<()> {
        blocks.into_iter().try_for_each(|rows| {
            self.0
                .send((Frame::Rows, Some(rows)))
                .map_err(|_| Error::cancelled())
        })
    }

    fn commit(self: Box<Self>) -> Result<Vec<String>> {
        Ok(Vec::new())
    }
}

impl Desk {
    pub fn new(options: AgentOptions) -> Result<Self> {
        let open = |(name, service): (&String, &Service)| {
            let mut definition = service.definition.clone();
            if service.folder.is_none() && !service.is_writable {
                definition.options.set("access", "readonly");
            }
            let source = (options.open_source)(&definition, &options.engine);
            Ok((
                name.clone(),
                source.map_err(|cause| {
                    Error::user(format!("The data service {name} is not valid. {cause}"))
                })?,
            ))
        };
        Ok(Self {
            sources: options.services.iter().map(open).collect::<Result<_>>()?,
            tables: Mutex::default(),
            options,
        })
    }

    pub fn serve(&self, mut line: Line, call: Call) {
        if let Err(error) = self.try_serve(&mut line, call) {
            // The caller may have gone.
            let _ = line.send(&Frame::Done(Err(error)), &line.hung_up);
        }
    }

    fn audit(
        &self,
        target: &Target,
        action: &str,
        object: &str,
        more: serde_json::Value,
    ) -> Result<()> {
        let login = target.options.text("username").ok().flatten();
        let mut entry = json!({"user": target.user, "login": login, "service": target.service, "action": action, "object": object});
        entry
            .as_object_mut()
            .into_iter()
            .zip(more.as_object())
            .for_each(|(entry, more)| entry.extend(more.clone()));
        (self.options.audit)(entry)
    }

    /// Checks a request and enters it in the audit log, refused or not.
    fn admit(
        &self,
        line: &Line,
        mut target: Target,
        action: &str,
        object: &str,
    ) -> Result<Arc<Errand>> {
        name_login(&mut target.options);
        let name = target.service.to_lowercase();
        let checked = || {
            let found = self
                .options
                .services
                .get(&name)
                .zip(self.sources.get(&name));
            let (service, source) = found.ok_or_else(|| {
                Error::user(format!(
                    "The agent {} has no data service {}.",
                    self.options.name, target.service
                ))
            })?;
            match action {
                "list" | "open" => {}
                "connect" => service.check_sql(&name)?,
                _ => service.check_writable(&name)?,
            }
            Ok::<_, Error>((
                service.clone(),
                source.clone(),
                service.options(&name, &target.options)?,
            ))
        };
        let checked = checked();
        let schema = target.options.text("schema").ok().flatten();
        self.audit(
            &target,
            action,
            object,
            json!({"schema": schema, "refused": checked.as_ref().err().map(Error::message)}),
        )?;
        let (service, source, mut options) = checked?;
        let trace = (target.traces && service.folder.is_none())
            .then(NamedTempFile::new)
            .transpose()
            .map_err(Error::internal)?;
        trace
            .iter()
            .for_each(|file| options.set("traceFile", file.path().to_string_lossy()));
        let (trace, cancel, real_place) = (
            trace.map(Mutex::new),
            line.hung_up.clone(),
            self.options.real_place,
        );
        Ok(Arc::new(Errand {
            service,
            source,
            target,
            options,
            trace,
            log: Mutex::default(),
            cancel,
            real_place,
        }))
    }

    fn held(&self, table: u64) -> Result<Held> {
        locked(&self.tables)
            .get(&table)
            .cloned()
            .ok_or_else(|| Error::resource("The agent no longer has the table open."))
    }

    fn try_serve(&self, line: &mut Line, call: Call) -> Result<()> {
        let simply =
            |target,
             action,
             object: &str,
             work: &dyn Fn(&dyn DataSource, Request<'_>) -> Result<Reply>| {
                let errand = self.admit(line, target, action, object)?;
                errand.answer(line, work(errand.source.as_ref(), errand.request()))
            };
        match call {
            Call::List(target, folder) => simply(target, "list", &folder, &|source, request| {
                Ok(Reply::Entries(
                    source
                        .list(&folder, request)?
                        .into_iter()
                        .map(Into::into)
                        .collect(),
                ))
            }),
            Call::Delete(target, name) => simply(target, "delete", &name, &|source, request| {
                Ok(Reply::Count(Some(source.delete(&name, request)?.into())))
            }),
            Call::Rename(target, name, new_name) => {
                simply(target, "rename", &name, &|source, request| {
                    source
                        .rename(&name, &new_name, request)
                        .map(|()| Reply::Nothing)
                })
            }
            Call::FillHistogram(target, order) => {
                simply(target, "histogram", &order.table, &|source, request| {
                    source.fill_histogram(&order, request).map(Reply::Histogram)
                })
            }
            Call::Open(target, name) => {
                let errand = self.admit(line, target, "open", &name)?;
                let table = errand.source.open(&name, errand.request());
                self.hold(line, table, name, errand)
            }
            Call::Narrow(table, predicate) => {
                let Held {
                    table,
                    name,
                    errand,
                } = self.held(table)?;
                self.hold(line, table.narrowed(&predicate), name, errand)
            }
            Call::Read {
                table,
                slice,
                columns,
            } => self.read(line, &self.held(table)?, slice, &columns),
            Call::Report(table) => {
                let Held { table, errand, .. } = self.held(table)?;
                table
                    .take_messages()
                    .into_iter()
                    .for_each(|message| errand.log(message));
                errand.answer(line, Ok(Reply::Nothing))
            }
            Call::Create(target, name, info, if_exists) => {
                let errand = self.admit(line, target, "write", &name)?;
                let writer = errand
                    .source
                    .create(&name, info.into(), if_exists, errand.request());
                let outcome = writer.and_then(|writer| self.write(line, &errand, writer));
                errand.answer(line, outcome)
            }
            Call::Connect(target) => {
                let errand = self.admit(line, target, "connect", "")?;
                self.pass_through(line, &errand)
            }
            _ => Err(out_of_turn()),
        }
    }

    /// Keeps a table, and with it any snapshot, until the caller hangs up.
    fn hold(
        &self,
        line: &mut Line,
        table: Result<Option<Arc<dyn TableReader>>>,
        name: String,
        errand: Arc<Errand>,
    ) -> Result<()> {
        let Ok(Some(table)) = table else {
            return errand.answer(line, table.map(|_| Reply::Table(None)));
        };
        // Workers reach only the tables whose numbers the controller gives them.
        let number = getrandom::u64().map_err(Error::internal)?;
        let slices = (0..table.slice_count())
            .map(|slice| (table.slice_rows(slice), table.describe_slice(slice)))
            .collect();
        let opened = Opened {
            table: number,
            info: table.info().into(),
            slices,
            asked_readers: table.asked_readers(),
        };
        locked(&self.tables).insert(
            number,
            Held {
                table,
                name,
                errand: errand.clone(),
            },
        );
        if errand.answer(line, Ok(Reply::Table(Some(opened)))).is_ok() {
            let _hung_up = line.receive(&line.hung_up.clone());
        }
        let _table = locked(&self.tables).remove(&number);
        Ok(())
    }

    fn read(
        &self,
        line: &Line,
        Held {
            table,
            name,
            errand,
        }: &Held,
        slice: usize,
        columns: &[usize],
    ) -> Result<()> {
        let names: Option<Vec<_>> = columns
            .iter()
            .map(|&place| Some(&table.info().columns.get(place)?.name))
            .collect();
        let names = names
            .filter(|_| slice < table.slice_count())
            .ok_or_else(out_of_turn)?;
        let mut rows = 0;
        let outcome = table.stream(slice, columns, &mut |block| {
            rows += block.num_rows();
            line.send_rows(block, &line.hung_up)
        });
        let read = json!({"slice": table.describe_slice(slice), "columns": names, "rows": rows, "complete": outcome.is_ok()});
        self.audit(&errand.target, "read", name, read)?;
        line.send(
            &Frame::Done(outcome.map(|()| Reply::Nothing)),
            &line.hung_up,
        )
    }

    fn write(
        &self,
        line: &mut Line,
        errand: &Errand,
        mut writer: Box<dyn TableWriter>,
    ) -> Result<Reply> {
        errand.answer(
            line,
            Ok(Reply::Count(
                (self.options.compression != Compression::None).then_some(1),
            )),
        )?;
        loop {
            match line.receive(&errand.cancel)? {
                (_, Some(rows)) => self.options.engine.install(|| writer.write(vec![rows]))?,
                (Frame::Commit, _) => {
                    return self
                        .options
                        .engine
                        .install(|| writer.commit())
                        .map(Reply::Notes);
                }
                _ => return Err(out_of_turn()),
            }
        }
    }

    fn pass_through(&self, line: &mut Line, errand: &Errand) -> Result<()> {
        // The login of the request, where it gives one, is that of the connection.
        let mut definition = errand.service.definition.clone();
        name_login(&mut definition.options);
        definition.options = definition.options.overridden_by(&errand.options);
        let source = (self.options.open_source)(&definition, &self.options.engine)?;
        let mut connection = source
            .sql()
            .ok_or_else(|| Error::user("The data service is no database."))?
            .connect(errand)?;
        errand.answer(line, Ok(Reply::Nothing))?;
        while let Ok((Frame::Call(call), _)) = line.receive(&errand.cancel) {
            let outcome = match *call {
                Call::Execute(statement) => {
                    self.audit(&errand.target, "execute", &statement, json!({}))?;
                    connection.execute(&statement, errand).map(Reply::Count)
                }
                Call::Query(query) => {
                    self.audit(&errand.target, "query", &query, json!({}))?;
                    let (frames, queue) =
                        std::sync::mpsc::sync_channel::<(Frame, Option<RecordBatch>)>(1);
                    let line = &*line;
                    let send = move |(frame, rows): (Frame, Option<RecordBatch>)| match rows {
                        Some(rows) => line.send_rows(rows, &line.hung_up),
                        None => line.send(&frame, &line.hung_up),
                    };
                    std::thread::scope(|scope| {
                        scope.spawn(move || queue.into_iter().try_for_each(send));
                        let mut create = move |info: caslet_store::TableInfo| {
                            frames
                                .send((Frame::Columns((&info).into()), None))
                                .map_err(|_| Error::cancelled())?;
                            Ok(Box::new(Forward(frames.clone())) as _)
                        };
                        connection
                            .query(&query, errand, &mut create)
                            .map(|_| Reply::Nothing)
                    })
                }
                _ => Err(out_of_turn()),
            };
            errand.answer(line, outcome)?;
        }
        Ok(())
    }
}
