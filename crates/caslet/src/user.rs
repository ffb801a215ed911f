//! `caslet user`.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use caslet_server::{Role, Users};
use caslet_values::{Error, Result};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    change: Change,
    /// The server's data folder.
    #[arg(long, value_name = "DIR", global = true, default_value = crate::serve::DEFAULT_DATA)]
    data: PathBuf,
}

#[derive(clap::Subcommand)]
enum Change {
    /// Add a user. The password is asked for, or read from standard input.
    Add {
        name: String,
        /// Make the user an administrator.
        #[arg(long)]
        admin: bool,
        /// Give the user no password, for logins by token only.
        #[arg(long)]
        no_password: bool,
        /// Make it the account of the agents of this name, and print their token.
        #[arg(long, conflicts_with_all = ["admin", "no_password"])]
        agent: bool,
    },
    /// Remove a user, and end their sessions. Their CASUSER stays on disk.
    Remove { name: String },
    /// Set a user's password.
    Password { name: String },
    /// Make a token for a user, and print it.
    Token { name: String },
    /// Withdraw all of a user's tokens.
    Revoke { name: String },
    /// List the users.
    List,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let users = Users::in_folder(&arguments.data)?;
    match &arguments.change {
        Change::Add {
            name, agent: true, ..
        } => {
            users.add(name, Role::Agent, None)?;
            print(&users.add_token(name)?)
        }
        Change::Add {
            name,
            admin,
            no_password,
            ..
        } => {
            let password = (!no_password).then(password).transpose()?;
            users.add(
                name,
                if *admin {
                    Role::Administrator
                } else {
                    Role::User
                },
                password.as_deref(),
            )
        }
        Change::Remove { name } => users.remove(name),
        Change::Password { name } => users.set_password(name, &password()?),
        Change::Token { name } => print(&users.add_token(name)?),
        Change::Revoke { name } => {
            print(&format!("Tokens withdrawn: {}", users.revoke_tokens(name)?))
        }
        Change::List => users
            .list()?
            .iter()
            .try_for_each(|(name, role, has_password, tokens)| {
                let rank = match role {
                    Role::Administrator => "administrator",
                    Role::User => "user",
                    Role::Agent => "agent",
                };
                let password = if *has_password {
                    "password"
                } else {
                    "no password"
                };
                print(&format!("{name}\t{rank}\t{password}\ttokens: {tokens}"))
            }),
    }
}

fn print(line: &str) -> Result<()> {
    crate::terminal::print(format!("{line}\n"))
}

fn password() -> Result<String> {
    let failed = |cause| Error::resource(format!("Cannot read the password: {cause}."));
    if !io::stdin().is_terminal() {
        let line = io::stdin().lines().next().transpose().map_err(failed)?;
        return Ok(line.unwrap_or_default());
    }
    let password = rpassword::prompt_password("Password: ").map_err(failed)?;
    if rpassword::prompt_password("Again: ").map_err(failed)? != password {
        return Err(Error::user("The two passwords differ."));
    }
    Ok(password)
}
