//! Reads the table into sections and rows.

use std::collections::BTreeMap;

const PARTS: [&str; 7] = [
    include_str!("../table/kernel.def"),
    include_str!("../table/dataflow.def"),
    include_str!("../table/compute.def"),
    include_str!("../table/sfpu.def"),
    include_str!("../table/sfpu_more.def"),
    include_str!("../table/low_level.def"),
    include_str!("../table/objects.def"),
];

const TARGETS: [&str; 3] = ["emulator", "metal", "cuda"];
const KEYS: &str =
    "class constants cost include init kernels namespace only private requires sfpu split untyped";
/// The words that start a formula.
const KINDS: [&str; 4] = ["truncated", "rounded", "converted", "integer"];

/// A row, or the heading of a section.
#[derive(Clone, Debug, Default)]
pub struct Entry {
    /// A row's signature with its abbreviations expanded, or a section's header.
    pub head: String,
    /// A sentence or two for users.
    pub meaning: String,
    /// A row's C++ body, or the C++ that comes before a section's rows.
    pub code: Option<String>,
    /// The kind of an SFPU formula, and its assignment.
    pub formula: Option<(String, String)>,
    /// Whether this is an SFPU init that has no row of its own.
    pub implied: bool,
    own: BTreeMap<String, String>,
    inherited: BTreeMap<String, String>,
}

/// A C++ signature, which the table writes with its template parameters after the name.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "these are C++'s own terms")]
pub struct Signature<'a> {
    pub result: &'a str,
    pub name: &'a str,
    pub template: Option<&'a str>,
    pub parameters: &'a str,
}

/// Rows that share a header. A header may have several sections.
#[derive(Debug)]
#[allow(missing_docs, reason = "the type's comment covers both")]
pub struct Section {
    pub heading: Entry,
    pub rows: Vec<Entry>,
}

/// All the sections, in order.
#[derive(Debug)]
pub struct Table(pub Vec<Section>);

/// Replaces each name or number in some code. `replace` also gets the text that follows it.
pub(crate) fn map_words(code: &str, mut replace: impl FnMut(&str, &str) -> String) -> String {
    let (mut mapped, mut rest) = (String::new(), code);
    while let Some(start) = rest.find(is_in_word) {
        let number = rest[start..].starts_with(|c: char| c.is_ascii_digit());
        let length = rest[start..].find(|c| !(is_in_word(c) || number && c == '.'));
        let (word, after) = rest[start..].split_at(length.unwrap_or(rest.len() - start));
        mapped.extend([&rest[..start], &replace(word, after)]);
        rest = after;
    }
    mapped + rest
}

fn is_in_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// Whether some code has this name in it.
pub(crate) fn mentions(code: &str, name: &str) -> bool {
    code.split(|c| !is_in_word(c)).any(|word| word == name)
}

fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ").replace("( ", "(")
}

impl Entry {
    fn parse(text: &str, parent: &Self) -> Self {
        // C++ and formulas may contain `|`, so they come last.
        let starts_code =
            |field: &str| field.starts_with('{') || KINDS.iter().any(|it| field.starts_with(it));
        let last = text.match_indices("| ").find(|(at, _)| starts_code(&text[at + 2..]));
        let (fields, code) = last.map_or((text, ""), |(at, _)| (&text[..at], &text[at + 2..]));
        let mut fields = fields.split('|').map(one_line);
        let mut entry = Self { head: fields.next().unwrap_or_default(), ..Self::default() };
        entry.inherited = parent.inherited.clone();
        entry.inherited.extend(parent.own.clone());
        for field in fields {
            let (key, value) = field.split_once(' ').unwrap_or((&field, ""));
            if mentions(KEYS, key) {
                entry.own.insert(key.into(), value.into());
            } else {
                assert!(!key.starts_with(char::is_lowercase), "`{key}` is no attribute: {text}");
                entry.meaning = field;
            }
        }
        if let Some(code) = code.strip_prefix('{') {
            let code = code.trim_end().strip_suffix('}');
            entry.code =
                Some(code.unwrap_or_else(|| panic!("no final `}}`: {text}")).trim().into());
        } else if let Some((kind, assignment)) = code.split_once(' ') {
            entry.formula = Some((kind.into(), one_line(assignment)));
        }
        let targets = entry.targets();
        assert!(targets.iter().all(|it| TARGETS.contains(it)), "no such target: {text}");
        entry
    }

    /// An attribute: the entry's own, or else that of its section, or else the default.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.own.get(key).or(self.inherited.get(key)).map(String::as_str)
    }

    /// The targets that have it.
    pub fn targets(&self) -> Vec<&str> {
        self.get("only").map_or(TARGETS.into(), |only| only.split(' ').collect())
    }

    /// Whether the table defines it. If not, a header of that name does.
    pub fn is_generated(&self) -> bool {
        self.code.is_some() || self.formula.is_some() || self.own.contains_key("include")
    }

    /// The name of a row's init.
    pub fn init(&self) -> Option<&str> {
        self.get("init")?.split('<').next()
    }

    /// The set of constants that a row needs, and the init that kernels call for them.
    pub(crate) fn constants(&self) -> Option<(String, String)> {
        let given = self.get("constants")?;
        let (set, init) = given.split_once(' ').or_else(|| Some((given, self.init()?)))?;
        Some((set.into(), init.into()))
    }

    /// The parts of a row's signature.
    pub fn signature(&self) -> Signature<'_> {
        let parts = || {
            let (start, rest) = self.head.split_once('(')?;
            let opening = start.rfind('<').filter(|_| start.ends_with('>'));
            let template = opening.map(|at| &start[at + 1..start.len() - 1]);
            let (result, name) = start[..opening.unwrap_or(start.len())].rsplit_once(' ')?;
            Some(Signature { result, name, template, parameters: rest.rsplit_once(')')?.0 })
        };
        parts().unwrap_or_else(|| panic!("this is no signature: {}", self.head))
    }
}

impl<'a> Signature<'a> {
    /// Each parameter's whole text and its name.
    pub fn each_parameter(self) -> impl Iterator<Item = (&'a str, &'a str)> {
        let all = self.parameters.split(", ").filter(|parameter| !parameter.is_empty());
        all.filter_map(|text| Some((text, text.split(" = ").next()?.rsplit(' ').next()?)))
    }
}

impl Table {
    /// Each row that kernels may call, with its header.
    pub fn public_rows(&self) -> impl Iterator<Item = (&str, &Entry)> {
        let all = self.0.iter().flat_map(|it| it.rows.iter().map(|row| (&*it.heading.head, row)));
        all.filter(|(_, row)| row.get("private").is_none())
    }

    /// Reads the table.
    ///
    /// # Panics
    /// If an entry is malformed.
    pub fn load() -> Self {
        Self::parse(&PARTS)
    }

    fn parse(parts: &[&str]) -> Self {
        let (mut sections, mut abbreviations) = (Vec::<Section>::new(), BTreeMap::new());
        for part in parts {
            let mut default = Entry::default();
            for text in entries(part) {
                let expand = |word: &str, _: &str| {
                    abbreviations.get(word).cloned().unwrap_or_else(|| word.to_owned())
                };
                if let Some((name, expansion)) = text.split_once(" := ") {
                    abbreviations.insert(name.to_owned(), one_line(expansion));
                } else if text.starts_with("[default]") {
                    default = Entry::parse(&text, &Entry::default());
                } else if text.starts_with('[') {
                    let mut heading = Entry::parse(&text, &default);
                    heading.head = heading.head.trim_matches(['[', ']']).into();
                    sections.push(Section { heading, rows: Vec::new() });
                } else {
                    let section = sections.last_mut().expect("a row comes after a section");
                    let mut row = Entry::parse(&text, &section.heading);
                    row.head = map_words(&row.head, expand);
                    row.own.entry("init".into()).and_modify(|it| *it = map_words(it, expand));
                    section.rows.push(row);
                }
            }
        }
        let mut table = Self(sections);
        table.add_implied_inits();
        table
    }

    /// An SFPU function's init needs no row of its own. It comes before the first row to name it.
    fn add_implied_inits(&mut self) {
        let mut names: Vec<String> = self.rows().map(|row| row.signature().name.into()).collect();
        let constants = self.constants();
        for section in self.0.iter_mut().filter(|it| it.heading.get("sfpu").is_some()) {
            for row in std::mem::take(&mut section.rows) {
                // The section's init is not a private step's.
                let init = row
                    .init()
                    .filter(|_| row.get("private").is_none() || row.own.contains_key("init"));
                if let Some(name) = init.filter(|name| !names.iter().any(|it| it == name)) {
                    names.push(name.into());
                    let loads =
                        constants.iter().position(|it| row.constants().as_ref() == Some(it));
                    let number = loads.map_or(0, |index| index + 1);
                    section.rows.push(Entry {
                        head: format!("void {}()", row.get("init").unwrap_or(name)),
                        meaning: format!("The init of {}().", row.signature().name),
                        code: Some(format!("km::target::sfpu_init({number});")),
                        formula: None,
                        implied: true,
                        ..row.clone()
                    });
                }
                section.rows.push(row);
            }
        }
    }

    /// Every row.
    pub fn rows(&self) -> impl Iterator<Item = &Entry> {
        self.0.iter().flat_map(|section| &section.rows)
    }

    /// The rows that have a formula. The emulator knows each by its place here.
    pub(crate) fn formulas(&self) -> impl Iterator<Item = &Entry> {
        self.rows().filter(|row| row.formula.is_some())
    }

    /// The inits that load constants into the SFPU. They are numbered from 1 in this order.
    pub(crate) fn constants(&self) -> Vec<(String, String)> {
        let mut all: Vec<_> = self.formulas().filter_map(Entry::constants).collect();
        all.sort_unstable();
        all.dedup();
        all
    }
}

/// An entry starts at the margin, and goes on over the indented lines after it.
fn entries(part: &str) -> Vec<String> {
    let mut all = Vec::<String>::new();
    for line in part.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        match all.last_mut() {
            Some(last) if line.starts_with(' ') => last.extend(["\n", line]),
            _ => all.push(line.into()),
        }
    }
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_is_read_over_several_lines_with_what_its_section_gives_it() {
        let table =
            Table::parse(&["Flag := bool flag = false\n# A comment.\n[default] | cost 1\n\
             [a.h] | sfpu | only cuda metal\nBox<T> f<Flag, typename T>(\n  Dst x, int n = 2)\n  \
             | init g<Flag> | cost 2 | Two\n  lines. | { return x | n; }"]);
        let [init, row] = &table.0[0].rows[..] else { panic!("{table:?}") };
        assert_eq!((&*init.head, init.implied), ("void g<bool flag = false>()", true));
        let Signature { result, name, template, parameters } = row.signature();
        assert_eq!([result, name, parameters], ["Box<T>", "f", "Dst x, int n = 2"]);
        assert_eq!(template, Some("bool flag = false, typename T"));
        assert_eq!((row.get("cost"), row.targets()), (Some("2"), vec!["cuda", "metal"]));
        assert_eq!((&*row.meaning, row.code.as_deref()), ("Two lines.", Some("return x | n;")));
    }

    #[test]
    fn a_malformed_row_is_refused_by_name() {
        for row in ["void f() | cots 3", "void f() | only gpu", "void f() | { g();", "void f"] {
            let refusal = std::panic::catch_unwind(|| Table::parse(&["[a.h]", row])).unwrap_err();
            assert!(refusal.downcast_ref::<String>().unwrap().ends_with(row), "{row}");
        }
    }
}
