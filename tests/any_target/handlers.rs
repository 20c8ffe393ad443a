//! A handler's name gives the number that the C++ compiler gives it, or the program is refused.

use std::fs;

use komorebi::{Error, Kernel, Kernels, Program, ProgramBuilder};
use test_support::{any_target, stored, storing};

/// A program whose writer is `before`, and then stores `value`.
fn program(header: &str, before: &str, value: &str) -> ProgramBuilder {
    let writer = format!("{before}\n{}", storing(&format!("uint32_t({value})")));
    let kernels = Kernels::new().source(Kernel::Writer, writer).header("handlers.h", header);
    Program::builder("named").kernels(kernels)
}

const INCLUDE: &str = "#include \"handlers.h\"";
const CONDITIONAL: &str =
    "enum { kHandlerLoad = 1,\n#if LEVEL\nkHandlerDump,\n#endif\nkHandlerAdd };";

#[test]
fn conditions_scopes_and_attributes_give_the_compilers_numbers() {
    let header = format!(
        "\u{feff}{CONDITIONAL}\r\nconstexpr uint32_t kBase = 10;
        namespace cb {{ constexpr uint32_t kBase = 20, kHandlerInner = kBase; }}
        namespace {{ enum class Job {{ kHandlerOld [[deprecated]] = kBase, kHandlerNew }}; }}
        struct Jobs {{ static constexpr uint32_t kHandlerMember = cb::kBase + 1; }};"
    );
    let sum = "kHandlerAdd + cb::kHandlerInner + int(Job::kHandlerNew) + Jobs::kHandlerMember";
    let builder = program(&header, INCLUDE, sum).define("LEVEL", 1);
    let built = builder.clone().build().unwrap();
    let numbers = ["add", "inner", "new", "member"].map(|name| built.handler(name).unwrap());
    assert_eq!(numbers, [3, 20, 11, 21]);
    let session = any_target().open().unwrap();
    assert_eq!(stored(&session, builder).unwrap(), numbers.iter().sum::<u32>());

    let kernels = Kernels::new().header("handlers.h", header).source(Kernel::Writer, storing("7"));
    assert_eq!(stored(&session, Program::builder("apart").kernels(kernels)).unwrap(), 7);
    assert_eq!(session.warnings(), []);
}

#[test]
fn a_handler_that_only_some_kernels_see_has_a_name() {
    let header = "#ifdef COMPILE_FOR_NCRISC\nconstexpr uint32_t kHandlerWrite = 3;\n#endif
        #ifndef COMPILE_FOR_TRISC\nconstexpr uint32_t kHandlerMove = 4;\n#endif";
    let builder = program(header, INCLUDE, "kHandlerWrite + kHandlerMove");
    let built = builder.clone().build().unwrap();
    assert_eq!(["write", "move"].map(|name| built.handler(name).unwrap()), [3, 4]);
    assert_eq!(stored(&any_target().open().unwrap(), builder).unwrap(), 7);
}

#[test]
fn a_number_that_the_compiler_does_not_confirm_is_refused_with_its_line() {
    let session = any_target().open().unwrap();
    let kernels_own_macro = program(CONDITIONAL, &format!("#define LEVEL 1\n{INCLUDE}"), "1");
    let never_included = program(&CONDITIONAL.replace("LEVEL", "NOC_INDEX + 1 > 1"), "", "1");
    for builder in [kernels_own_macro.clone(), never_included] {
        let error = session.compile(&builder.build().unwrap()).unwrap_err();
        assert!(matches!(error, Error::Program { .. }), "{error}");
        assert!(error.to_string().contains("handlers.h:5: handler `add` was read as 2"), "{error}");
    }
    assert_eq!(stored(&session, kernels_own_macro.handler("add", 3)).unwrap(), 1);
}

#[test]
fn a_header_that_is_edited_after_the_program_is_built_is_noticed_at_the_load() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name, text: &str| fs::write(folder.path().join(name), text).unwrap();
    write("writer.cpp", &format!("{INCLUDE}\n{}", storing("kHandlerGo")));
    write("handlers.h", "constexpr uint32_t kHandlerGo = 1;");
    let program = Program::builder("edited").kernels(folder.path()).build().unwrap();
    write("handlers.h", "constexpr uint32_t kHandlerGo = 2;");
    let error = any_target().open().unwrap().load(&program).unwrap_err().to_string();
    assert!(
        error.contains("handler `go` was read as 1") && error.contains("build it again"),
        "{error}"
    );
}

#[test]
fn a_kernels_own_mistake_is_not_blamed_on_the_header() {
    let session = any_target().open().unwrap();
    let compile = |builder: ProgramBuilder| session.compile(&builder.build().unwrap()).unwrap_err();
    let kernels =
        Kernels::new().source(Kernel::Writer, format!("{INCLUDE}\nvoid kernel_main() {{"));
    let error =
        compile(Program::builder("open").kernels(kernels.header("handlers.h", CONDITIONAL)));
    assert!(
        matches!(error, Error::Compile { .. }) && !error.to_string().contains("confirm"),
        "{error}"
    );

    let error = compile(program("uint32_t kHandlerGo = 1;", INCLUDE, "1")).to_string();
    assert!(error.contains("cannot confirm") && error.contains("`constexpr`"), "{error}");
}

#[test]
fn a_file_in_utf_16_is_read_for_names_and_refused_as_such_if_a_kernel_needs_it() {
    let folder = tempfile::tempdir().unwrap();
    let wide = |name, text: &str| {
        let bytes = Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
        fs::write(folder.path().join(name), bytes).unwrap();
    };
    let plain = |text: String| fs::write(folder.path().join("writer.cpp"), text).unwrap();
    let compile = || -> komorebi::Result<Option<u32>> {
        let program = Program::builder("wide").kernels(folder.path()).build()?;
        any_target().open()?.compile(&program).map(|()| program.handler("go"))
    };
    let assert_refused = |name: &str| {
        let error = compile().unwrap_err().to_string();
        assert!(error.contains(&format!("{name}: ")) && error.contains("is in UTF-16"), "{error}");
    };
    wide("handlers.h", "\u{feff}constexpr int kHandlerGo = 4;\r\n");
    plain(storing("1"));
    assert_eq!(compile().unwrap(), Some(4));
    plain(format!("{INCLUDE}\n{}", storing("kHandlerGo")));
    assert_refused("handlers.h");
    wide("writer.cpp", &format!("\u{feff}{}", storing("1")));
    assert_refused("writer.cpp");
    wide("handlers.h", "constexpr int kHandlerGo = 4;");
    assert_refused("handlers.h");
}
