//! Writes coverage mappings that no compiler would, inside the simplest binary: a wasm module.

use profmill_analyzer::Name;

/// A function's record. `words` are its files, expressions and regions.
pub struct Mapped {
    pub name: String,
    pub hash: u64,
    pub words: Vec<u64>,
}

/// A module of one translation unit with `files`, the first of which is its folder.
pub fn module(version: u32, files: &[&str], functions: &[Mapped]) -> Vec<u8> {
    let paths: Vec<u8> = files.iter().flat_map(|file| sized(file.as_bytes())).collect();
    let list = [ulebs(&[files.len() as u64, paths.len() as u64, 0]), paths].concat();
    let header = [0, list.len() as u32, 0, version - 1].map(u32::to_le_bytes).concat();
    let md5 = |bytes: &[u8]| Name::new(bytes.to_vec()).md5().to_le_bytes();

    let mut records = Vec::new();
    for Mapped { name, hash, words } in functions {
        let data = ulebs(words);
        records.extend(md5(name.as_bytes()));
        records.extend((data.len() as u32).to_le_bytes());
        records.extend([&hash.to_le_bytes()[..], &md5(&list), &data].concat());
        records.resize(records.len().next_multiple_of(8), 0);
    }
    let names: Vec<&str> = functions.iter().map(|function| &function.name[..]).collect();
    let names = names.join("\x01").into_bytes();
    let names = [ulebs(&[names.len() as u64, 0]), names].concat();

    let section = |id: u8, parts: &[&[u8]]| [vec![id], sized(&parts.concat())].concat();
    let custom = |name: &str, bytes: &[u8]| section(0, &[&sized(name.as_bytes()), bytes]);
    let (data_section, data_names, one_passive_segment, names_segment_0) = (11, 9, [1, 1], [1, 0]);
    [
        b"\0asm\x01\0\0\0".to_vec(),
        section(data_section, &[&one_passive_segment, &sized(&names)]),
        custom("__llvm_covmap", &[header, list].concat()),
        custom("__llvm_covfun", &records),
        custom("name", &section(data_names, &[&names_segment_0, &sized(b"__llvm_prf_names")])),
    ]
    .concat()
}

fn sized(bytes: &[u8]) -> Vec<u8> {
    [&ulebs(&[bytes.len() as u64]), bytes].concat()
}

fn ulebs(numbers: &[u64]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for &number in numbers {
        leb128::write::unsigned(&mut bytes, number).expect("a vector takes any bytes");
    }
    bytes
}
