//! Finds where a call's argument got its value, for a report whose fault lies with that value.

use std::fs;

use komorebi_device::Site;

/// The last line before a call that gives a value to the name which is its argument `index`.
pub fn of_argument(call: &Site, index: usize) -> Option<Site> {
    let source = fs::read_to_string(&call.file).ok()?;
    let (line, text) = find(&source, call.line as usize, call.column as usize, index)?;
    Some(Site::new(call.file.clone(), line as u32, 0, text.into()))
}

/// Lines and columns count from 1, and the column is that of the call's bracket.
fn find(source: &str, line: usize, column: usize, index: usize) -> Option<(usize, &str)> {
    let lines = Vec::from_iter((1..).zip(source.lines()).take(line));
    let ((_, call), earlier) = lines.split_last()?;
    let name = call.get(column..)?.split([',', ')']).nth(index)?.trim();
    let is_in_name = |c: char| c.is_alphanumeric() || c == '_';
    let sets = |text: &str| {
        let targets = text.split(" = ").zip(text.split(" = ").skip(1));
        targets
            .into_iter()
            .any(|(before, _)| before.rsplit(|c| !is_in_name(c)).next() == Some(name))
    };
    earlier.iter().rev().find(|(_, text)| !name.is_empty() && sets(text)).copied()
}

#[cfg(test)]
mod tests {
    use super::find;

    #[test]
    fn only_an_argument_that_is_a_name_has_a_definition() {
        let source = "int a = 1, width = 2;\nint full_width = 3;\nf(0, width, 2 * a);";
        assert_eq!(find(source, 3, 2, 1), Some((1, "int a = 1, width = 2;")));
        assert_eq!([0, 2, 3].map(|index| find(source, 3, 2, index)), [None; 3]);
    }
}
