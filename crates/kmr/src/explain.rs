//! `kmr explain`: a wrong kernel for each code of a report, why it is wrong, and the fix.
//!
//! The entries are in `explain/`, a file for each subject. Tests run their examples, and make the
//! tables of `docs/diagnostics.md` from them.

use komorebi_device::{Code, Kind};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Failure, Result, failure::shown};

const SUBJECTS: [&str; 7] = [
    include_str!("../explain/buffers.toml"),
    include_str!("../explain/noc.toml"),
    include_str!("../explain/races.toml"),
    include_str!("../explain/compute.toml"),
    include_str!("../explain/processor.toml"),
    include_str!("../explain/threads.toml"),
    include_str!("../explain/hangs.toml"),
];

#[derive(Deserialize)]
struct Subject {
    title: String,
    codes: Vec<Entry>,
}

/// Each source is a diff from the wrong example to the fixed one: a line starts with `- `, `+ ` or
/// two spaces.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    code: String,
    when: String,
    why: String,
    fix: String,
    /// How many cores the example runs on, if more than one.
    cores: Option<usize>,
    /// Its `handlers.h`.
    header: Option<String>,
    reader: Option<String>,
    compute: Option<String>,
    writer: Option<String>,
    thread: Option<String>,
}

impl Entry {
    /// The name and the diff of each source.
    fn sources(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let diffs = [&self.header, &self.reader, &self.compute, &self.writer, &self.thread];
        let named = ["header", "reader", "compute", "writer", "thread"].into_iter().zip(diffs);
        named.filter_map(|(name, diff)| Some((name, diff.as_deref()?)))
    }

    fn json(&self, subject: &str) -> Value {
        let Self { code, when, why, fix, cores, .. } = self;
        let sources = Vec::from_iter(self.sources().map(|(name, diff)| {
            json!({ "name": name, "wrong": without('+', diff), "fixed": without('-', diff) })
        }));
        json!({
            "code": code, "subject": subject, "when": when, "why": why, "fix": fix,
            "cores": cores.unwrap_or(1), "sources": sources,
        })
    }

    fn text(&self, code: Code) -> String {
        let Self { code: name, when, why, fix, .. } = self;
        let effect = match code.kind() {
            Kind::Check => {
                format!("It stops the kernels. `--allow {name}` switches the check off.")
            }
            Kind::Warning => format!("It is a warning. `--allow {name}` hides it."),
            Kind::Fatal | Kind::Hang => "It cannot be switched off.".into(),
            Kind::Compiler => "It is a warning.".into(),
        };
        let cores = self.cores.map_or(String::new(), |cores| format!(", on {cores} cores"));
        let (mut wrong, mut fixed) = (String::new(), String::new());
        for (name, diff) in self.sources() {
            wrong += &listing(name, &without('+', diff), "    ");
            if without('+', diff) != without('-', diff) {
                fixed += &listing(name, diff, "  ");
            }
        }
        format!(
            "`{name}` is reported when {when}.\n{effect}\n\nA wrong example{cores}:\n{wrong}\n\
             Why it is wrong: {why}\n\nThe fix: {fix}.\n{fixed}"
        )
    }
}

/// One side of a diff: its text, but for the lines that have this mark.
fn without(mark: char, diff: &str) -> String {
    let kept = diff.lines().filter(|line| !line.starts_with(mark));
    kept.flat_map(|line| [line.get(2..).unwrap_or_default(), "\n"]).collect()
}

fn listing(name: &str, source: &str, indent: &str) -> String {
    let lines = source.lines().map(|line| format!("{indent}{line}").trim_end().to_owned() + "\n");
    format!("\n    // the {name}\n{}", lines.collect::<String>())
}

/// One code's entry or, with no code, a line for each: as text, and as data.
pub fn explain(typed: Option<&str>) -> Result<(Vec<String>, Vec<Value>)> {
    let (mut texts, mut explanations) = (Vec::new(), Vec::new());
    let wanted = typed.map(find).transpose()?;
    let width = Code::ALL.iter().map(|code| code.name().len()).max().unwrap_or_default();
    for text in SUBJECTS {
        let subject: Subject = toml::from_str(text).expect("the tests read every subject");
        for entry in subject.codes {
            texts.push(match wanted {
                None => format!("{:width$}  {}", entry.code, entry.when),
                Some(code) if code.name() == entry.code => entry.text(code).trim_end().into(),
                Some(_) => continue,
            });
            explanations.push(entry.json(&subject.title));
        }
    }
    Ok((texts, explanations))
}

/// Takes a code alone or as a report shows it, as in `error[buffer-wrap]: ...`.
fn find(typed: &str) -> Result<Code> {
    let inside = typed.split_once('[').map_or(typed, |(_, rest)| rest);
    let inside = inside.split_once(']').map_or(inside, |(inside, _)| inside);
    let name: String = inside.trim().to_lowercase().replace('_', "-").chars().take(200).collect();
    Code::named(&name).ok_or_else(|| {
        let likeness = |code: &str| {
            strsim::jaro_winkler(&name, code) + f64::from(u8::from(code.contains(&name)))
        };
        let mut nearest: Vec<_> = Code::ALL.iter().map(|code| code.name()).collect();
        nearest.sort_by(|a, b| likeness(b).total_cmp(&likeness(a)));
        Failure::usage(format!(
            "`{}` is not the code of a report about a kernel; the nearest are `{}`, and \
             `kmr explain` lists them all",
            shown(inside),
            nearest[..3].join("`, `")
        ))
    })
}

/// The line that points from reports with these codes to their entries.
pub fn pointer<'a>(codes: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let mut commands = Vec::new();
    for code in codes.into_iter().filter_map(Code::named) {
        let command = format!("`kmr explain {}`", code.name());
        if !commands.contains(&command) {
            commands.push(command);
        }
    }
    (!commands.is_empty())
        .then(|| format!("For an example and its fix, run {}.", commands.join(" or ")))
}
