//! Formatting numbers, names and tables for messages.

use std::fmt::Write;

/// "1 page", "2 pages".
pub(crate) fn count(number: impl TryInto<u64>, noun: &str) -> String {
    match number.try_into().unwrap_or(u64::MAX) {
        1 => format!("1 {noun}"),
        number => format!("{number} {noun}s"),
    }
}

/// "6.9 us", "1.25 ms" or "2.00 s".
pub fn time(microseconds: f64) -> String {
    match microseconds {
        us if us < 1e3 => format!("{us:.1} us"),
        us if us < 1e6 => format!("{:.2} ms", us / 1e3),
        us => format!("{:.2} s", us / 1e6),
    }
}

/// "4096 B", "1.25 MB" or "2.00 GB".
pub(crate) fn size(bytes: u64) -> String {
    match bytes {
        ..1_000_000 => format!("{bytes} B"),
        1_000_000..1_000_000_000 => format!("{:.2} MB", bytes as f64 / 1e6),
        _ => format!("{:.2} GB", bytes as f64 / 1e9),
    }
}

/// "42%".
pub(crate) fn percent(part: u64, whole: u64) -> String {
    format!("{:.0}%", 100.0 * part as f64 / whole.max(1) as f64)
}

/// "0", "0.5", "12.3", "2.4e-7" or, for the largest number, "inf".
pub(crate) fn distance(distance: f64) -> String {
    match distance {
        0.0 => "0".into(),
        f64::MAX.. => "inf".into(),
        0.001..1000.0 => format!("{distance:.2e}").parse().unwrap_or(distance).to_string(),
        _ => format!("{distance:.1e}"),
    }
}

/// A user's text, cut to fit a line, with the characters that upset a terminal or XML escaped.
pub(crate) fn plain(text: &str) -> String {
    const MAX_CHARACTERS: usize = 80;
    let mut plain = String::new();
    for (place, character) in text.chars().enumerate() {
        match character {
            _ if place == MAX_CHARACTERS => return plain + "...",
            '\u{FFFE}' | '\u{FFFF}' => plain.extend(character.escape_default()),
            _ if character.is_control() => plain.extend(character.escape_default()),
            _ => plain.push(character),
        }
    }
    plain
}

/// Lays out rows of equal length. The first column is aligned left, and the others right.
pub(crate) fn table(rows: &[Vec<String>]) -> String {
    let mut lines = vec![String::new(); rows.len()];
    for column in 0..rows.first().map_or(0, Vec::len) {
        let cells: Vec<_> = rows.iter().map(|row| plain(&row[column])).collect();
        let width = cells.iter().map(|cell| cell.chars().count()).max().unwrap_or(0);
        for (line, cell) in lines.iter_mut().zip(cells) {
            let _ = match column {
                0 => write!(line, "{cell:width$}"),
                _ => write!(line, "  {cell:>width$}"),
            };
        }
    }
    lines.join("\n")
}

/// The known name that is most like a mistyped one.
pub(crate) fn closest<'a>(
    typed: &str,
    known: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let plain = |name: &str| name.to_lowercase().replace(['_', '-'], "");
    let likeness = |name| (strsim::jaro_winkler(&plain(typed), &plain(name)), name);
    let best = known.into_iter().map(likeness).max_by(|a, b| a.0.total_cmp(&b.0))?;
    (best.0 > 0.8).then_some(best.1)
}

/// "core 3", or "cores 0-7, 12". The numbers must be sorted.
pub(crate) fn cores(numbers: &[u32]) -> String {
    const MAX_RUNS: usize = 5;
    let mut text = String::from(if numbers.len() == 1 { "core" } else { "cores" });
    let mut listed = 0;
    for (place, run) in numbers.chunk_by(|a, b| a.wrapping_add(1) == *b).enumerate().take(MAX_RUNS)
    {
        let comma = if place == 0 { "" } else { "," };
        let _ = match run {
            [first, .., last] => write!(text, "{comma} {first}-{last}"),
            _ => write!(text, "{comma} {}", run[0]),
        };
        listed += run.len();
    }
    if listed < numbers.len() {
        let _ = write!(text, " and {} more", numbers.len() - listed);
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cores_fold_into_runs() {
        assert_eq!(cores(&[3]), "core 3");
        assert_eq!(cores(&[0, 1, 2, 7, 9, 10]), "cores 0-2, 7, 9-10");
        assert_eq!(cores(&[0, 2, 4, 6, 8, 10, 11]), "cores 0, 2, 4, 6, 8 and 2 more");
    }

    #[test]
    fn only_a_near_miss_gets_a_suggestion() {
        assert_eq!(closest("SumTile", ["scale", "sum_tiles"]), Some("sum_tiles"));
        assert_eq!(closest("divide", ["scale", "sum_tiles"]), None);
    }
}
