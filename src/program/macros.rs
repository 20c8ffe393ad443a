//! Checking the names and macros that users give to the compiler.

use crate::base::text;

/// A macro is one argument on a compiler's command line, and Linux limits an argument to twice this.
const MAX_DEFINE_BYTES: usize = 64 << 10;

/// Whether C takes this as a name.
pub(super) fn is_identifier(name: &str) -> bool {
    name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        && name.starts_with(|c: char| !c.is_ascii_digit())
}

/// The error says what is wrong with the macro.
pub(crate) fn check_define((name, value): (&String, &String)) -> Result<(), String> {
    if !is_identifier(name) {
        return Err(format!(
            "{name:?} cannot be defined; a macro's name is letters, digits and `_`"
        ));
    }
    if value.contains(['\n', '\r', '\0']) || value.trim_end().ends_with('\\') {
        return Err(format!("the value of `{name}` must be one line; put longer code in a header"));
    }
    if name.len() + value.len() > MAX_DEFINE_BYTES {
        return Err(format!(
            "the macro `{}` is over 64 KiB; put it in a header",
            text::plain(name)
        ));
    }
    Ok(())
}

/// The 32-bit numbers that a macro's value spells out, in decimal or hexadecimal.
pub(crate) fn numbers(value: &str) -> impl Iterator<Item = u32> {
    value.split(|c: char| !c.is_ascii_alphanumeric()).filter_map(|word| {
        let word = word.trim_end_matches(['u', 'U', 'l', 'L']);
        word.strip_prefix("0x").map_or(word.parse(), |hex| u32::from_str_radix(hex, 16)).ok()
    })
}
