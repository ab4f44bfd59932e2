//! Timer files that no program wrote, and a plain view of what `profmill times` makes of them.

use std::collections::BTreeMap;

use profmill_layout::times::{Binary, Body, Header, NO_PARENT, Path};
use serde_json::Value;

/// One run of the program `/nowhere/app`, whose ID is eight times `build`. Each of `stacks` is the
/// offsets from the outermost function in, then the calls and the self time of the last.
pub fn timer_file(build: u8, stacks: &[(&[u64], u64, u64)]) -> Vec<u8> {
    let mut paths = vec![Path { parent: NO_PARENT, calls: 1, ..Path::default() }];
    for &(offsets, calls, self_ns) in stacks {
        for (depth, &offset) in offsets.iter().enumerate() {
            let parent = if depth == 0 { 0 } else { paths.len() as u32 - 1 };
            let (calls, self_ns) =
                if depth + 1 == offsets.len() { (calls, self_ns) } else { (0, 0) };
            paths.push(Path { parent, offset, calls, self_ns, ..Path::default() });
        }
    }
    let name = b"/nowhere/app";
    let mut body = Body { binaries: 1, paths: paths.len() as u32 }.encode().to_vec();
    body.extend(Binary { id_size: 8, path_size: name.len() as u32 }.encode());
    body.extend([build; 8].iter().chain(name));
    body.extend(paths.iter().flat_map(Path::encode));
    [&Header::new(Header::SIZE, body.len()).encode()[..], &body].concat()
}

/// A field of each node in the output of `profmill times --json`, by `outer;inner` names.
pub fn by_stack(tree: &Value, field: &str) -> BTreeMap<String, u64> {
    let number = |value: &Value| value.as_u64().expect("a number");
    let (mut stacks, mut fields) = (Vec::<String>::new(), BTreeMap::new());
    for node in tree["nodes"].as_array().expect("a list") {
        let name = &tree["functions"][number(&node["function"]) as usize]["demangled"];
        let name = name.as_str().expect("a name");
        let above = node["parent"].as_u64().map(|parent| &stacks[parent as usize]);
        let stack = above.map_or(name.to_owned(), |above| format!("{above};{name}"));
        *fields.entry(stack.clone()).or_default() += number(&node[field]);
        stacks.push(stack);
    }
    fields
}

/// A field of each function in that output, by name.
pub fn by_function(tree: &Value, field: &str) -> BTreeMap<String, u64> {
    let mut fields = BTreeMap::new();
    for function in tree["functions"].as_array().expect("a list") {
        let name = function["demangled"].as_str().expect("a name");
        *fields.entry(name.to_owned()).or_default() += function[field].as_u64().expect("a number");
    }
    fields
}
