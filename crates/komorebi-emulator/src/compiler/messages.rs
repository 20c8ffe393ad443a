//! Cuts g++'s messages down to what concerns a kernel's author.

use std::{collections::BTreeMap, fs};

const ASSERTION: &str = ": error: static assertion failed: ";

/// `is_ours` says whether a file is one of the SDK's headers.
pub fn condense(message: &str, is_ours: impl Fn(&str) -> bool) -> String {
    refusal(message, &is_ours).unwrap_or_else(|| without_our_includes(message, &is_ours))
}

/// Our headers refuse a misuse by an assertion that says what to do. If the first error is one, this
/// is its text at the author's line. The errors after it mostly follow from it.
fn refusal(message: &str, is_ours: impl Fn(&str) -> bool) -> Option<String> {
    // Lines of the source are quoted with an indent.
    let lines: Vec<_> = message.lines().filter(|line| !line.starts_with(' ')).collect();
    let first = lines.iter().position(|line| line.contains(" error: "))?;
    let (_, text) = lines[first].split_once(ASSERTION).filter(|(place, _)| is_ours(place))?;

    // The steps that led there stand just before it, the innermost first.
    let steps = lines[..first].iter().rev().map_while(|line| line.split_once(":   "));
    let place = steps.map(|(place, _)| place).filter(|place| !is_ours(place)).last()?;
    Some(format!("{place}: error: {text}{}", quote(place).unwrap_or_default()))
}

/// The line at `FILE:LINE:COLUMN`, as g++ would show it.
fn quote(place: &str) -> Option<String> {
    let (file, number) = place.rsplit_once(':')?.0.rsplit_once(':')?;
    let source = fs::read_to_string(file).ok()?;
    let line = source.lines().nth(number.parse::<usize>().ok()?.checked_sub(1)?)?;
    Some(format!("\n{number:>5} | {line}"))
}

fn without_our_includes(message: &str, is_ours: impl Fn(&str) -> bool) -> String {
    const START: &str = "In file included from ";
    const NEXT: &str = "                 from ";
    let (mut kept, mut chain) = (Vec::new(), Vec::new());
    for line in message.lines() {
        if let Some(place) = line.strip_prefix(START).or_else(|| line.strip_prefix(NEXT)) {
            let place = place.trim_end_matches([',', ':']);
            chain.extend((!is_ours(place) && place != "<command-line>").then_some(place));
            continue;
        }
        if !chain.is_empty() {
            kept.push(format!("{START}{}:", chain.join(&format!(",\n{NEXT}"))));
            chain.clear();
        }
        kept.push(line.to_owned());
    }
    kept.join("\n")
}

/// A line of help for each header of the compute API that has a function which g++ missed.
pub fn missing_includes(message: &str, headers: &[(&str, &str)]) -> String {
    let names = message
        .lines()
        .filter_map(|line| line.split_once("' was not declared")?.0.rsplit('\'').next());
    let mut found = BTreeMap::new();
    for name in names {
        let mut compute = headers.iter().filter(|(path, _)| path.starts_with("api/compute/"));
        if let Some((path, _)) =
            compute.find(|(_, text)| text.lines().any(|line| defines(line, name)))
        {
            found.insert(path, name);
        }
    }
    let help = |(path, name)| format!("\nhelp: for `{name}`, add #include \"{path}\"");
    found.into_iter().map(help).collect()
}

/// Whether a line of a generated header defines this function.
fn defines(line: &str, name: &str) -> bool {
    let start = line.strip_prefix("KM_INLINE ").and_then(|rest| rest.split_once('('));
    start.is_some_and(|(start, _)| start.rsplit(' ').next() == Some(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn condensed(lines: &[&str]) -> String {
        condense(&lines.join("\n"), |file| file.starts_with("sdk/"))
    }

    #[test]
    fn our_assertion_is_shown_alone_at_the_authors_innermost_line() {
        let message = condensed(&[
            "In file included from sdk/prelude.h:19,",
            "                 from <command-line>:",
            "sdk/args.h: In instantiation of 'arg()':",
            "sdk/tensor.h:12:26:   required from 'class Tensor'",
            "mine.h:3:9:   required from 'void fetch()'",
            "writer.cpp:6:76:   required from here",
            "sdk/args.h:14:19: error: static assertion failed: add an accessor",
            "sdk/tensor.h:15:33: error: static assertion failed: a consequence",
        ]);
        assert_eq!(message, "mine.h:3:9: error: add an accessor");
    }

    #[test]
    fn a_function_that_is_not_declared_gets_its_header_and_a_slip_gets_none() {
        let help = |name| {
            let message = format!("a.cpp:1:1: error: '{name}' was not declared in this scope");
            missing_includes(&message, crate::compiler::API)
        };
        for (name, header) in [
            ("binary_max_tile", "binary_max_min.h"),
            ("binary_max_tile_init", "binary_max_min.h"),
            ("relu_tile", "eltwise_unary/relu.h"),
            ("add_tiles", "eltwise_binary.h"),
            ("sub_tiles_bcast_cols", "bcast.h"),
            ("matmul_tiles", "matmul.h"),
            ("reduce_tile", "reduce.h"),
        ] {
            assert_eq!(
                help(name),
                format!("\nhelp: for `{name}`, add #include \"api/compute/{header}\"")
            );
        }
        assert_eq!(help("relu_tyle") + &help("relu"), "");
    }

    #[test]
    fn other_errors_are_all_kept_with_the_authors_includes() {
        let rest = [
            "mine.h:2:1: error: static assertion failed: my own",
            "writer.cpp:6:76:   required from here",
            "sdk/args.h:14:19: error: static assertion failed: add an accessor",
        ];
        let chain = ["In file included from sdk/a.h:1,", "                 from writer.cpp:1:"];
        assert_eq!(
            condensed(&[&chain[..], &rest].concat()),
            format!("In file included from writer.cpp:1:\n{}", rest.join("\n"))
        );
    }
}
