use profmill_analyzer::{Function, Profile};

/// A profile's records without what llvm-profdata leaves to the order of its inputs: the order
/// of records and of tied values, and how the counts of uninstrumented targets are paired up.
pub fn comparable(profile: Profile) -> Vec<Function> {
    let mut functions = profile.functions;
    functions.sort_by(|a, b| (&a.name, a.hash).cmp(&(&b.name, b.hash)));
    let extras = functions.iter_mut().filter_map(|function| function.extras.as_mut());
    for sites in extras.flat_map(|extras| &mut extras.sites) {
        sites.values.sort_by_key(|seen| (seen.site, seen.value));
        sites.values.dedup_by(|repeat, first| {
            let same = (repeat.site, repeat.value) == (first.site, first.value);
            first.count += if same { repeat.count } else { 0 };
            same
        });
    }
    functions
}
