//! `kmr run --seeds`.

use crate::support::{Folder, Ran};

/// The writer copies a word that the reader sets, and only luck makes the reader first.
const LUCKY: &str = r#"
version = 1

[program]
semaphores = [0]
compile_args = { writer = ["out"] }
kernels.reader.source = """
void kernel_main() { noc_semaphore_set(reinterpret_cast<volatile uint32_t*>(get_semaphore(0)), 7); }"""
kernels.writer.source = """
void kernel_main() {
    auto* word = reinterpret_cast<volatile uint32_t*>(get_semaphore(0));
    const auto out = TensorAccessor(TensorAccessorArgs<0>(), get_arg_val<uint32_t>(0));
    for (uint32_t step = 0; step < 20; step++) (void)*word;
    if (get_arg_val<uint32_t>(1)) noc_semaphore_wait(word, 7);
    noc_inline_dw_write(out.get_noc_addr(0), *word);
    noc_async_write_barrier();
}"""

[tensors]
out = { shape = [1], format = "u32", layout = "row", RESULT }

[[launches]]
cores = 1
args = { writer = ["out", WAITS] }
"#;

fn folder(result: &str, waits: &str) -> Folder {
    let folder = Folder::new();
    folder.write("job.toml", LUCKY.replace("RESULT", result).replace("WAITS", waits));
    folder
}

fn failing_seed(ran: &Ran) -> u64 {
    ran.json()["error"]["seed"].as_u64().unwrap()
}

#[test]
fn the_first_failing_seed_is_named_and_replays() {
    let folder = folder("expect = { fill = 7 }", "0");
    folder.kmr("run job.toml").succeeds();
    let seed = failing_seed(&folder.kmr("run job.toml --seeds 60 --json"));
    let replay = format!("`--seed {seed}`");
    folder.kmr("run job.toml --seeds 60").fails(1, &["misses its expectation", &replay]);
    folder.kmr(&format!("run job.toml --seed {seed}")).fails(1, &["misses its expectation"]);
    for earlier in 1..seed {
        folder.kmr(&format!("run job.toml --seed {earlier}")).succeeds();
    }
}

#[test]
fn a_saved_tensor_must_be_the_same_under_every_seed() {
    let lucky = folder("save = \"out.npy\"", "0");
    lucky.kmr("run job.toml --seeds 60").fails(1, &["`out` has other values than with seed 1"]);
    let right = folder("save = \"out.npy\"", "1");
    let ran = right.kmr("run job.toml --seeds 20 --seed 5").succeeds();
    assert!(ran.stdout.contains("no fault under seeds 5 to 24") && ran.stdout.contains("wrote"));
    right.kmr("run job.toml --seeds 0").fails(2, &["from 1"]);
}
