//! Reads handlers and their typed arguments from a C++ header.
//!
//! `constexpr uint32_t kHandlerSumTiles = 1;` gives `sum_tiles`, and so does an enumerator of that
//! name. This follows conditions, simple macros, scopes and integer arithmetic. It is not a full
//! C++ parser, so the SDK has the compiler confirm each number and offset that it reads.

use std::{
    cell::RefCell,
    collections::HashMap,
    fs, io,
    path::{Path, PathBuf},
};

use super::{
    constants,
    declared::PREFIX,
    lexer::{UTF_16, decode_source, normalize},
    preprocess, structs,
};
pub use super::{
    constants::{Constant, Integer, Scope},
    declared::{Declared, layouts},
};

/// The largest number of a user's handler: `KM_HANDLER_USER_MAX`.
pub const MAX_NUMBER: u32 = 239;
/// A header of handlers is a few pages. This keeps a wrong path from filling memory.
pub const MAX_FILE_BYTES: u64 = 1 << 20;

/// What a header declares.
#[derive(Clone, Debug)]
pub struct Contents {
    /// In the order of their lines.
    pub handlers: Vec<Declared>,
    /// Every constant of its own lines, those of the handlers too.
    pub constants: Vec<Constant>,
}

/// The text of a header, or of a file that it includes.
pub fn read_file(path: &Path) -> io::Result<String> {
    let file = fs::metadata(path)?;
    if !file.is_file() || file.len() > MAX_FILE_BYTES {
        return Err(io::Error::other(if file.is_file() {
            "it is over 1 MiB"
        } else {
            "it is not a file"
        }));
    }
    let (text, _) = decode_source(&fs::read(path)?);
    // UTF-16 that has no byte-order mark was not decoded.
    if text.contains('\0') { Err(io::Error::other(UTF_16)) } else { Ok(text) }
}

/// A header's file as it reads without any program's macros and include folders, which is all that
/// is known while Rust is being compiled.
#[derive(Debug)]
pub struct File {
    /// Its lines end in `\n`.
    pub text: String,
    /// What it declares.
    pub contents: Contents,
    /// The files beside it that it includes.
    pub included: Vec<PathBuf>,
}

impl File {
    /// The error names the file, and the line if it has one.
    pub fn read(path: &Path) -> Result<Self, String> {
        let text =
            read_file(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
        let included = RefCell::new(Vec::new());
        let read = |name: &str| {
            let file = path.parent()?.join(name);
            read_file(&file).ok().inspect(|_| included.borrow_mut().push(file))
        };
        let contents = parse(&text, [], &read)
            .map_err(|(line, problem)| format!("{}:{line}: {problem}", path.display()))?;
        Ok(Self { text: normalize(&text), contents, included: included.into_inner() })
    }
}

/// Reads a header. `read` gives the text of a file that it includes, if that is known. The error
/// has a line number and what is wrong there.
pub fn parse<'a>(
    text: &str,
    defines: impl IntoIterator<Item = (&'a str, &'a str)>,
    read: &dyn Fn(&str) -> Option<String>,
) -> Result<Contents, (usize, String)> {
    let (mut handlers, mut numbers) = (Vec::new(), HashMap::new());
    let source = preprocess::run(text, defines, read);
    let texts = Vec::from_iter(source.tokens.iter().map(|token| &*token.text));
    let found = constants::find(&source.tokens, &texts);
    for &Constant { name: ref constant, line, ref scopes, value, .. } in &found.constants {
        let name =
            constant.strip_prefix(PREFIX).filter(|name| name.starts_with(char::is_uppercase));
        let Some(name) = name.map(snake_case) else { continue };
        let fail = |problem: String| Err((line, format!("`{constant}` {problem}")));
        let number = match value {
            None => return fail("has a value that cannot be read; write a plain number".into()),
            Some(number) if (0..=MAX_NUMBER.into()).contains(&number) => number as u32,
            Some(number) => {
                return fail(format!("is {number}; handlers are numbered from 0 to {MAX_NUMBER}"));
            }
        };
        if let Some(other) = numbers.insert(name.clone(), number).filter(|&other| other != number) {
            return fail(format!("is {number} here and {other} above; keep one"));
        }
        let (constant, scopes) = (constant.clone(), scopes.clone());
        handlers.push(Declared { name, number, constant, scopes, line, signature: None });
    }
    structs::Header { source: &source, texts: &texts, found: &found }.attach(&mut handlers)?;
    Ok(Contents { handlers, constants: found.constants })
}

/// `SumTiles` is `sum_tiles`, `Add2Tiles` is `add2_tiles`, and `ReadDRAMPage` is `read_dram_page`.
pub fn snake_case(name: &str) -> String {
    let letters: Vec<char> = name.chars().collect();
    let mut snake = String::new();
    for (at, letter) in letters.iter().enumerate() {
        if at > 0 && letter.is_uppercase() && letters[at - 1] != '_' {
            let starts_word = letters.get(at + 1).is_some_and(|next| next.is_lowercase());
            snake.extend((starts_word || !letters[at - 1].is_uppercase()).then_some('_'));
        }
        snake.extend(letter.to_lowercase());
    }
    snake
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    /// The program defines `LEVEL` as 2, and `config.h` defines `EXTRA`.
    fn parse(text: &str) -> Result<Vec<Declared>, (usize, String)> {
        let config = "#define EXTRA\nconstexpr int kFirst = 20, kHandlerElsewhere = 9;";
        super::parse(text, [("LEVEL", "2")], &|name| (name == "config.h").then(|| config.into()))
            .map(|contents| contents.handlers)
    }

    fn names(text: &str) -> String {
        let mut all: Vec<_> =
            parse(text).unwrap().iter().map(|it| format!("{}={}", it.name, it.number)).collect();
        all.sort();
        all.join(" ")
    }

    #[test]
    fn conditions_and_macros_decide_as_they_do_in_a_compiler() {
        let header =
            "#ifndef GUARD\n#define GUARD\n#include \"config.h\"\n#define BASE (LEVEL << 2)
            #define TWICE(x) 2 * x
            enum { kHandlerA = BASE,
            #ifdef DEBUG
            # if 1
                kHandlerDump,
            # endif
            #elif LEVEL > 1 && defined(EXTRA) && !defined OTHER && defined(TWICE)
                kHandlerB,
            #else
                kHandlerNever,
            #endif
                kHandlerC, kHandlerD = kFirst + 7 % 4 * 2 };\n#endif";
        assert_eq!(names(header), "a=8 b=9 c=10 d=26");
    }

    #[test]
    fn a_name_means_the_constant_of_its_own_scope() {
        let header =
            "constexpr int kBase = 1; namespace cb { constexpr int kBase = 2, kHandlerA = kBase; }
            inline int f() { constexpr int kBase = 3, kHandlerLocal = 4; return kBase; }
            constexpr int kHandlerB = kBase, kHandlerC = cb::kBase + ::kBase;
            namespace a::b { struct S { enum class E : int { kHandlerD = 4, kHandlerE }; }; }";
        assert_eq!(names(header), "a=2 b=1 c=3 d=4 e=5");
        assert_eq!(Scope::prefix(&parse(header).unwrap()[4].scopes), "::a::b::S::E::");
    }

    #[test]
    fn attributes_change_no_number_and_a_macro_with_parameters_is_not_guessed_at() {
        let header =
            "enum { kHandlerA [[deprecated(\"x\")]], kOld __attribute__((unused)), kHandlerB };";
        assert_eq!(names(header), "a=0 b=2");
        assert_eq!(parse("enum { LIST(x, y),\nkHandlerA };").unwrap_err().0, 2);
    }

    #[test]
    fn macros_that_grow_without_end_are_cut_short() {
        let doubling = (1..40).map(|n| format!("#define M{n} M{0} M{0}\n", n - 1));
        assert_eq!(names(&(String::from_iter(doubling) + "M39; int kHandlerA = 1;")), "a=1");
    }

    #[test]
    fn constants_are_found_however_they_are_spelled() {
        let header = "\u{feff}#pragma once\r\n\
            constexpr uint32_t kHandlerSumTiles = 1;\r\n\
            static const uint32_t\n kHandlerReadDRAMPage{0x1Fu};\n\
            constexpr uint32_t kBase = 010, kHandlerAdd2Tiles = (kBase + 1'0);";
        assert_eq!(names(header), "add2_tiles=18 read_dram_page=31 sum_tiles=1");
    }

    #[test]
    fn enumerators_count_on() {
        assert_eq!(
            names("enum Job : uint32_t { kNone, kHandlerA, kHandlerB = 7, kHandlerC, };"),
            "a=1 b=7 c=8"
        );
    }

    #[test]
    fn comments_strings_and_uses_define_nothing() {
        let header = "// kHandlerA = 1;\n/* kHandlerB = 2; */ auto s = \"\\\" kHandlerC = 3;\";\n\
            int kHandlers = 4; bool f(int h) { return kHandlerD == h || g(kHandlerE, 1); }";
        assert_eq!(names(header), "");
    }

    #[test]
    fn a_bad_value_is_refused_with_its_line() {
        for value in ["240", "sizeof(int)", "-1", "99999999999999999999"] {
            assert_eq!(parse(&format!("\n\nint kHandlerA = {value};")).unwrap_err().0, 3);
        }
        assert!(parse("int kHandlerA = 1; int kHandlerA = 2;").unwrap_err().1.contains("keep one"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), ..Default::default() })]

        #[test]
        fn any_text_gives_numbers_in_range_or_an_error(
            text in r#"(kHandlerÉ|kHandlerA|enum|namespace|int|#if|#else|#define|R|::|0x|23|é|[ =,;{}()\[\]+'"\\/*\n]){0,40}"#,
        ) {
            if let Ok(handlers) = parse(&text) {
                prop_assert!(handlers.iter().all(|handler| handler.number <= 239));
            }
        }
    }
}
