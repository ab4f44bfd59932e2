//! The device code of one module, and when its counts are taken.

use super::api::{Opaque, Origin};
use super::files::Files;
use super::image::Image;
use super::list::List;
use super::source::Source;
use super::{launches, lock};
use crate::buffer::Buffer;
use crate::error::{Error, Result};
use crate::{session, sys};

/// A fat binary that is linked in: one translation unit, or all those of an `-fgpu-rdc` link.
struct Binary {
    handle: Opaque,
    image: Image<'static>,
    kernels: Buffer<Opaque>,
    /// How many instrumented binaries came before it, if it is one.
    number: Option<u32>,
    /// One for each device that has been in use.
    sources: List<Source>,
}

pub struct Collector {
    binaries: List<Binary>,
    /// HIP loads a module for one device.
    modules: List<Source>,
    collects_at_exit: bool,
    /// Stops writes until the counters are reset.
    pub dumped: bool,
    pub files: Files,
}

/// Where the counts go, or `None` to drop them.
type Sink<'a> = Option<&'a mut Files>;

impl Collector {
    pub const fn new() -> Self {
        Self {
            binaries: List::new(),
            modules: List::new(),
            collects_at_exit: false,
            dumped: false,
            files: Files::new(),
        }
    }

    pub fn link(&mut self, handle: Opaque, image: Image<'static>) {
        let (kernels, sources) = (Buffer::new(), List::new());
        let new = || Ok(Binary { handle, image, kernels, number: None, sources });
        _ = report(self.binaries.find_or_push(|binary| binary.handle == handle, new).map(drop));
    }

    pub fn add_kernel(&mut self, handle: Opaque, kernel: Opaque) {
        if let Some(binary) = self.binaries.iter_mut().find(|binary| binary.handle == handle) {
            _ = report(binary.kernels.push(kernel));
        }
    }

    pub fn add_table(&mut self, handle: Opaque) {
        if let Some(binary) = self.binaries.iter_mut().find(|binary| binary.handle == handle) {
            binary.number.get_or_insert_with(|| self.files.number_linked_binary());
        }
    }

    pub fn knows(&mut self, module: Opaque) -> bool {
        self.modules.iter_mut().any(|source| source.origin == Origin::Loaded(module))
    }

    /// HIP hands out a handle again once it is free, so this replaces what had the same.
    pub fn load(&mut self, module: Source) -> Result {
        extern "C" fn at_exit() {
            if writes_at_exit() {
                _ = lock::with(|collector| collector.drain_modules(!collector.dumped));
            }
        }
        self.modules.remove(|source| source.origin == module.origin);
        self.modules.push(module)?;
        // HIP has started by now, so this runs before it shuts down.
        self.collects_at_exit = self.collects_at_exit || sys::at_exit(at_exit);
        Ok(())
    }

    /// Takes the last counts of code that HIP is about to drop.
    pub fn remove(&mut self, origin: Origin) {
        let wanted = !self.dumped && launches::are_ours();
        if let Origin::Linked(handle) = origin {
            let binary = self.binaries.remove(|binary| binary.handle == handle);
            if let Some(mut binary) = binary.filter(|_| wanted && writes_at_exit()) {
                _ = binary.drain(Some(&mut self.files));
            }
        } else if let Some(mut module) = self.modules.remove(|source| source.origin == origin)
            && wanted
        {
            _ = drain(&mut module, None, true, Some(&mut self.files));
        }
    }

    pub fn collect_all(&mut self) -> Result {
        if self.dumped { Ok(()) } else { self.drain_all(true) }
    }

    pub fn reset(&mut self) {
        _ = self.drain_all(false);
        self.dumped = false;
    }

    fn drain_all(&mut self, write: bool) -> Result {
        let mut result = self.drain_modules(write);
        for binary in self.binaries.iter_mut().filter(|_| launches::are_ours()) {
            result = result.and(binary.drain(write.then_some(&mut self.files)));
        }
        result
    }

    fn drain_modules(&mut self, write: bool) -> Result {
        let mut result = Ok(());
        for module in self.modules.iter_mut().filter(|_| launches::are_ours()) {
            result = result.and(drain(module, None, true, write.then_some(&mut self.files)));
        }
        result
    }
}

impl Binary {
    fn drain(&mut self, mut sink: Sink) -> Result {
        let mut result = Ok(());
        for device in launches::used_devices().filter(|_| self.number.is_some()) {
            let run = launches::may_have_run(&self.kernels, device);
            let new = || Source::new(Origin::Linked(self.handle), device, self.image);
            result = result.and(match self.sources.find_or_push(|it| it.device == device, new) {
                Ok(source) => drain(source, self.number, run, sink.as_deref_mut()),
                Err(Error::NOT_INSTRUMENTED) => Ok(()),
                // It may have no code for this device.
                Err(_) if !run => Ok(()),
                Err(error) => report(Err(error)),
            });
        }
        result
    }
}

fn drain(source: &mut Source, number: Option<u32>, run: bool, mut sink: Sink) -> Result {
    let mut read = false;
    let result = source.drain(run, &mut |source, counts| {
        read = true;
        sink.as_mut().map_or(Ok(()), |files| files.write(source, number, counts))
    });
    // A failed write has been reported, with the file's name.
    if read { result } else { report(result) }
}

fn report(result: Result) -> Result {
    result.inspect_err(|error| error.report("cannot collect", b"device counters"))
}

/// False in a program that starts the runtime itself, and writes only when it chooses to.
fn writes_at_exit() -> bool {
    session::with(|session| session.writes_at_exit)
}
