//! Who a request comes from.

mod users;

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};

use argon2::Argon2;
use argon2::password_hash::phc::PasswordHash;
use argon2::password_hash::{PasswordHasher, PasswordVerifier};
use axum::http::header::AUTHORIZATION;
use axum::http::{HeaderMap, StatusCode};
use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use caslet_actions::{User, data_folder};
use caslet_values::{Error, Result, locked};
use subtle::ConstantTimeEq;
use tokio::sync::Semaphore;
use users::{Accounts, digest, new_token};
pub use users::{Role, Users};

use crate::Refusal;

const TOKEN_FILE: &str = "admin.token";
/// A check of a password takes 19 MB and a core, so wrong ones in bulk must not take the machine.
const CHECKS_AT_ONCE: usize = 2;
const LONGEST_WAIT: Duration = Duration::from_secs(20);
const PASS_LIFE: Duration = Duration::from_secs(12 * 3600);
const PASSES_PER_USER: usize = 256;

#[derive(Default)]
struct Known {
    /// The time and size of the file that `accounts` was read from.
    stamp: Option<(SystemTime, u64)>,
    accounts: Accounts,
    /// For each user, a digest of the last password that was right, salted with its hash.
    verified: HashMap<String, String>,
    /// By the digest of their token.
    passes: HashMap<String, Pass>,
}

/// A token that stands for a login, until it expires or the user's password or tokens are withdrawn.
struct Pass {
    user: String,
    since: Instant,
}

pub struct Logins {
    users: Users,
    admin_digest: String,
    known: Mutex<Known>,
    checks: Arc<Semaphore>,
}

fn refused() -> Refusal {
    let message = "A valid login is needed: a user and password, or a token.";
    Refusal::new(StatusCode::UNAUTHORIZED, message)
}

fn is_same(left: &str, right: &str) -> bool {
    left.as_bytes().ct_eq(right.as_bytes()).into()
}

impl Known {
    fn user(&self, name: &str) -> Option<User> {
        if name == User::ADMINISTRATOR {
            return Some(User::administrator());
        }
        self.accounts
            .get(name)
            .filter(|account| !account.agent)
            .map(|account| User {
                name: name.to_owned(),
                is_admin: account.admin,
            })
    }
}

impl Logins {
    pub(crate) fn open(data: &Path, token: Option<String>) -> Result<Self> {
        let users = Users::in_folder(data)?;
        users.read()?;
        let file = data.join(TOKEN_FILE);
        let token = match token {
            Some(token) => token,
            None => {
                if !file.exists() {
                    data_folder::write_private(&file, &(new_token()? + "\n"))?;
                }
                tracing::info!(file = %file.display(), "the administrator's token is in a file");
                std::fs::read_to_string(&file).map_err(|cause| Error::io("read", &file, cause))?
            }
        };
        if token.trim().is_empty() {
            return Err(Error::user("The administrator's token is empty."));
        }
        Ok(Self {
            users,
            admin_digest: digest(token.trim()),
            known: Mutex::default(),
            checks: Arc::new(Semaphore::new(CHECKS_AT_ONCE)),
        })
    }

    /// Works on the users as their file has them now. A file that cannot be read admits none of them.
    fn with_known<T>(&self, work: impl FnOnce(&mut Known) -> T) -> T {
        let facts = self.users.file.metadata().ok();
        let stamp = facts.and_then(|facts| Some((facts.modified().ok()?, facts.len())));
        let known = &mut *locked(&self.known);
        if stamp != known.stamp {
            let accounts = self.users.read().unwrap_or_else(|error| {
                tracing::error!(%error, "the users cannot log in");
                Accounts::default()
            });
            let old = std::mem::replace(&mut known.accounts, accounts);
            known.passes.retain(|_, pass| {
                match (old.get(&pass.user), known.accounts.get(&pass.user)) {
                    (Some(old), Some(new)) => {
                        old.password == new.password && new.tokens.starts_with(&old.tokens)
                    }
                    _ => pass.user == User::ADMINISTRATOR,
                }
            });
            known.stamp = stamp;
        }
        work(known)
    }

    /// The user of a request's Authorization header.
    pub async fn user(&self, headers: &HeaderMap) -> Result<User, Refusal> {
        let header = headers.get(AUTHORIZATION).and_then(|it| it.to_str().ok());
        let (scheme, credentials) = header
            .and_then(|it| it.split_once(' '))
            .ok_or_else(refused)?;
        if scheme.eq_ignore_ascii_case("bearer") {
            return self.by_token(credentials.trim()).ok_or_else(refused);
        }
        // Some Flight clients leave the padding out.
        let pair = credentials.trim().trim_end_matches('=');
        let pair = BASE64_STANDARD_NO_PAD.decode(pair).ok();
        let pair = pair.and_then(|pair| String::from_utf8(pair).ok());
        match pair.as_ref().and_then(|pair| pair.split_once(':')) {
            Some((name, password)) if scheme.eq_ignore_ascii_case("basic") => {
                self.by_password(name, password).await
            }
            _ => Err(refused()),
        }
    }

    /// The administrator's token, a user's, or a pass.
    pub fn by_token(&self, token: &str) -> Option<User> {
        let given = digest(token);
        if is_same(&given, &self.admin_digest) {
            return Some(User::administrator());
        }
        self.with_known(|known| {
            let pass = known.passes.get(&given);
            let pass = pass.filter(|pass| pass.since.elapsed() < PASS_LIFE);
            let name = pass.map(|pass| &pass.user).or_else(|| {
                let mut accounts = known.accounts.iter();
                let found = accounts.find(|(_, it)| it.tokens.iter().any(|it| is_same(it, &given)));
                found.map(|(name, _)| name)
            });
            known.user(name?)
        })
    }

    pub(crate) fn is_agents_token(&self, name: &str, token: &str) -> bool {
        let given = digest(token);
        self.with_known(|known| {
            let account = known
                .accounts
                .get(&name.to_lowercase())
                .filter(|account| account.agent);
            account.is_some_and(|account| account.tokens.iter().any(|it| is_same(it, &given)))
        })
    }

    /// A token serves as a password, whatever the name, for clients that must give both.
    pub async fn by_password(&self, name: &str, password: &str) -> Result<User, Refusal> {
        if let Some(user) = self.by_token(password) {
            return Ok(user);
        }
        let name = name.to_lowercase();
        let hash = self.with_known(|known| known.accounts.get(&name)?.password.clone());
        let proof = digest(&format!(
            "{}{password}",
            hash.as_deref().unwrap_or_default()
        ));
        let remembered = || {
            self.with_known(|known| {
                let last = known.verified.get(&name)?;
                known.user(&name).filter(|_| is_same(last, &proof))
            })
        };
        if let Some(user) = remembered() {
            return Ok(user);
        }
        let turn = tokio::time::timeout(LONGEST_WAIT, self.checks.clone().acquire_owned()).await;
        let Ok(Ok(turn)) = turn else {
            let message = "Too many logins are being checked. Try again.";
            return Err(Refusal::new(StatusCode::TOO_MANY_REQUESTS, message));
        };
        if let Some(user) = remembered() {
            return Ok(user);
        }
        let password = password.to_owned();
        let check = tokio::task::spawn_blocking(move || (is_right(&password, hash), turn));
        let Ok((true, _turn)) = check.await else {
            return Err(refused());
        };
        self.with_known(|known| {
            known.verified.insert(name.clone(), proof);
            known.user(&name).ok_or_else(refused)
        })
    }

    /// A token for a user who has logged in, which lasts 12 hours and not past a restart.
    pub fn issue_pass(&self, user: &User) -> Result<String> {
        let token = new_token()?;
        self.with_known(|known| {
            let passes = &mut known.passes;
            passes.retain(|_, pass| pass.since.elapsed() < PASS_LIFE);
            let own = || passes.iter().filter(|(_, pass)| pass.user == user.name);
            let oldest = own().min_by_key(|(_, pass)| pass.since);
            if let Some((key, _)) = oldest.filter(|_| own().count() >= PASSES_PER_USER) {
                passes.remove(&key.clone());
            }
            let pass = Pass {
                user: user.name.clone(),
                since: Instant::now(),
            };
            passes.insert(digest(&token), pass);
        });
        Ok(token)
    }

    pub fn revoke_pass(&self, token: &str) {
        locked(&self.known).passes.remove(&digest(token));
    }

    /// Whether the user still exists, with the same rank.
    pub(crate) fn is_current(&self, user: &User) -> bool {
        self.with_known(|known| known.user(&user.name).as_ref() == Some(user))
    }
}

/// It takes as long for a user who does not exist, so that the time tells nothing.
fn is_right(password: &str, hash: Option<String>) -> bool {
    let (argon, password) = (Argon2::default(), password.as_bytes());
    match hash.and_then(|hash| PasswordHash::new(&hash).ok()) {
        Some(hash) => argon.verify_password(password, &hash).is_ok(),
        None => {
            let _: Result<PasswordHash, _> = std::hint::black_box(argon.hash_password(password));
            false
        }
    }
}
