//! The headers that tt-metal's own bring in, so that its kernels use them with no include.
//!
//! They would slow every compile, and could clash with a kernel's own names. So a kernel gets one
//! only after a compile has failed for want of it.

/// Each header, with the parts of g++'s errors that call for it.
const HEADERS: [(&str, &[&str]); 4] = [
    ("api/debug/dprint.h", &["'DPRINT", "'DEVICE_PRINT", "'SliceRange'", "'TileSlice'"]),
    ("api/alignment.h", &["'align'", "'align_power_of_2'", "'is_power_of_2'"]),
    (
        "komorebi/emulator/implied_standard.h",
        &["'std'", "<initializer_list>", "'memcpy'", "'memmove'", "'memset'"],
    ),
    (
        "komorebi/emulator/implied_sfpi.h",
        &[
            "'sfpi'",
            "'vFloat'",
            "'vInt'",
            "'vUInt'",
            "'SFPU_UNARY_",
            "'SFPU_BINARY_",
            "_sfpu_params_'",
        ],
    ),
];

/// For a name that is missing inside `UNPACK`, `MATH` or `PACK`, which another may have declared.
const UNSCOPED: &str = "komorebi/emulator/implied_unscoped.h";

/// How g++ says that a name is missing.
const MISSING: [&str; 6] = [
    "not declared",
    "not been declared",
    "not name a",
    "not a member of",
    "not a namespace-name",
    "requires '#include",
];

/// The headers that have what a compile missed.
pub fn wanted(log: &str) -> impl Iterator<Item = &'static str> {
    let has_any = |line: &str, parts: &[&str]| parts.iter().any(|part| line.contains(part));
    // Lines of the source are quoted with an indent.
    let errors =
        move || log.lines().filter(move |it| !it.starts_with(' ') && has_any(it, &MISSING));
    let wanted = HEADERS.iter().filter(move |(_, signs)| errors().any(|it| has_any(it, signs)));
    let in_macro = log.lines().zip(log.lines().skip(1)).any(|(error, source)| {
        error.contains("not declared") && has_any(source, &["PACK(", "MATH("])
    });
    wanted.map(|&(header, _)| header).chain(in_macro.then_some(UNSCOPED))
}
