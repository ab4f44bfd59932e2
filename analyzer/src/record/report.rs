//! A record as the inputs of a report.

use std::collections::BTreeMap;

use profmill_layout::Flags;
use rayon::prelude::*;

use super::column::Counts;
use super::model::{RecordedFunction, TestRecord};
use crate::account::format::Format;
use crate::binary::build_id::BuildId;
use crate::counters::indexed::Origins;
use crate::counters::merge::CounterMerge;
use crate::counters::profile::{Extras, Function, Profile};
use crate::counters::sort::sort_by_name;
use crate::coverage::Mappings;
use crate::coverage::shape::Shape;

impl TestRecord {
    /// The functions of its programs, to be joined to [`Self::merges`]. One that several programs
    /// have is the first one's alone.
    pub fn mappings(&self) -> Mappings {
        let programs =
            self.programs().iter().enumerate().map(|(at, it)| (it.path.clone(), self.build(at)));
        let shapes = self.functions.iter().map(|function| (function.program, &function.shape));
        Mappings::of_shapes(programs, shapes, &self.checksums)
    }

    /// The sum of its tests, as one merge for each program that they ran code of.
    pub fn merges(&self) -> Vec<CounterMerge> {
        let sum = |RecordedFunction { shape, program, column }: &RecordedFunction| {
            let Counts { counters, bitmap } =
                Counts::sum(column.entries().map(|(_, counts)| counts));
            let Shape { name, hash, .. } = shape;
            let extras = Extras { bitmap, ..Extras::default() }.boxed();
            (!counters.is_empty())
                .then(|| (*program, Function { name: name.clone(), hash: *hash, counters, extras }))
        };
        let mut by_program: BTreeMap<usize, Vec<Function>> = BTreeMap::new();
        for (program, function) in self.functions.par_iter().filter_map(sum).collect::<Vec<_>>() {
            by_program.entry(program).or_default().push(function);
        }
        let flags = if self.contents.single_byte { Flags::SINGLE_BYTE } else { Flags::default() };
        let merge = |(program, mut functions): (usize, Vec<Function>)| {
            sort_by_name(&mut functions, |a, b| a.hash.cmp(&b.hash));
            let build = self.build(program);
            let profile =
                Profile { flags, functions, binary_ids: vec![build.clone()], ..Profile::default() };
            let (version, _) = Origins::of(Format::Raw, self.contents.raw_version).choose(&profile);
            CounterMerge { build: Some(build), profile, version, ..CounterMerge::default() }
        };
        by_program.into_iter().map(merge).collect()
    }

    /// A program's build ID. If it has none, its index stands in.
    fn build(&self, program: usize) -> BuildId {
        let id = self.programs()[program].id.as_ref().and_then(|id| hex::decode(id).ok());
        BuildId::new(&id.unwrap_or_else(|| (program as u64).to_be_bytes().into()))
    }
}
