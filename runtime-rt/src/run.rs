//! What a module has counted and no file holds yet.

use crate::counts::Counts;
use crate::error::Result;
use crate::file::{NewProfile, Output, Scratch};
use crate::module::Module;
use crate::values::{Entry, blocks};

pub struct Run<'a> {
    pub module: &'a Module,
    pub counts: Counts<'a>,
    pub values: &'a [Entry],
}

impl Run<'_> {
    /// Writes a profile of its own from start to end.
    pub fn stream(&self, scratch: &mut Scratch, output: Output) -> Result {
        let values = blocks::encode_new(self.module, self.values)?;
        let new = self.profile(&values);
        new.write(&new.place(0)?, scratch, output)
    }

    pub fn profile<'a>(&'a self, values: &'a [u8]) -> NewProfile<'a> {
        NewProfile { module: self.module, counts: self.counts, values, continuous: false }
    }
}
