//! Archives of objects, and the debug information of correlated builds.

use std::io::{Cursor, sink};

use profmill_analyzer::coverage::{Coverage, Mappings};
use profmill_analyzer::{Correlator, CounterMerge, ProbeList};

/// The input is an archive. If it is thin, each member is the ELF object that follows it.
pub fn check_archive(bytes: &[u8]) -> bool {
    if !bytes.starts_with(b"!<") {
        return false;
    }
    let object = bytes.windows(4).position(|start| start == b"\x7fELF");
    let end = object.filter(|_| bytes.starts_with(b"!<thin>")).unwrap_or(bytes.len());
    let (archive, object) = bytes.split_at(end);
    let mut mappings = Mappings::default();
    if let Ok(mapping) = mappings.read_with(Cursor::new(archive), |_| Ok(Cursor::new(object))) {
        mappings.add("archive".into(), mapping);
        _ = Coverage::new(mappings, &CounterMerge::default());
    }
    true
}

pub fn check_debug_info(bytes: &[u8]) -> bool {
    let correlator = Correlator::from_debug_info(bytes);
    if let Ok(probes) = ProbeList::read(bytes) {
        probes.write_yaml(&mut sink()).unwrap();
        let lacks_records =
            |error: profmill_analyzer::Error| error.to_string().contains("no profile");
        assert!(!correlator.is_err_and(lacks_records), "what is listed can be correlated");
    }
    profmill_analyzer::is_binary(bytes)
}
