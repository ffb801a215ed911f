//! An action's declaration, and one call of it.

use std::any::Any;
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use caslet_engine::Engine;
use caslet_store::sas_datetime;
use caslet_values::{Error, Host, Message, Result};

use crate::tables::transfer;
use crate::{ActionValue, Arguments, CasSession, Dictionary, Parameter, ResultTable, sets};

pub struct Action {
    pub set: &'static str,
    pub name: &'static str,
    pub help: &'static str,
    pub parameters: &'static [Parameter],
    pub run: fn(&mut Call<'_>, &Arguments) -> Result<()>,
}

/// An action that a program defined, as far as clients need to know it.
pub struct Outline {
    pub set: String,
    pub name: String,
    /// Each with whether it is required.
    pub parameters: Vec<(String, bool)>,
}

/// Whoever calls actions.
pub trait Client: Any {
    /// Takes the log, and decides which files may be used.
    fn host(&self) -> &dyn Host;

    /// Actions that need the client itself, such as those that run programs.
    fn actions(&self) -> Vec<&'static Action> {
        Vec::new()
    }

    /// The actions that programs defined in a session. The client runs those itself.
    fn defined_actions(&self, _session: &Arc<CasSession>) -> Vec<Outline> {
        Vec::new()
    }
}

#[derive(Debug, Default)]
pub struct Response {
    pub results: Dictionary,
    pub warned: bool,
}

pub struct Call<'a> {
    pub session: &'a Arc<CasSession>,
    client: &'a dyn Client,
    pub response: Response,
}

impl<'a> Call<'a> {
    /// The client, for an action that it added itself.
    pub fn client<C: Client>(&self) -> Result<&'a C> {
        (self.client as &dyn Any)
            .downcast_ref()
            .ok_or_else(|| Error::internal("an action was called by another kind of client"))
    }

    pub fn host(&self) -> &'a dyn Host {
        self.client.host()
    }

    pub fn engine(&self) -> &'a Engine {
        self.session.engine()
    }

    pub fn note(&self, text: impl Into<String>) {
        self.host().log(Message::note(text));
    }

    pub fn warn(&mut self, text: impl Into<String>) {
        self.response.warned = true;
        self.host().log(Message::warning(text));
    }

    pub fn set(&mut self, key: &str, value: impl Into<ActionValue>) {
        self.response.results.insert(key, value);
    }

    /// Returns a table under its own name.
    pub fn add_table(&mut self, table: ResultTable) {
        self.set(&table.name.clone(), table);
    }

    pub(crate) fn defined_actions(&self) -> Vec<Outline> {
        self.client.defined_actions(self.session)
    }

    pub(crate) fn actions(&self) -> Vec<&'static Action> {
        all_actions(self.client.actions())
    }
}

/// The built-in actions and then the given ones.
pub fn all_actions(added: Vec<&'static Action>) -> Vec<&'static Action> {
    sets::ALL.iter().copied().flatten().chain(added).collect()
}

/// The action called `set.name` or just `name`, in any case.
pub fn find_action(actions: &[&'static Action], name: &str) -> Result<&'static Action> {
    let (set, bare) = name
        .split_once('.')
        .map_or((None, name), |(set, bare)| (Some(set), bare));
    let found = actions.iter().find(|action| {
        action.name.eq_ignore_ascii_case(bare)
            && set.is_none_or(|set| action.set.eq_ignore_ascii_case(set))
    });
    found.copied().ok_or_else(|| {
        let known = actions.iter().map(|action| {
            if set.is_some() {
                format!("{}.{}", action.set, action.name)
            } else {
                action.name.to_owned()
            }
        });
        Error::unsupported(format!("the action '{name}'")).suggesting(name, known)
    })
}

/// Notes on each result table which action made it, and when.
fn sign_tables(results: &mut Dictionary, action: &Action) {
    let now = sas_datetime(SystemTime::now());
    for value in results.values_mut() {
        if let ActionValue::Table(table) = value
            && table.attributes.get("Action").is_none()
        {
            let attributes = &mut Arc::make_mut(table).attributes;
            attributes.insert("Action", action.name);
            attributes.insert("Actionset", action.set);
            attributes.insert("CreateTime", now);
        }
    }
}

impl CasSession {
    /// Runs an action. Its notes and warnings go to the client's log as they arise.
    pub fn call(
        self: &Arc<Self>,
        client: &dyn Client,
        name: &str,
        given: &Dictionary,
    ) -> Result<Response> {
        self.check_open()?;
        let mut call = Call {
            session: self,
            client,
            response: Response::default(),
        };
        let action = find_action(&call.actions(), name)?;
        let full_name = format!("{}.{}", action.set, action.name);
        let (arguments, skipped) = Arguments::check(action.parameters, given)?;
        for parameter in skipped {
            call.note(format!(
                "Parameter '{parameter}' of {full_name} has no effect in caslet, and is skipped."
            ));
        }
        let started = self.options().metrics.then(Instant::now);
        if started.is_some() {
            call.note(format!("Executing action '{full_name}'."));
        }
        let ran = (action.run)(&mut call, &arguments);
        for message in self.mailbox.take() {
            transfer::log(&mut call, message);
        }
        self.engine()
            .take_notes()
            .into_iter()
            .for_each(|note| call.note(note));
        ran?;
        sign_tables(&mut call.response.results, action);
        if let Some(started) = started {
            call.note(format!("Action '{full_name}' used (Total process time):\n      real time           {:.2} seconds", started.elapsed().as_secs_f64()));
        }
        Ok(call.response)
    }
}
