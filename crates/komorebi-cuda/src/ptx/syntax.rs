//! Takes lines of PTX apart.

pub fn is_in_name(character: char) -> bool {
    character.is_ascii_alphanumeric() || "_$%".contains(character)
}

/// An instruction's guard (or nothing), its opcode and its operands.
pub fn parts(line: &str) -> (&str, &str, &str) {
    fn word(text: &str) -> (&str, &str) {
        text.trim().split_once(char::is_whitespace).unwrap_or((text.trim(), ""))
    }
    let (guard, rest) = if line.trim_start().starts_with('@') { word(line) } else { ("", line) };
    let (opcode, operands) = word(rest);
    (guard, opcode, operands.trim().trim_end_matches(';'))
}

/// The function or variable that a line outside any function declares.
pub fn declared(line: &str) -> Option<&str> {
    let words: Vec<_> = line.split_whitespace().take(3).collect();
    if !line.starts_with('.') {
        return None;
    }
    let name = if words.contains(&".func") || words.contains(&".entry") {
        // A result's parameter comes before the name.
        let rest = line.split_once(".func").or_else(|| line.split_once(".entry"))?.1.trim_start();
        if rest.starts_with('(') { rest.split_once(')')?.1 } else { rest }
    } else if [".global", ".const", ".shared"].iter().any(|space| words.contains(space)) {
        line.split(['[', '=', ';']).next()?.split_whitespace().last()?
    } else {
        return None;
    };
    name.trim_start().split(|character| !is_in_name(character)).next()
}
