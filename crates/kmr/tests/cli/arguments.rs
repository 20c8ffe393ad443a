//! Jobs with typed arguments, views, and programs that share cores.

use crate::support::Folder;

/// Each page of `result` is that of `source` times `factor`, plus both `offsets`.
const KERNELS: &str = r#"
buffers = [{ index = 0, pages = 1, format = "f32" }]
kernels.headers."handlers.h" = '''
#include "komorebi/device/km_args.hpp"
constexpr uint32_t kHandlerScale = 1;
struct ScaleArgs {
    km::In source;
    km::Out result;
    float factor;
    int32_t offsets[2];
};
'''
kernels.writer.source = '''
#include "handlers.h"
void kernel_main() {
    km::Writer writer;
    writer.run([&](const km_command_t& command) {
        const auto args = writer.arguments<ScaleArgs>(command);
        auto* values = reinterpret_cast<volatile float*>(get_write_ptr(0));
        for (uint32_t page = 0; page < args.source.pages; page++) {
            noc_async_read_page(page, args.source, get_write_ptr(0));
            noc_async_read_barrier();
            for (uint32_t i = 0; i < 1024; i++) {
                values[i] = values[i] * args.factor + args.offsets[0] + args.offsets[1];
            }
            noc_async_write_page(page, args.result, get_write_ptr(0));
            noc_async_write_barrier();
        }
        return true;
    });
}
'''
"#;

const ARGS: &str = r#"source = "x", result = "x", factor = 0.5, offsets = [1, -2]"#;

fn job(tensors: &str, args: &str) -> String {
    format!(
        "version = 1\n[[commands]]\nhandler = \"scale\"\nargs = {args}\n[tensors]\n{tensors}\n\
         [program]{KERNELS}"
    )
}

#[test]
fn programs_that_share_cores_take_typed_commands_on_views_in_the_order_of_their_tensors() {
    let job = format!(
        r#"version = 1
        [tensors]
        x = {{ shape = [64, 64], format = "f32", fill = 8 }}
        left = {{ view = "x", slice = {{ axis = 1, end = 32 }}, expect = {{ fill = 16 }} }}
        right = {{ view = "x", slice = {{ axis = 1, start = 32 }}, shape = [2, 32, 32], save = "r.npy" }}
        [[commands]]
        program = "first"
        handler = "scale"
        cores = 1
        wait = false
        args = {{ source = "left", result = "right", factor = 0.5, offsets = [1, -2] }}
        [[commands]]
        program = "second"
        handler = "scale"
        first = 1
        cores = 1
        args.source = "right"
        args.result = "left"
        args.factor = 3
        args.offsets = [7, 0]
        [[programs]]
        name = "first"{KERNELS}
        [[programs]]
        name = "second"{KERNELS}"#
    );
    let folder = Folder::new();
    folder.job(&job, "").succeeds();
    let (header, values) = folder.load("r.npy");
    assert!(header.contains("(2,32,32") && values == [3.0; 2048], "{header}");
}

#[test]
fn a_wrong_argument_is_refused_at_its_line_and_column() {
    let tensors = "x = { shape = [32, 64], format = \"f32\" }\n\
                   v = { view = \"x\", slice = { axis = 1, start = 32 } }";
    let folder = Folder::new();
    for (from, to, phrases) in [
        (" factor = 0.5,", "", ["error[argument]", "4:8", "`factor` is missing"]),
        ("factor", "factr", ["error[argument]", "4:38", "did you mean `factor`?"]),
        ("0.5", "true", ["error[argument]", "4:38", "is a `float`, and true is given"]),
        ("0.5", "1e-60", ["error[argument]", "4:38", "within the range of an f32"]),
        ("0.5", "\"x\"", ["error[argument]", "4:38", "a tensor is given"]),
        ("\"x\"", "3", ["error[argument]", "4:10", "give a tensor"]),
        ("1, -2", "1", ["error[argument]", "4:52", "give a list of 2"]),
        ("1, -2", "1, 2.5", ["error[argument]", "4:52", "give a whole number"]),
        ("\"x\"", "\"y\"", ["error[job]", "4:19", "there is no tensor `y`"]),
        ("0.5", "1979-05-27", ["error[job]", "4:47", "cannot stand here"]),
        ("0.5", "{ address = \"v\" }", ["error[job]", "4:47", "`v` is a slice"]),
    ] {
        folder.write("job.toml", job(tensors, &format!("{{ {} }}", ARGS.replacen(from, to, 1))));
        folder.kmr("check job.toml").fails(2, &phrases);
    }
    folder.job(&job(tensors, "[\"x\", 1]"), "").fails(2, &["job.toml:2:1", "give each by name"]);
    folder.job(&job(tensors, "7"), "").fails(2, &["job.toml:4:8", "a table of named arguments"]);
}

#[test]
fn a_wrong_view_is_refused_at_its_line() {
    let folder = Folder::new();
    for (view, problem) in [
        ("view = \"x\", slice = { axis = 1, start = 5 }", "error[view]"),
        ("view = \"x\", shape = [64, 32]", "error[view]"),
        ("view = \"x\", fill = 1", "a view has no `fill` of its own"),
        ("view = \"v\"", "a view comes after its tensor"),
        ("view = \"xx\"", "no tensor above is `xx`"),
        ("shape = [1], slice = { axis = 0 }", "`slice` is for a view"),
    ] {
        let tensors = format!("x = {{ shape = [32, 64], format = \"f32\" }}\nv = {{ {view} }}");
        folder
            .job(&job(&tensors, &format!("{{ {ARGS} }}")), "")
            .fails(2, &["job.toml:7:", problem]);
    }
}

#[test]
fn a_default_format_that_clashes_is_found_through_a_typed_argument_and_a_view() {
    let tensors = "whole = { shape = [32, 32] }\nx = { view = \"whole\" }";
    let job = job(tensors, &format!("{{ {ARGS} }}")) + "kernels.compute.source = ''";
    Folder::new().job(&job, "").fails(2, &["job.toml:6:", "`whole` is bf16 by default"]);
}
