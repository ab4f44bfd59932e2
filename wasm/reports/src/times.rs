use profmill_analyzer::explore::Timed;
use profmill_analyzer::timers::{self, SymbolTable, Times};
use profmill_analyzer::words::some_of;
use profmill_analyzer::{Account, BuildId, Cause, Error, Family, Fate, Input, input};
use wasm_bindgen::prelude::*;

use crate::Result;
use crate::bridge::{from_js, to_js};

/// Adds up timer files. The binaries that name their functions come after them.
#[wasm_bindgen]
#[derive(Default)]
pub struct TimesMerger {
    times: Times,
    inputs: Vec<Input>,
    binaries: Vec<Vec<u8>>,
}

#[wasm_bindgen]
impl TimesMerger {
    #[wasm_bindgen(constructor)]
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a timer file. A bad one is entered in the account, and throws nothing.
    pub fn add(&mut self, path: String, bytes: &[u8]) {
        let fate = match input::open(bytes, &[Family::Timers]) {
            Ok(opened) => opened.map_or(Fate::Empty, |(plain, _)| self.times.add(&plain, 1)),
            Err(error) => Fate::Rejected(error),
        };
        self.inputs.push(Input { path, weight: 1, fate });
    }

    /// Enters a file in the account as left out.
    pub fn reject(&mut self, path: String, reason: String) {
        let fate = Fate::Rejected(Error::new(Cause::Unreadable, reason));
        self.inputs.push(Input { path, weight: 1, fate });
    }

    /// The fate of each timer file, in the order added.
    #[wasm_bindgen(unchecked_return_type = "Account")]
    pub fn account(&self) -> Result<JsValue> {
        let inputs = self.inputs.clone();
        to_js(&Account { inputs, ..Account::default() })
    }

    /// The build IDs of the programs and libraries that ran, in hex.
    #[wasm_bindgen(unchecked_return_type = "string[]")]
    pub fn builds(&self) -> Result<JsValue> {
        to_js(&Vec::from_iter(self.times.binaries().map(|(id, _)| id)))
    }

    /// Takes the names in a program, library or debug file. Throws if it is not one that ran.
    #[wasm_bindgen(js_name = addBinary)]
    pub fn add_binary(&mut self, path: &str, bytes: Vec<u8>) -> Result<()> {
        let refuse = |cause: &dyn std::fmt::Display| JsError::new(&format!("{path}: {cause}"));
        let id = SymbolTable::id_of(&bytes).map_err(|error| refuse(&error))?;
        if self.times.binaries().all(|(ran, _)| *ran != id) {
            let name = |(id, path): (&BuildId, &[u8])| format!("{id} ({})", path.escape_ascii());
            let ran = some_of(&Vec::from_iter(self.times.binaries().map(name)));
            return Err(refuse(&format_args!("it is build {id}, but the times are of {ran}")));
        }
        self.binaries.push(bytes);
        Ok(())
    }

    /// Names the functions, folds their clones, and frees this object.
    pub fn finish(self) -> Result<CallTree> {
        let symbols = self.binaries.iter().map(|bytes| SymbolTable::parse(bytes));
        let symbols = symbols.collect::<profmill_analyzer::Result<Vec<_>>>()?;
        Ok(CallTree(Timed::new(timers::CallTree::new(
            &self.times,
            &symbols,
            timers::Clones::Folded,
        ))))
    }
}

/// The merged calls of all threads and runs.
#[wasm_bindgen]
pub struct CallTree(Timed);

#[wasm_bindgen]
impl CallTree {
    /// Its totals, and what a reader must know to trust them.
    #[wasm_bindgen(unchecked_return_type = "TimesOutline")]
    pub fn outline(&self) -> Result<JsValue> {
        to_js(&self.0.outline())
    }

    /// Up to `limit` functions from `offset` on.
    #[wasm_bindgen(unchecked_return_type = "Page<TimedRow>")]
    pub fn functions(
        &self,
        #[wasm_bindgen(unchecked_param_type = "TimesQuery")] query: JsValue,
        offset: usize,
        limit: usize,
    ) -> Result<JsValue> {
        to_js(&self.0.functions(&from_js(&query)?, offset, limit))
    }

    /// The frames of a flame graph.
    #[wasm_bindgen(unchecked_return_type = "Flame")]
    pub fn flame(
        &self,
        #[wasm_bindgen(unchecked_optional_param_type = "FlameQuery")] query: JsValue,
    ) -> Result<JsValue> {
        to_js(&self.0.flame(&from_js(&query)?))
    }

    /// The node in which the function with this `index` has the most time.
    #[wasm_bindgen(js_name = heaviestNode)]
    pub fn heaviest_node(&self, index: u32) -> Option<u32> {
        self.0.heaviest_node(index)
    }

    /// What `profmill times` writes.
    pub fn write(
        &self,
        #[wasm_bindgen(unchecked_param_type = "TimesFormat")] format: JsValue,
    ) -> Result<Vec<u8>> {
        Ok(self.0.write(from_js(&format)?)?)
    }
}
