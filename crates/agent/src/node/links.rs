//! The agents that have joined, and their idle lines at this node.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use caslet_values::{Cancel, Error, Result, locked};
use tokio::sync::Notify;

use crate::door::{Pass, Reception};
use crate::line::{Line, PATIENCE, Parked, runtime, wait};
use crate::protocol::{Frame, Reply, Shard, VERSION, secret};

const WATCH_INTERVAL: Duration = Duration::from_millis(200);
const MOST_SHARDS: usize = 4096;

/// On the controller, oldest first.
static JOINED: Mutex<Vec<Member>> = Mutex::new(Vec::new());
/// By link.
static IDLE: Mutex<BTreeMap<String, VecDeque<Parked>>> = Mutex::new(BTreeMap::new());
static PARKED: Notify = Notify::const_new();

struct Member {
    name: String,
    shard: Shard,
    link: String,
}

/// One stay of an agent.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub(crate) struct Link {
    id: String,
    /// As in "the agent NAME".
    pub peer: String,
}

pub(crate) fn exists(link: &str) -> bool {
    locked(&JOINED).iter().any(|member| member.link == link)
}

pub(crate) fn join(
    line: Parked,
    reception: Arc<dyn Reception>,
    version: &str,
    token: String,
    name: String,
    shard: Shard,
) -> Result<()> {
    if version != VERSION {
        return Err(Error::user(format!(
            "The agent is caslet {version}, but the server is {VERSION}."
        )));
    }
    if !(1..=shard.count).contains(&shard.number) || shard.count > MOST_SHARDS {
        return Err(Error::user(format!(
            "A shard is one of at most {MOST_SHARDS}, counted from 1."
        )));
    }
    let (mut line, link) = (Line::new(line, format!("the agent {name}"))?, secret()?);
    locked(&JOINED).push(Member {
        name: name.to_lowercase(),
        shard,
        link: link.clone(),
    });
    tracing::info!(
        agent = name,
        shard = shard.number,
        shards = shard.count,
        "agent joined"
    );
    runtime()?.spawn(async move {
        let mut told = None;
        let cause = loop {
            let doors = Pass::to_each(&reception.doors(), &link);
            if !reception.admits(&name, &token) {
                let error = Error::user("The agent's token was withdrawn.");
                let _ = line.say(&Frame::Done(Err::<Reply, _>(error.clone()))).await;
                break error;
            }
            if told.as_ref() != Some(&doors) {
                // A failure shows when the line is next heard.
                let _ = line
                    .say(&Frame::Welcome {
                        link: link.clone(),
                        doors: doors.clone(),
                    })
                    .await;
                told = Some(doors);
            }
            if let Ok(Err(error)) = tokio::time::timeout(WATCH_INTERVAL, line.hear()).await {
                break error;
            }
        };
        locked(&JOINED).retain(|member| member.link != link);
        locked(&IDLE).remove(&link);
        tracing::warn!(agent = name, shard = shard.number, %cause, "agent left");
    });
    Ok(())
}

pub(crate) fn park(link: String, line: Parked) {
    let mut idle = locked(&IDLE);
    idle.retain(|_, lines| {
        lines.retain(|line| !line.outgoing.is_closed());
        !lines.is_empty()
    });
    idle.entry(link).or_default().push_back(line);
    PARKED.notify_waiters();
}

pub(crate) fn has_any(name: &str) -> bool {
    locked(&JOINED)
        .iter()
        .any(|member| member.name.eq_ignore_ascii_case(name))
}

/// One link for each shard, in order. Of several agents for a shard, the last to join serves.
pub(crate) fn of_agent(name: &str) -> Result<Vec<Link>> {
    let joined = locked(&JOINED);
    let own = || {
        joined
            .iter()
            .rev()
            .filter(|member| member.name.eq_ignore_ascii_case(name))
    };
    let count = own()
        .next()
        .ok_or_else(|| Error::resource(format!("The agent {name} is not connected.")))?
        .shard
        .count;
    if own().any(|member| member.shard.count != count) {
        return Err(Error::user(format!(
            "The agents named {name} disagree on the number of shards."
        )));
    }
    let link = |number| {
        let peer = if count == 1 {
            format!("the agent {name}")
        } else {
            format!("the agent {name} (shard {number} of {count})")
        };
        let member = own().find(|member| member.shard.number == number);
        let member = member.ok_or_else(|| {
            Error::resource(format!(
                "Shard {number} of {count} of the agent {name} is not connected."
            ))
        })?;
        Ok(Link {
            id: member.link.clone(),
            peer,
        })
    };
    (1..=count).map(link).collect()
}

impl Link {
    /// Waits for an idle line, and takes it unless it only `looks`.
    fn find(&self, cancel: &Cancel, looks: bool) -> Result<Option<Parked>> {
        let found = async {
            loop {
                let parked = PARKED.notified();
                if let Some(lines) = locked(&IDLE).get_mut(&self.id) {
                    lines.retain(|line| !line.outgoing.is_closed());
                    if !lines.is_empty() {
                        return if looks { None } else { lines.pop_front() };
                    }
                }
                parked.await;
            }
        };
        let absent = |_| {
            Error::resource(format!(
                "There is no connection from {} to this node.",
                self.peer
            ))
        };
        wait(cancel, async {
            tokio::time::timeout(PATIENCE / 3, found)
                .await
                .map_err(absent)
        })
    }

    pub fn check(&self, cancel: &Cancel) -> Result<()> {
        self.find(cancel, true).map(drop)
    }

    pub fn line(&self, cancel: &Cancel) -> Result<Line> {
        let line = self
            .find(cancel, false)?
            .ok_or_else(|| Error::internal("no line was taken"))?;
        Line::new(line, self.peer.clone())
    }
}
