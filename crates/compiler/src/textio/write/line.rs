//! `_FILE_`, the variable that holds the line being written.

use caslet_values::{Text, Value};

use super::buffer::OutputBuffer;
use crate::ir::{Effects, VarId};
use crate::run::Machine;

pub const LINE_VARIABLE: &str = "_FILE_";

/// It keeps a line after that is written, so it goes back to the buffer only when the program has set it.
#[derive(Clone, Copy)]
pub struct LineVariable {
    pub text: VarId,
    /// Its value after the last PUT, which shows a change by a routine.
    pub loaded: VarId,
    /// Shows an assignment, which may give it the value that it had.
    pub is_assigned: VarId,
}

impl LineVariable {
    pub fn store(self, machine: &mut Machine<'_>, buffer: &mut OutputBuffer) {
        let is_assigned = matches!(machine.get(self.is_assigned), Value::Number(1.0));
        if let (Value::Text(text), Value::Text(loaded)) =
            (machine.get(self.text), machine.get(self.loaded))
            && (is_assigned || text.stored() != loaded.stored())
        {
            buffer.replace_line(text.stored());
        }
    }

    pub fn load(self, machine: &mut Machine<'_>, buffer: &mut OutputBuffer) {
        let line = Value::Text(Text::new(buffer.current_line()));
        machine.set(self.text, line);
        machine.set(self.loaded, line);
        machine.set(self.is_assigned, Value::Number(0.0));
    }

    pub fn effects(self, effects: &mut Effects<'_>) {
        effects.in_order("the variable _FILE_");
        effects
            .reads
            .extend([self.text, self.loaded, self.is_assigned]);
        effects
            .writes
            .extend([self.text, self.loaded, self.is_assigned]);
    }
}
