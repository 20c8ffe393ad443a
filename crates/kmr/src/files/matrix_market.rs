//! The Matrix Market format, read into a dense matrix.
//!
//! A banner names the form, and a line gives the size. A `coordinate` file then lists row, column and
//! value, counting from 1; an `array` file lists values column by column. A symmetric or skew
//! matrix lists only one triangle.

use std::collections::HashSet;

use komorebi::ndarray::ArrayD;

use super::{Parsed, zeroed};
use crate::failure::shown;

pub const MOST_BYTES: u64 = 1 << 30;
/// Of the dense matrix, however few of them the file lists.
const MOST_ELEMENTS: usize = 1 << 28;
const BANNER: &str = "%%MatrixMarket matrix coordinate real general";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Symmetry {
    General,
    Symmetric,
    Skew,
}

#[derive(Clone, Copy, Debug)]
struct Form {
    coordinate: bool,
    pattern: bool,
    symmetry: Symmetry,
}

/// A line with something on it, less its comment.
#[derive(Clone, Copy, Debug)]
struct Line<'a> {
    number: usize,
    text: &'a str,
}

impl<'a> Line<'a> {
    fn words(self) -> impl Iterator<Item = &'a str> + Clone {
        self.text.split_whitespace()
    }

    fn wrong<T>(self, problem: impl AsRef<str>) -> Parsed<T> {
        Err(format!("line {}, `{}`: {}", self.number, shown(self.text), problem.as_ref()))
    }

    fn value(self, word: &str) -> Parsed<f64> {
        match number(word) {
            Some(value) if value.is_infinite() && word.contains(|c: char| c.is_ascii_digit()) => {
                self.wrong("the value is too large for an f64")
            }
            Some(value) => Ok(value),
            None if word.contains(',') => {
                self.wrong("write numbers with a decimal point, and only spaces between them")
            }
            None => self.wrong(format!("`{}` is not a number", shown(word))),
        }
    }

    /// A size or an index. A writer of floats gives it as `3.0` or `3.000e+00`.
    fn whole(self, word: &str) -> Parsed<usize> {
        match self.value(word)? {
            value if value >= 0.0 && value.fract() == 0.0 => Ok(value as usize),
            _ => self.wrong(format!("`{}` is not a whole number from 0", shown(word))),
        }
    }
}

/// A number as C or Fortran writes it. Fortran's exponent may start with `D` or `Q`, and has no
/// letter at all when it has three digits.
fn number(word: &str) -> Option<f64> {
    word.parse().ok().or_else(|| {
        let mut word = word.replace(['d', 'D', 'q', 'Q'], "e").replace('\u{2212}', "-");
        if let [.., b'0'..=b'9' | b'.', b'+' | b'-', _, _, _] = word.as_bytes()
            && word.contains('.')
        {
            word.insert(word.len() - 4, 'e');
        }
        word.parse().ok()
    })
}

/// The words of a banner after its first.
fn banner(line: &str) -> Option<&str> {
    let rest = line.trim_start().strip_prefix('%')?.trim_start_matches('%').trim_start();
    let (word, rest) = rest.split_at_checked("MatrixMarket".len())?;
    word.eq_ignore_ascii_case("MatrixMarket").then_some(rest)
}

fn form(line: Line<'_>) -> Parsed<Form> {
    let words = banner(line.text).unwrap_or_default().to_lowercase();
    let words = words.split(['%', '#']).next().unwrap_or_default();
    let ["matrix", layout, field, symmetry] = words.split_whitespace().collect::<Vec<_>>()[..]
    else {
        return line.wrong(format!("a banner has five words, such as `{BANNER}`"));
    };
    let coordinate = match layout {
        "coordinate" => true,
        "array" => false,
        _ => return line.wrong("the format must be `coordinate` or `array`"),
    };
    let pattern = match field {
        "real" | "double" | "integer" | "unsigned-integer" => false,
        "pattern" if coordinate => true,
        "pattern" => return line.wrong("only a `coordinate` file can be a `pattern`"),
        "complex" => return line.wrong("save the real and imaginary parts as two matrices"),
        _ => return line.wrong("the field must be `real`, `integer` or `pattern`"),
    };
    let symmetry = match symmetry {
        "general" => Symmetry::General,
        "symmetric" | "hermitian" => Symmetry::Symmetric,
        "skew-symmetric" => Symmetry::Skew,
        _ => return line.wrong("the symmetry must be `general`, `symmetric` or `skew-symmetric`"),
    };
    Ok(Form { coordinate, pattern, symmetry })
}

pub fn parse(text: &str) -> Parsed<ArrayD<f64>> {
    let all = text.lines().zip(1..).map(|(text, number)| Line { number, text: text.trim() });
    let mut remarks =
        all.clone().take_while(|l| l.text.is_empty() || l.text.starts_with(['%', '#']));
    let Some(first) = remarks.find(|line| banner(line.text).is_some()) else {
        return Err(format!("it has no banner; a Matrix Market file starts like `{BANNER}`"));
    };
    let form = form(first)?;
    let mut lines = all.filter_map(|line| {
        // Ctrl-Z ends a text file of DOS.
        let text = line.text.split(['%', '#', '\x1a']).next()?.trim_end();
        (!text.is_empty()).then_some(Line { text, ..line })
    });

    let size = lines.next().ok_or("it is cut off before the line that gives its size")?;
    let numbers = size.words().take(4).map(|word| size.whole(word)).collect::<Parsed<Vec<_>>>()?;
    let (rows, columns, entries) = match (&numbers[..], form.coordinate) {
        (&[rows, columns, entries], true) => (rows, columns, Some(entries)),
        (&[rows, columns], false) => (rows, columns, None),
        (_, true) => return size.wrong("give the numbers of rows, columns and entries"),
        (_, false) => return size.wrong("give the numbers of rows and columns"),
    };
    if rows.max(1).saturating_mul(columns.max(1)) > MOST_ELEMENTS {
        return size.wrong(format!("a matrix may have {MOST_ELEMENTS} elements, zeros included"));
    }
    if form.symmetry != Symmetry::General && rows != columns {
        return size.wrong("a symmetric or skew matrix must be square");
    }
    let (claimed, held) = match (entries, form.symmetry) {
        (Some(entries), _) => (entries, lines.clone().count()),
        (None, symmetry) => {
            let claimed = match symmetry {
                Symmetry::General => rows * columns,
                Symmetry::Symmetric => rows * (rows + 1) / 2,
                Symmetry::Skew => rows * rows.saturating_sub(1) / 2,
            };
            (claimed, lines.clone().flat_map(Line::words).count())
        }
    };
    if claimed != held {
        let state = if claimed > held { "it is cut off: " } else { "" };
        return Err(format!(
            "{state}line {} calls for {claimed} entries, and it holds {held}",
            size.number
        ));
    }

    let mut matrix = Matrix { values: zeroed(&[rows, columns])?, symmetry: form.symmetry };
    if form.coordinate {
        matrix.fill_entries(lines, form.pattern)?;
    } else {
        matrix.fill_columns(lines)?;
    }
    Ok(matrix.values)
}

struct Matrix {
    values: ArrayD<f64>,
    symmetry: Symmetry,
}

impl Matrix {
    /// Entries at one place add up, as in a matrix that is assembled from elements.
    fn add(&mut self, row: usize, column: usize, value: f64) {
        self.values[[row, column]] += value;
        match self.symmetry {
            Symmetry::Symmetric if row != column => self.values[[column, row]] += value,
            Symmetry::Skew => self.values[[column, row]] -= value,
            _ => {}
        }
    }

    fn fill_entries<'a>(
        &mut self,
        lines: impl Iterator<Item = Line<'a>>,
        pattern: bool,
    ) -> Parsed<()> {
        let mut listed = HashSet::new();
        for line in lines {
            let mut words = line.words();
            let (row, column, value) = match (pattern, [(); 4].map(|()| words.next())) {
                (true, [Some(row), Some(column), None, _]) => (row, column, 1.0),
                (false, [Some(row), Some(column), Some(word), None]) => {
                    (row, column, line.value(word)?)
                }
                (true, _) => return line.wrong("an entry of a pattern is a row and a column"),
                (false, _) => {
                    return line
                        .wrong("an entry is a row, a column and a value, with spaces between");
                }
            };
            let (row, column) = (line.whole(row)?, line.whole(column)?);
            let (rows, columns) = (self.values.shape()[0], self.values.shape()[1]);
            if !(1..=rows).contains(&row) || !(1..=columns).contains(&column) {
                return line.wrong(format!(
                    "rows count from 1 to {rows}, and columns from 1 to {columns}"
                ));
            }
            if self.symmetry == Symmetry::Skew && row == column && value != 0.0 {
                return line.wrong("the diagonal of a skew matrix is zero");
            }
            if self.symmetry != Symmetry::General && row != column {
                if listed.contains(&(column, row)) {
                    return line.wrong("its mirror image is listed too; list one triangle, or call the matrix `general`");
                }
                listed.insert((row, column));
            }
            self.add(row - 1, column - 1, value);
        }
        Ok(())
    }

    fn fill_columns<'a>(&mut self, lines: impl Iterator<Item = Line<'a>> + Clone) -> Parsed<()> {
        let (rows, columns) = (self.values.shape()[0], self.values.shape()[1]);
        // Whoever lays the values out as the matrix looks means them by rows, and would silently get
        // another matrix.
        if let Some(first) = lines.clone().next().filter(|_| rows > 1 && columns > 1)
            && self.symmetry == Symmetry::General
            && lines.clone().all(|line| line.words().count() == columns)
        {
            return first.wrong("an `array` file lists values column by column, one on each line");
        }
        let symmetry = self.symmetry;
        let first_row = move |column: usize| match symmetry {
            Symmetry::General => 0,
            Symmetry::Symmetric => column,
            Symmetry::Skew => column + 1,
        };
        let places =
            (0..columns).flat_map(|column| (first_row(column)..rows).map(move |row| (row, column)));
        let values = lines.flat_map(|line| line.words().map(move |word| line.value(word)));
        for (value, (row, column)) in values.zip(places) {
            self.add(row, column, value?);
        }
        Ok(())
    }
}
