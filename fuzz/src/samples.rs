//! Sample profiles, in LLVM's formats and in GCC's.

use std::io::sink;

use profmill_analyzer::input::identify;
use profmill_analyzer::samples::{self, SampleFormat, SampleOverlapOptions, Samples, SamplesJson};
use profmill_analyzer::{Family, Format, Merged, Merger, read_samples};

use crate::counters::can_be_explored;

pub fn is_binary(bytes: &[u8]) -> bool {
    let format = identify("", bytes).format(bytes);
    matches!(format, Ok(Some(Format::SampleBinary | Format::SampleExtBinary)))
}

pub fn check(bytes: &[u8]) -> bool {
    let Ok((samples, format)) = read_samples(bytes) else {
        return matches!(identify("", bytes).format(bytes), Ok(Some(format)) if format.family() == Family::Samples);
    };
    samples::show(&samples, None, &mut sink()).unwrap();
    serde_json::to_writer(sink(), &SamplesJson::new(&samples, None)).unwrap();
    if format == SampleFormat::Text {
        assert!(write(&samples, format).is_some(), "what was read as text can be written as text");
    }
    can_be_explored(bytes);

    let Some(doubled) = merge(bytes, &[2]) else { return true };
    assert_eq!(merge(bytes, &[1, 1]).as_ref(), Some(&doubled), "a weight is a repeat");
    let every_function = SampleOverlapOptions { value_cutoff: Some(0), ..Default::default() };
    // Folding may leave a function of another kind first, which is refused.
    _ = samples::overlap(("base", &samples), ("test", &doubled), &every_function, &mut sink());
    for format in [
        SampleFormat::Text,
        SampleFormat::Gcc1,
        SampleFormat::Gcc3,
        SampleFormat::Binary,
        SampleFormat::ExtBinary,
    ] {
        // No format holds everything, and each says so.
        let Some(written) = write(&doubled, format) else { continue };
        let (back, _) = read_samples(&written).expect("what was written can be read");
        if format == SampleFormat::Text {
            assert!(write(&back, format) == Some(written), "text is read as it was written");
        }
    }
    true
}

fn merge(bytes: &[u8], weights: &[u64]) -> Option<Samples> {
    let merger = Merger::default();
    weights.iter().for_each(|&weight| _ = merger.add(bytes, weight));
    let mut merged = merger.finish().ok()?.into_one();
    merged.fold_clones();
    if let Merged::Samples(merge) = merged { Some(merge.samples) } else { None }
}

fn write(samples: &Samples, format: SampleFormat) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    samples::write(samples, format, &mut bytes).ok().map(|()| bytes)
}
