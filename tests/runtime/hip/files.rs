//! What device files hold, and what becomes of earlier ones.

use profmill_layout::{PointerWidth, RawVersion};

use super::rig::{GFX90A, Rig};

#[test]
fn the_architecture_follows_the_hosts_binary_id() {
    let rig = Rig::new("kernels first; programs first.o");
    let version = RawVersion::find(11).unwrap();
    for (host, option) in [(&[0xab, 0xcd, 0xef][..], "0xabcdef"), (&[], "none")] {
        rig.run(&format!(
            "link_ours ours driver.o first.o libamdhip64.so -Wl,--build-id={option}
             ./ours first 2 device 1 first 2 device 2 first 2"
        ));
        for (architecture, wave_size) in [(GFX90A, 64), ("gfx1100", 32)] {
            let mut ids = Vec::new();
            for id in
                [host, format!("hip:{architecture}").as_bytes()].iter().filter(|id| !id.is_empty())
            {
                ids.extend(id.len().to_le_bytes().iter().chain(*id));
                ids.resize(ids.len().next_multiple_of(8), 0);
            }
            let file = rig.0.read(&format!("out/{architecture}.p"));
            let (found, record) = file[version.header_size()..].split_at(ids.len());
            assert_eq!((&file[16..24], found), (&ids.len().to_le_bytes()[..], &ids[..]));
            assert_eq!(record[version.record(PointerWidth::Bits64).wave_size.unwrap()], wave_size);
        }
    }
}

#[test]
fn a_run_replaces_a_device_file_when_it_replaces_the_hosts() {
    let rig = Rig::new(
        "kernels first; programs first.o; clang-23 $KIND -w driver.o libamdhip64.so -o plain $(profmill flags clang)",
    );
    for (script, expected) in [
        ("./ours first 8; ./ours first 2", 2),
        ("./ours first 8; ./ours", 8),
        ("export LLVM_PROFILE_FILE=out/p%c; ./ours first 8; ./ours first 2", 2),
        ("./ours first 8; ./ours write system './ours first 4' first 2", 6),
        ("./ours first 8; ./ours first 2 collect system './ours first 4' first 16", 22),
        ("./ours first 8; ./plain system './ours first 2' system './ours first 4'", 6),
        ("mkdir out; echo rubbish >out/$GFX90A.p; ./ours first 2", 2),
    ] {
        rig.run(&format!("GFX90A={GFX90A}; {script}"));
        assert_eq!(rig.blocks("first"), Some(expected), "{script}");
    }
    rig.run("mkdir out; ln -s /dev/null out/null; LLVM_PROFILE_FILE=out/null ./ours first 2");
    assert_eq!(rig.files(), ["null"]);
}

/// Large enough for a merge to go through all its forms.
#[test]
fn racing_runs_sum_in_a_pool() {
    let rig = Rig::new("many_kernels 300; programs first.o");
    for runs in 1..=4 {
        rig.run(&format!(
            "for run in $(seq {runs}); do LLVM_PROFILE_FILE=out/%m ./ours first 2 & done; wait"
        ));
        let functions = rig.functions("gfx");
        assert_eq!((rig.files().len(), functions.len()), (2, 302));
        for (name, counted) in functions.iter().filter(|(name, _)| !name.ends_with("_idle")) {
            let counters = vec![2 * runs, 2 * runs * (1 + name.len() as u64)];
            assert_eq!(
                (&counted.counters, &counted.uniform),
                (&counters, &vec![runs; 2]),
                "{name}"
            );
        }
    }
}
