//! A library whose tables last as long as the process: WORK.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use caslet_values::{Error, Result, locked};

use crate::{
    Library, Memory, MemoryTable, MemoryWriter, TableInfo, TableReader, TableWriter, WriteOptions,
};

type Table = Arc<dyn TableReader>;
type Tables = BTreeMap<String, Table>;

/// Makes a finished table visible, and returns notes for the log.
pub type Publish = Box<dyn FnOnce(Table) -> Result<Vec<String>> + Send>;

/// Holds a library's tables outside this process.
pub trait Keeper: Send + Sync {
    fn create(&self, name: &str, info: TableInfo, publish: Publish) -> Box<dyn TableWriter>;

    /// The rows of each table in turn. All have the columns of `info`.
    fn joined(&self, name: &str, info: TableInfo, tables: &[Table]) -> Result<Table>;

    fn renamed(&self, table: Table, name: &str) -> Table;
}

/// Clones share the tables.
#[derive(Clone)]
pub struct MemoryLibrary {
    memory: Arc<Memory>,
    tables: Arc<Mutex<Tables>>,
    keeper: Option<Arc<dyn Keeper>>,
}

impl MemoryLibrary {
    pub fn new(memory: &Arc<Memory>) -> Self {
        Self {
            memory: memory.clone(),
            tables: Arc::default(),
            keeper: None,
        }
    }

    #[must_use]
    pub fn kept_by(self, keeper: Option<Arc<dyn Keeper>>) -> Self {
        Self { keeper, ..self }
    }

    fn appended(&self, name: &str, old: Table, new: Table) -> Result<Table> {
        if old.info().columns != new.info().columns {
            return Err(Error::user(format!(
                "The rows to add to {name} must have exactly its variables."
            ))
            .with_help("Use PROC APPEND."));
        }
        let info = TableInfo {
            modified: new.info().modified,
            sorted_by: Vec::new(),
            ..old.info().clone()
        };
        let held = |table: &Table| table.as_any()?.downcast_ref::<MemoryTable>().cloned();
        match (held(&old).zip(held(&new)), &self.keeper) {
            (Some((old, new)), _) => Ok(Arc::new(old.followed_by(new).described_as(info))),
            (None, Some(keeper)) => keeper.joined(name, info, &[old, new]),
            (None, None) => Err(Error::internal(
                "a library in memory holds a table that is not",
            )),
        }
    }

    /// Adds or replaces a table. Readers of the old one keep it.
    pub fn insert(&self, name: &str, table: MemoryTable) {
        self.tables().insert(name.to_uppercase(), Arc::new(table));
    }

    fn tables(&self) -> MutexGuard<'_, Tables> {
        locked(&self.tables)
    }
}

impl Library for MemoryLibrary {
    fn engine(&self) -> &str {
        "MEMORY"
    }

    fn location(&self) -> String {
        "memory".to_owned()
    }

    fn members(&self) -> Result<Vec<String>> {
        Ok(self.tables().keys().cloned().collect())
    }

    fn open(&self, name: &str) -> Result<Option<Arc<dyn TableReader>>> {
        Ok(self.tables().get(&name.to_uppercase()).cloned())
    }

    fn write_options(&self) -> &[&str] {
        &["APPEND"]
    }

    fn create(
        &self,
        name: &str,
        info: TableInfo,
        options: &WriteOptions,
    ) -> Result<Box<dyn TableWriter>> {
        let (library, own_name) = (self.clone(), name.to_owned());
        let appends = options
            .get("APPEND")
            .is_some_and(|words| !words.concat().eq_ignore_ascii_case("no"));
        let publish = move |mut table: Table| {
            let key = own_name.to_uppercase();
            if let Some(old) = appends
                .then(|| library.tables().get(&key).cloned())
                .flatten()
            {
                table = library.appended(&own_name, old, table)?;
            }
            library.tables().insert(key, table);
            Ok(Vec::new())
        };
        Ok(match &self.keeper {
            Some(keeper) => keeper.create(name, info, Box::new(publish)),
            None => Box::new(MemoryWriter::new(
                &self.memory,
                info,
                Box::new(move |table| publish(Arc::new(table))),
            )),
        })
    }

    fn delete(&self, name: &str) -> Result<bool> {
        Ok(self.tables().remove(&name.to_uppercase()).is_some())
    }

    fn rename(&self, name: &str, new_name: &str) -> Result<()> {
        let (name, new_name) = (name.to_uppercase(), new_name.to_uppercase());
        let mut tables = self.tables();
        if name != new_name && tables.contains_key(&new_name) {
            return Err(Error::user(format!("Table {new_name} already exists.")));
        }
        let table = tables
            .remove(&name)
            .ok_or_else(|| Error::user(format!("Table {name} does not exist.")))?;
        let table = match &self.keeper {
            Some(keeper) => keeper.renamed(table, &new_name),
            None => table,
        };
        tables.insert(new_name, table);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use caslet_columns::{Column, block_of_rows};

    use super::*;

    #[test]
    fn a_table_changes_only_on_commit_and_its_readers_keep_the_old_rows() {
        let library = MemoryLibrary::new(&Arc::default());
        let written = |rows: usize| {
            let columns = vec![Column::number("x")];
            let mut writer = library
                .create(
                    "Sales",
                    TableInfo::new(columns.clone()),
                    &WriteOptions::default(),
                )
                .unwrap();
            writer
                .write(vec![
                    block_of_rows(&columns, &vec![vec![1.0.into()]; rows]).unwrap(),
                ])
                .unwrap();
            writer
        };
        let open = || library.open("SALES").unwrap().unwrap();
        written(1).commit().unwrap();
        let old = open();
        drop(written(2));
        assert_eq!(open().info().rows, Some(1));
        written(3).commit().unwrap();
        assert_eq!((old.info().rows, open().info().rows), (Some(1), Some(3)));
    }
}
