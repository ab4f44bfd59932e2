//! What a module has counted and no file holds yet.

use profmill_layout::Series;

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
    pub fn stream(&self, series: Option<Series>, scratch: &mut Scratch, output: Output) -> Result {
        let values = blocks::encode_new(self.module, self.values, None)?;
        let new = self.profile(series, &values);
        new.write(&new.place(0)?, scratch, output)
    }

    pub fn profile<'a>(&'a self, series: Option<Series>, values: &'a [u8]) -> NewProfile<'a> {
        NewProfile { module: self.module, counts: self.counts, values, continuous: false, series }
    }
}
