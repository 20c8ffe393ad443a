//! Holds the table of the kernel API to what the target compiles.

use std::{collections::BTreeSet, fmt::Write};

use komorebi::{Buffer, Error, Format, Kernel, Kernels, Program, Result, Session, Target};
use komorebi_kernel_api::{Entry, Table};

use super::session;

/// A value for a template parameter that has no default.
fn sample(row: &Entry, parameter: &str) -> Option<&'static str> {
    let integers = row.get("requires").is_some_and(|it| it.contains("is_sfpu_integer"));
    Some(match parameter {
        "typename T" => "uint32_t",
        "typename Args" => "decltype(args_of(TensorAccessor(TensorAccessorArgs<0>(), 0)))",
        "typename Accessor" => "decltype(TensorAccessor(TensorAccessorArgs<0>(), 0))",
        "DataFormat format" if integers => "DataFormat::Int32",
        "DataFormat format" => "DataFormat::Float32",
        "EltwiseBinaryType type" => "EltwiseBinaryType::ELWADD",
        "EltwiseBinaryReuseDestType reuse" => "EltwiseBinaryReuseDestType::DEST_TO_SRCA",
        "BroadcastType part" => "BroadcastType::ROW",
        "PoolType pool" => "PoolType::SUM",
        "ReduceDim dim" => "ReduceDim::REDUCE_COL",
        "MathFidelity fidelity" => "MathFidelity::HiFi4",
        "p_dim_stride_target shape" => "p_dim_stride_target::IGNORE",
        "DataCopyType path" => "DataCopyType::A2D",
        "uint32_t stalled" => "p_stall::STALL_SYNC",
        "bool fp32" => "DST_ACCUM_MODE",
        "uint32_t from_code" => "uint32_t(DataFormat::Float32)",
        "uint32_t to_code" => "uint32_t(DataFormat::Float16_b)",
        "uint32_t width" => "2",
        _ if parameter.starts_with("bool ") => "true",
        _ => return None,
    })
}

/// The one of compute's three processors that has this function on a card, if not all do.
fn processor(row: &Entry) -> Option<String> {
    if row.get("namespace") == Some("ckernel::sfpu") {
        return Some("MATH".into());
    }
    Some(row.signature().name.strip_prefix("llk_")?.split('_').next()?.to_uppercase())
}

/// A function that passes every parameter on to the row's, and returns its result. `None`: there is
/// no sample for one of its template parameters.
fn call(row: &Entry) -> Option<String> {
    let (signature, mut code, mut arguments) = (row.signature(), String::new(), Vec::new());
    for parameter in signature.template.iter().flat_map(|it| it.split(", ")) {
        let given = parameter.split_once(" = ");
        let (declared, value) = given.or_else(|| Some((parameter, sample(row, parameter)?)))?;
        let value = if signature.name == "nextafter_binary_tile" { "true" } else { value };
        let (kind, name) = declared.rsplit_once(' ')?;
        code += &match kind {
            "typename" => format!("using {name} = {value};\n"),
            _ => format!("constexpr {declared} = {value};\n"),
        };
        arguments.push(name);
    }
    // A tensor's type is deduced, as it is in kernels. tt-metal's parameter is another one.
    if let ["Args" | "Accessor"] = arguments[..] {
        arguments.clear();
    }
    let names: Vec<_> = signature.each_parameter().map(|(_, name)| name).collect();
    let template =
        if arguments.is_empty() { "".into() } else { format!("<{}>", arguments.join(", ")) };
    let name = signature.name;
    code.extend(row.get("namespace").map(|namespace| format!("using namespace {namespace};\n")));
    let mut call = format!("return {name}{template}({})", names.join(", "));
    if let Some(processor) = processor(row) {
        call = format!("#ifdef TRISC_{processor}\n{call};\n#endif\n");
        code = format!("#ifdef TRISC_{processor}\n{code}#endif\n");
    }
    let result = signature.result.trim_start_matches("constexpr ");
    Some(format!("{code}inline {result} call({}) {{\n{call};\n}}", signature.parameters))
}

fn compile(session: &Session, kernel: Kernel, source: &str) -> Result<()> {
    let source = format!("{source}\nvoid kernel_main() {{}}\n");
    let program = Program::builder("table").kernels(Kernels::new().source(kernel, source));
    let program = program.buffer(Buffer::tiles(0, 1, Format::Bf16)).page_accessor(kernel, 64);
    // tt-metal declares the functions for names and for prints only if a kernel has those.
    let program = program.named_compile_arg(kernel, "name", 1_u32).define("DEBUG_PRINT_ENABLED", 1);
    session.compile(&program.build()?)
}

/// On `metal`, this holds the table to tt-metal's own headers.
#[test]
fn the_target_compiles_each_row_that_lists_it_and_no_other() {
    let (table, session) = (Table::load(), session());
    let target = session.target().to_string();
    let own = || table.public_rows().filter(|(_, row)| row.targets().contains(&&*target));
    let has_header = |wanted: &str| own().any(|(header, _)| header == wanted);
    let has_name = |wanted: &str| own().any(|(_, row)| row.signature().name == wanted);
    for (kernel, others) in [(Kernel::Reader, "compute"), (Kernel::Compute, "movers")] {
        let (mut includes, mut code, mut lacking) =
            (BTreeSet::new(), String::new(), BTreeSet::new());
        let mut absent = BTreeSet::new();
        let rows = table.public_rows().filter(|(_, row)| row.get("kernels") != Some(others));
        for (number, (header, row)) in rows.enumerate() {
            let (name, listed) = (row.signature().name, row.targets().contains(&&*target));
            let included = !header.starts_with("komorebi/");
            let include = format!("#include \"{header}\"\n");
            if listed {
                let on_math = header.starts_with("experimental/llk_sfpu/");
                let include =
                    if on_math { format!("#ifdef TRISC_MATH\n{include}#endif\n") } else { include };
                includes.extend(included.then_some(include));
                let call = call(row).filter(|_| row.get("class").is_none());
                writeln!(code, "namespace row_{number} {{\n{}\n}}", call.unwrap_or_default())
                    .unwrap();
            } else if !row.is_generated() && included && !has_header(header) {
                lacking.insert(include);
            } else if header == "sfpi.h" {
                // SFPI keeps the names that it has dropped, as deleted functions.
            } else if row.get("class").is_none() && !has_name(name) && absent.insert(name) {
                // If the target had this name, it would be ambiguous.
                includes.extend(
                    included.then(|| format!("#if __has_include(\"{header}\")\n{include}#endif\n")),
                );
                writeln!(code, "namespace absent {{ constexpr int {name} = 0; }}").unwrap();
                writeln!(code, "using namespace absent;\nstatic_assert({name} == 0);").unwrap();
            }
        }
        let types = "using Dst = uint32_t;\nusing F32Bits = uint32_t;\nusing Bf16Bits = uint16_t;
            template <template <class> class Accessor, class Args> Args args_of(Accessor<Args>);\n";
        let source = format!("{}{types}{code}", String::from_iter(includes));
        compile(&session, kernel, &source).unwrap_or_else(|error| panic!("{error}"));
        for include in lacking {
            let outcome = compile(&session, kernel, &include);
            assert!(matches!(outcome, Err(Error::Compile { .. })), "{target} has {include}");
        }
    }
}

#[test]
fn a_float_in_place_of_its_bits_does_not_compile() {
    let session = session();
    if session.target() == Target::Metal {
        return;
    }
    let calls = [
        "mul_unary_tile(0, 0.5f)",
        "mul_unary_tile<true>(0, 0.5)",
        "exp_tile(0, VectorMode::RC, 2.0f)",
    ];
    let source = "#include \"api/compute/eltwise_unary/binop_with_scalar.h\"
        #include \"api/compute/eltwise_unary/exp.h\"\nvoid calls() { CALL; }";
    for (call, advice) in calls.iter().zip(["an f32: write", "an f32: write", "a bf16: write"]) {
        let error = compile(&session, Kernel::Compute, &source.replace("CALL", call)).unwrap_err();
        assert!(
            error.to_string().contains(&format!("takes no float, but the bits of {advice}")),
            "{error}"
        );
    }
}
