//! Runs each target on the inputs in `fuzz/found` that once made it fail.
#![allow(clippy::unwrap_used)]

use std::path::{Path, PathBuf};

use caslet_fuzzing::TARGETS;

fn fuzz_folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fuzz")
}

#[test]
fn inputs_that_once_failed_pass() {
    for folder in fuzz_folder().join("found").read_dir().unwrap() {
        let folder = folder.unwrap();
        let named = TARGETS.iter().find(|(name, _)| folder.file_name() == *name);
        for file in folder.path().read_dir().unwrap() {
            let path = file.unwrap().path();
            println!("{}", path.display());
            named.unwrap().1(&std::fs::read(path).unwrap());
        }
    }
}

#[test]
fn each_target_has_its_program() {
    let read = |name: &str| std::fs::read_to_string(fuzz_folder().join(name)).unwrap();
    for (name, target) in TARGETS {
        target(b"");
        let program = format!("targets/{name}.rs");
        assert!(read("Cargo.toml").contains(&program));
        assert!(read(&program).contains(&format!("caslet_fuzzing::{name}(input)")));
    }
}
