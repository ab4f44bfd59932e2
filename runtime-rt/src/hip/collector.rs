//! The device code of one module, and when its counts are taken.

use super::api::{Opaque, Origin};
use super::files::Files;
use super::image::Image;
use super::list::List;
use super::source::Source;
use super::{launches, lock};
use crate::buffer::Buffer;
use crate::error::{Error, Result};
use crate::session;
use crate::sys::process;

/// A fat binary that is linked in: one translation unit, or all those of an `-fgpu-rdc` link.
struct LinkedBinary {
    handle: Opaque,
    image: Image<'static>,
    kernels: Buffer<Opaque>,
    /// How many instrumented binaries came before it, if it is one.
    number: Option<u32>,
    /// One for each device that has been in use.
    sources: List<Source>,
}

pub struct Collector {
    binaries: List<LinkedBinary>,
    /// HIP loads a module for one device.
    modules: List<Source>,
    /// Whether the exit handler has run, after which HIP may be unable to load code.
    exiting: bool,
    /// Whether there has been a module.
    has_loaded: bool,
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
            exiting: false,
            has_loaded: false,
            dumped: false,
            files: Files::new(),
        }
    }

    pub fn link(&mut self, handle: Opaque, image: Image<'static>) {
        if self.binaries.iter_mut().next().is_none() {
            launches::call_after_first(collect_at_exit);
        }
        let (kernels, sources) = (Buffer::new(), List::new());
        let new = || Ok(LinkedBinary { handle, image, kernels, number: None, sources });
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
        self.modules.remove(|source| source.origin == module.origin);
        self.modules.push(module)?;
        if !core::mem::replace(&mut self.has_loaded, true) {
            collect_at_exit();
        }
        Ok(())
    }

    /// Takes the last counts of code that HIP is about to drop.
    pub fn remove(&mut self, origin: Origin) {
        let wanted = !self.dumped && can_use_devices();
        if let Origin::Linked(handle) = origin {
            let binary = self.binaries.remove(|binary| binary.handle == handle);
            if let Some(mut binary) = binary.filter(|_| wanted && writes_at_exit()) {
                _ = binary.drain(self.exiting, Some(&mut self.files));
            }
            if self.binaries.iter_mut().next().is_none() {
                launches::stop_calling(collect_at_exit);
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
        if !can_use_devices() {
            return Ok(());
        }
        launches::note_collection();
        let mut result = Ok(());
        for module in self.modules.iter_mut() {
            result = result.and(drain(module, None, true, write.then_some(&mut self.files)));
        }
        for binary in self.binaries.iter_mut() {
            result = result.and(binary.drain(self.exiting, write.then_some(&mut self.files)));
        }
        result
    }
}

/// For when HIP has just loaded code. It does that through static objects that it makes on first
/// use, so only an exit handler that is added now runs before they are destroyed.
extern "C" fn collect_at_exit() {
    extern "C" fn collect() {
        if writes_at_exit() {
            _ = lock::with(|collector| {
                _ = collector.collect_all();
                collector.exiting = true;
            });
        }
    }
    process::at_exit_with_threads(collect);
}

/// Says so if that loses counts.
fn can_use_devices() -> bool {
    let has_threads = !process::has_lost_its_threads();
    if !has_threads && launches::note_collection() {
        _ = report(Err(Error::TOO_LATE));
    }
    has_threads && launches::are_ours()
}

impl LinkedBinary {
    /// When the process is `exiting`, it reads no code that HIP would first have to load.
    fn drain(&mut self, exiting: bool, mut sink: Sink) -> Result {
        let mut result = Ok(());
        for device in launches::used_devices().filter(|_| self.number.is_some()) {
            let is_loaded = self.sources.iter_mut().any(|it| it.device == device && it.was_read);
            let run = launches::has_run_one_of(&self.kernels, device)
                || launches::has_run_unnamed(device) && (is_loaded || !exiting);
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
    result.inspect_err(|error| error.report_loss("cannot collect", b"device counters"))
}

/// False in a program that starts the runtime itself, and writes only when it chooses to.
fn writes_at_exit() -> bool {
    session::with(|session| session.writes_at_exit)
}
