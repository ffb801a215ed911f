//! What a source may reach on a worker.
//!
//! The controller has checked the plan against its session's policy, but only as its own file system stood then.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use caslet_store::{DataSource, Recipe};
use caslet_values::{Access, Cancel, Error, Host, Message, Result, Settings};

use super::Site;

/// A source, and its host.
pub struct Guard<'a> {
    site: &'a Site,
    pub source: Arc<dyn DataSource>,
    /// Whether the session is, and so may use only the source's own folder and its trace file.
    is_confined: bool,
    trace: Option<PathBuf>,
}

impl<'a> Guard<'a> {
    pub fn new(site: &'a Site, recipe: &Recipe, is_confined: bool) -> Result<Self> {
        Ok(Self {
            site,
            source: (site.node.open_source)(&recipe.source, &site.engine)?,
            is_confined,
            trace: recipe.source.options.text("traceFile")?.map(PathBuf::from),
        })
    }

    fn is_in_source(&self, path: &Path) -> bool {
        let (real_place, root) = (
            self.site.node.real_place,
            PathBuf::from(self.source.location()),
        );
        let places = real_place(path).zip(real_place(&root));
        root.is_absolute() && places.is_some_and(|(path, root)| path.starts_with(root))
    }
}

impl Host for Guard<'_> {
    fn settings(&self) -> Arc<Settings> {
        Arc::default()
    }

    fn cancel(&self) -> &Cancel {
        &self.site.engine.cancel
    }

    fn log(&self, message: Message) {
        self.site.log(message);
    }

    fn allow(&self, access: Access<'_>) -> Result<()> {
        match access {
            _ if !self.is_confined => Ok(()),
            Access::Write(path) if Some(path) == self.trace.as_deref() && !path.is_symlink() => {
                Ok(())
            }
            Access::Read(path) | Access::Write(path) if self.is_in_source(path) => Ok(()),
            Access::Read(path) | Access::Write(path) => Err(Error::user(format!(
                "A worker may not use {}, which leads out of its caslib.",
                path.display()
            ))),
            _ => Err(Error::user(
                "A worker may use only the source of a caslib for this program.",
            )),
        }
    }
}
