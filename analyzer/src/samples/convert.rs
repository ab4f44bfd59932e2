//! Samples in forms that have less room.

use std::borrow::Cow;
use std::collections::BTreeSet;

use bstr::ByteSlice;
use foldhash::HashMap;
use profmill_layout::{Flags, ValueKind};

use super::{Body, SampleFormat, Samples, Symbol, UNIQUE_SUFFIX, context};
use crate::counters::profile::{Extras, Function, Profile};
use crate::counters::values::SiteValue;
use crate::limits::MAX_COUNT;
use crate::symbols::name::{Name, md5};

impl Samples {
    /// These samples without what `format` has no room for.
    pub(super) fn coarsened(&self, format: SampleFormat) -> Cow<'_, Self> {
        let keeps_files = format == SampleFormat::Gcc3;
        let discriminator_mask =
            if format.gcc_version().is_none() { u32::MAX } else { u16::MAX.into() };
        let too_fine = |body: &Body| {
            let mut locations = body
                .lines
                .iter()
                .map(|line| line.location)
                .chain(body.inlined.iter().map(|call| call.location));
            let has_files = body.symbol.file.is_some()
                || body.targets.iter().any(|target| target.symbol.file.is_some());
            has_files && !keeps_files
                || locations.any(|location| location.discriminator > discriminator_mask)
        };
        if !self.any_body(too_fine) {
            return Cow::Borrowed(self);
        }
        let mut samples = self.clone();
        for function in &mut samples.functions {
            function.visit_mut(&mut |body| {
                body.symbol.file.take_if(|_| !keeps_files);
                for target in &mut body.targets {
                    target.symbol.file.take_if(|_| !keeps_files);
                    target.location.discriminator &= discriminator_mask;
                }
                body.lines
                    .iter_mut()
                    .for_each(|line| line.location.discriminator &= discriminator_mask);
                body.inlined
                    .iter_mut()
                    .for_each(|call| call.location.discriminator &= discriminator_mask);
            });
        }
        samples.normalize();
        Cow::Owned(samples)
    }

    /// Replaces each name by its MD5, which is all that a compiler needs and takes less room.
    pub fn hash_names(&mut self) {
        if std::mem::replace(&mut self.notes.has_md5_names, true) {
            return;
        }
        let (mut hashed, has_unique) =
            (HashMap::<Symbol, Symbol>::default(), &mut self.notes.has_unique_suffixes);
        let mut hash = |symbol: &mut Symbol| {
            let new = hashed.entry(symbol.clone()).or_insert_with(|| {
                *has_unique |= symbol.name.contains_str(UNIQUE_SUFFIX);
                context::rename(symbol, |name| Symbol::of_md5(md5(name)).name.to_vec())
            });
            *symbol = new.clone();
        };
        for function in &mut self.functions {
            function.visit_mut(&mut |body| {
                hash(&mut body.symbol);
                body.targets
                    .iter_mut()
                    .chain(&mut body.vtables)
                    .for_each(|target| hash(&mut target.symbol));
            });
        }
        self.normalize();
    }

    /// These samples in the form that [`report`](crate::report) takes: each function has its total
    /// as its one counter, and all its call targets at one site. It is of no use to a compiler.
    pub fn to_profile(&self) -> Profile {
        let full_name = |symbol: &Symbol| match &symbol.file {
            Some(file) => [file, &b";"[..], &symbol.name].concat(),
            None => symbol.name.to_vec(),
        };
        let mut targets = BTreeSet::new();
        let function = |function: &Body| {
            let mut extras = Extras::default();
            let sites = &mut extras.sites[ValueKind::CallTarget as usize];
            function.visit(&mut |body| {
                for target in &body.targets {
                    let name = full_name(&target.symbol);
                    sites.count = 1;
                    sites.values.push(SiteValue {
                        site: 0,
                        value: md5(&name),
                        count: target.count,
                    });
                    targets.insert(name);
                }
            });
            let counters = vec![function.total.min(MAX_COUNT)];
            Function {
                name: Name::new(full_name(&function.symbol)),
                hash: 0,
                counters,
                extras: extras.boxed(),
            }
        };
        let functions = self.functions.iter().map(function).collect();
        // With the IR flag, reports do not take counter 0 for the number of calls.
        Profile {
            flags: Flags::IR,
            functions,
            other_names: targets.into_iter().map(Name::new).collect(),
            ..Profile::default()
        }
    }
}
