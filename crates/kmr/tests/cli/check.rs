//! `kmr check`.

use serde_json::json;

use crate::support::Folder;

/// It would crash if it ran.
const READER: &str = r#"#include "api/dataflow/dataflow_api.h"
void kernel_main() {
    constexpr auto pages = TensorAccessorArgs<1>();
    noc_async_read_page(0, TensorAccessor(pages, 0), 0);
    __builtin_trap();
}
"#;

const JOB: &str = r#"version = 1
program = { name = "p", kernels = "kernels", compile_args.reader = [7, "t"], handlers.go = 1 }
tensors.t = { shape = [1], save = "t.npy" }
commands = [{ handler = "go" }]
"#;

#[test]
fn a_job_or_a_folder_is_compiled_and_nothing_runs() {
    let folder = Folder::new();
    folder.write("kernels/reader.cpp", READER);
    folder.write("job.toml", JOB);
    assert_eq!(folder.kmr("check kernels").succeeds().stdout, "`kernels` compiles for emulator\n");
    assert_eq!(folder.kmr("check job.toml --json").succeeds().json()["compiled"], json!(["p"]));
    assert_eq!(folder.names(), ["job.toml", "kernels"]);

    folder.write("job.toml", JOB.replace("\"go\"", "\"goo\""));
    folder.kmr("check job.toml").fails(2, &["did you mean `go`?", "job.toml:4:"]);
    folder.kmr("check .").fails(2, &["has none of reader.cpp"]);
}

#[test]
fn what_the_target_lacks_is_named() {
    let folder = Folder::new();
    folder.write("writer.cpp", "void kernel_main() { levitate_tile(0); }");
    folder.kmr("check .").fails(1, &["writer.cpp:1", "the emulator target lacks `levitate_tile`"]);
}
