//! The host lays out typed arguments as the kernels read them, or the program is refused.

use std::fs;

use komorebi::{Command, Error, Kernel, Kernels, Program, ProgramBuilder, include_kernels};
use test_support::any_target;

const HEADER: &str = "#include \"komorebi/device/km_args.hpp\"
    namespace app {
    constexpr uint32_t kHandlerAdd = 1;
    struct AddArgs {
        bool negate;
        uint32_t terms[2];
    #ifdef MORE
        uint32_t more;
    #endif
    };
    }";

const WRITER: &str = "#include \"handlers.h\"
    void kernel_main() {
        km::Writer writer;
        writer.run([&](const km_command_t& command) {
            const auto args = writer.arguments<app::AddArgs>(command);
            writer.result(1000 * km::handler(command) + args.terms[0] + args.terms[1]);
            return true;
        });
    }";

/// `before` comes before the writer's `#include`. The reader has typed arguments, but not these.
fn program(before: &str) -> ProgramBuilder {
    let reader = "#include \"komorebi/device/km_args.hpp\"
        void kernel_main() { km::Reader().run([](const km_command_t&) {}); }";
    let kernels = Kernels::new()
        .header("handlers.h", HEADER)
        .source(Kernel::Reader, reader)
        .source(Kernel::Writer, format!("{before}\n{WRITER}"));
    Program::builder("typed").kernels(kernels).cores(0..1)
}

#[test]
fn a_handler_that_is_given_another_number_keeps_its_arguments_and_wrong_ones_are_refused() {
    let session = any_target().open().unwrap();
    let run = session.load(&program("").handler("add", 5).build().unwrap()).unwrap();
    let add = Command::new("add").result().arg("negate", false);
    assert_eq!(run.call(add.clone().arg("terms", [40, 2])).unwrap().result(), Some(5042));
    for (command, code, problem) in [
        (add.clone(), "argument", "`terms` is missing"),
        (add.clone().arg("term", [1, 2]), "argument", "did you mean `terms`?"),
        (add.clone().arg("terms", [1, 2, 3]), "argument", "give a list of 2"),
        (add.clone().arg("terms", [1, -2]), "argument", "-2 is given"),
        (add.clone().args([1, 2]), "command", "give each by name"),
        (add.built_for("{ bool negate; }"), "command", "build the Rust program again"),
    ] {
        let error = run.submit(command).unwrap_err();
        assert!(error.code() == code && error.to_string().contains(problem), "{error:?}");
    }
}

#[test]
fn a_layout_that_the_compiler_does_not_confirm_is_refused_with_its_line() {
    let session = any_target().open().unwrap();
    let retyped = "#include \"komorebi/device/km_args.hpp\"\n#define bool uint8_t";
    for (before, problem) in [
        ("#define MORE", "handlers.h:4: `AddArgs` was read as the 12 bytes"),
        (retyped, "handlers.h:5: `AddArgs` was read to have `bool negate` at byte 0"),
        (&retyped.replace("define bool uint8_t", "pragma pack(1)"), "handlers.h:6: "),
    ] {
        let kernels = Kernels::new().header("handlers.h", HEADER).source(
            Kernel::Writer,
            format!("{before}\n#include \"handlers.h\"\n#undef bool\nvoid kernel_main() {{}}"),
        );
        let program = Program::builder("misread").kernels(kernels).build().unwrap();
        let error = session.launch(&program, test_support::PATIENCE).unwrap_err();
        assert!(matches!(error, Error::Program { .. }), "{error}");
        assert!(error.to_string().contains(problem), "{error}");
    }
}

#[test]
fn a_struct_that_has_changed_since_the_host_read_it_is_refused_at_the_load() {
    let (session, folder) = (any_target().open().unwrap(), tempfile::tempdir().unwrap());
    let write = |name, text: &str| fs::write(folder.path().join(name), text).unwrap();
    let refused = |program: &Program, problem: &str| {
        let error = session.load(program).unwrap_err().to_string();
        assert!(error.contains(problem), "{error}");
    };
    write("writer.cpp", WRITER);
    write("handlers.h", HEADER);
    let built = Program::builder("edited").kernels(folder.path()).build().unwrap();
    // The new field lies in padding, so no size or offset changes.
    write("handlers.h", &HEADER.replace("negate", "negate, round"));
    refused(&built, "handlers.h:4: `AddArgs` is `{ bool negate; bool round; uint32_t terms[2]; }`");

    let recorded = &[("AddArgs", "{ bool negate; uint32_t terms[2]; }")];
    let old = Program::builder("old").kernels(Kernels::folder(folder.path()).built_with(recorded));
    refused(&old.clone().build().unwrap(), "when this Rust program was built; build it again");
    write("handlers.h", "");
    refused(&old.build().unwrap(), "has no handler that takes `AddArgs`");

    let included = format!("{:?}", include_kernels!("tests/emulator/checks/kernels/arguments"));
    assert!(included.contains(r#"("WriteArgs", "{ km::In source; km::Out result;"#), "{included}");
}
