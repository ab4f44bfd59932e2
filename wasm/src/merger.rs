use std::io::{self, Cursor, Read, Seek};

use js_sys::{Array, Function, Uint8Array};
use profmill_analyzer::explore::{Keep, Loader, Members};
use profmill_analyzer::input::{Arrival, Purpose, Rules};
use profmill_analyzer::{Builds, Cause, Correlator, CounterOptions, Error, MergeOptions, Role};
use wasm_bindgen::prelude::*;

use crate::bridge::{CallbackReader, LARGEST_PIECE};
use crate::{Profile, Result};

/// The binaries of profiles that were built with `-profile-correlate`.
#[wasm_bindgen]
#[derive(Default)]
pub struct Binaries(Vec<Correlator>);

#[wasm_bindgen]
impl Binaries {
    #[wasm_bindgen(constructor)]
    pub fn new() -> Self {
        Self::default()
    }

    /// Throws if the binary has no profile records, in a section or in its debug information.
    pub fn add(&mut self, bytes: &[u8]) -> Result<()> {
        let read = Correlator::from_binary(bytes).or_else(|_| Correlator::from_debug_info(bytes));
        self.0.push(read?);
        Ok(())
    }
}

/// Adds up profiles of any format and version, and keeps none of their bytes.
#[wasm_bindgen]
pub struct Merger {
    loader: Loader,
    keep: Option<Box<Keep<'static>>>,
}

#[wasm_bindgen]
impl Merger {
    /// With `build`, only the counts of the build whose hex ID starts so are taken.
    #[wasm_bindgen(constructor)]
    pub fn new(build: Option<String>, binaries: Option<Binaries>) -> Self {
        Self { loader: Loader::new(options(build, binaries), Rules::default()), keep: None }
    }

    /// A merger that takes binaries and source too, and merges timer files beside the counts.
    /// `keep` gets the binaries and source files that are inside archives.
    #[wasm_bindgen(js_name = forProject)]
    pub fn for_project(
        build: Option<String>,
        binaries: Option<Binaries>,
        #[wasm_bindgen(unchecked_param_type = "(path: string, pieces: Uint8Array[]) => void")]
        keep: Function,
    ) -> Self {
        let rules = Rules { purpose: Purpose::Project, ..Rules::default() };
        let keep = move |path: &str, _: Role, contents: &mut dyn Read| {
            let kept = keep.call2(&JsValue::NULL, &path.into(), &pieces(contents)?.into());
            kept.map(drop).map_err(|_| io::Error::other(format!("there is no room for {path}")))
        };
        Self { loader: Loader::new(options(build, binaries), rules), keep: Some(Box::new(keep)) }
    }

    /// A merger for the files of a project, which merges each build of this `kind` apart.
    #[wasm_bindgen(js_name = forEachBuild)]
    pub fn for_each_build(kind: &str, binaries: Option<Binaries>) -> Result<Self> {
        let (builds, kind) = (Builds::ApartIfKnown, Some(kind.parse()?));
        let options = MergeOptions { builds, kind, ..options(None, binaries) };
        let rules = Rules { purpose: Purpose::Project, ..Rules::default() };
        Ok(Self { loader: Loader::new(options, rules), keep: None })
    }

    /// Adds a profile, or the members of a zip or tar archive but those whose paths are in
    /// `except`. Returns how many inputs the account has gained.
    ///
    /// A bad file is entered in the account, and throws nothing. But if an archive proves bad once
    /// part of it is counted, this and `finish` throw: start again, and `reject` it.
    pub fn add(&mut self, path: &str, bytes: &[u8], except: Option<Vec<String>>) -> Result<usize> {
        let gained = self.offer(path, None, Ok((Cursor::new(bytes), bytes.len() as u64)), except);
        self.unless_failed(path, gained)
    }

    /// As `add`, for a large file: `read` is asked for one piece after another.
    #[wasm_bindgen(js_name = addStream)]
    pub fn add_stream(
        &mut self,
        path: &str,
        size: f64,
        #[wasm_bindgen(unchecked_param_type = "(start: number, end: number) => Uint8Array")]
        read: Function,
        except: Option<Vec<String>>,
    ) -> Result<usize> {
        let gained = self.take(path, None, size, Uint8Array::new_with_length(0), read, except);
        self.unless_failed(path, gained)
    }

    /// As `addStream`, for a file that may have been found in a `folder`, and whose `start` is at
    /// hand. It throws nothing, so ask `startAgain` after the last.
    pub fn take(
        &mut self,
        path: &str,
        folder: Option<String>,
        size: f64,
        start: Uint8Array,
        #[wasm_bindgen(unchecked_param_type = "(start: number, end: number) => Uint8Array")]
        read: Function,
        except: Option<Vec<String>>,
    ) -> usize {
        let reader = CallbackReader::new(read, size as u64, LARGEST_PIECE).starting_with(start);
        self.offer(path, folder, Ok((reader, size as u64)), except)
    }

    /// As `take`, for a file that cannot be read. It is rejected only if it may have had counts.
    #[wasm_bindgen(js_name = takeUnreadable)]
    pub fn take_unreadable(&mut self, path: &str, folder: Option<String>, reason: String) -> usize {
        self.offer::<CallbackReader>(path, folder, Err(Error::new(Cause::Unreadable, reason)), None)
    }

    /// Enters a file in the account as left out. Returns 1, the number of inputs gained.
    pub fn reject(&mut self, path: &str, reason: String) -> usize {
        self.loader.reject(path, Error::new(Cause::Unreadable, reason))
    }

    /// Whether something was counted that must not be: part of a bad archive, or a merge that came
    /// before its runs. If so, the merger is now empty. Add every file again, and it leaves that out.
    #[wasm_bindgen(js_name = startAgain)]
    pub fn start_again(&mut self) -> bool {
        self.loader.start_again()
    }

    /// Ends a merge `forEachBuild`, and frees this object. Returns a file for each build. Throws
    /// unless just `expected` inputs were counted.
    #[wasm_bindgen(js_name = finishEach)]
    pub fn finish_each(self, expected: usize) -> Result<Vec<Uint8Array>> {
        Ok(self
            .loader
            .finish_each(expected)?
            .iter()
            .map(|file| Uint8Array::from(&file[..]))
            .collect())
    }

    /// Ends the merge, and frees this object. Throws if `startAgain` was due.
    pub fn finish(self) -> Result<Profile> {
        Ok(Profile::new(self.loader.finish()?))
    }
}

impl Merger {
    fn offer<R: Read + Seek>(
        &mut self,
        path: &str,
        folder: Option<String>,
        file: profmill_analyzer::Result<(R, u64)>,
        except: Option<Vec<String>>,
    ) -> usize {
        let members =
            Members { except: except.as_deref().unwrap_or_default(), keep: self.keep.as_deref() };
        self.loader.add(Arrival { path, weight: 1, folder: folder.as_deref() }, || file, members)
    }

    fn unless_failed(&self, path: &str, gained: usize) -> Result<usize> {
        self.loader.failure_of(path).map_or(Ok(gained), |error| Err(error.into()))
    }
}

fn options(build: Option<String>, binaries: Option<Binaries>) -> MergeOptions {
    let builds = build.map_or(Builds::Together, |id| Builds::Matching(id.to_ascii_lowercase()));
    let correlators = binaries.unwrap_or_default().0.into();
    let counters = CounterOptions { correlators, ..CounterOptions::default() };
    MergeOptions { builds, counters, kind: None }
}

/// A binary may be too large for the module's memory, which never shrinks.
fn pieces(contents: &mut dyn Read) -> io::Result<Array> {
    let (pieces, mut piece) = (Array::new(), Vec::new());
    while contents.take(LARGEST_PIECE).read_to_end(&mut piece)? > 0 {
        pieces.push(&Uint8Array::from(&piece[..]));
        piece.clear();
    }
    Ok(pieces)
}
