#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| caslet_fuzzing::casl(input));
