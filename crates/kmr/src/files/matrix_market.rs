//! The Matrix Market format.
//!
//! A banner names the form, and a line gives the size. A `coordinate` file then lists row, column
//! and value, counting from 1; an `array` file lists values column by column. A symmetric or skew
//! matrix lists only one triangle. A `vector` has one size, and one index for each entry.

use std::collections::HashSet;

use super::{Kind, Loaded, Parsed, Sparse, zeroed};
use crate::{failure::shown, number::out_of_range};

pub const MAX_BYTES: u64 = 1 << 30;
const BANNER: &str = "%%MatrixMarket matrix coordinate real general";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Symmetry {
    General,
    Symmetric,
    Skew,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Field {
    Real,
    Integer,
    /// Entries have no value, and stand for 1.
    Pattern,
}

#[derive(Clone, Copy, Debug)]
struct Form {
    /// 1 for a vector, and 2 for a matrix.
    axes: usize,
    coordinate: bool,
    field: Field,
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
        match number(word).map(|value| (value, out_of_range(word, value))) {
            Some((value, None)) => Ok(value),
            Some((_, Some(problem))) => self.wrong(format!("`{}` is {problem}", shown(word))),
            None if word.contains(',') => {
                self.wrong("write numbers with a decimal point, and only spaces between them")
            }
            None if word.contains(".#") => self.wrong(format!(
                "`{}` is how old Windows programs print an infinity or a NaN; write `inf` or `nan`",
                shown(word)
            )),
            None => self.wrong(format!("`{}` is not a number", shown(word))),
        }
    }

    /// The value of an entry.
    fn element(self, word: &str, field: Field) -> Parsed<f64> {
        match self.value(word)? {
            value if field == Field::Integer && value.fract() != 0.0 => self.wrong(format!(
                "`{}` is not a whole number, and the banner says `integer`; make that `real`",
                shown(word)
            )),
            value => Ok(value),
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

/// A line without its comment. A `%` or `#` that touches a number starts a comment only if a space
/// and a word follow it, so that `1.#INF` and `50%` are not read as 1 and 50.
fn without_comment(line: &str) -> &str {
    let starts_comment = |&at: &usize| {
        let (before, after) = (&line[..at], line[at..].trim_start_matches(['%', '#']));
        before.chars().next_back().is_none_or(char::is_whitespace)
            || after.starts_with(char::is_whitespace)
                && after.trim_start().starts_with(char::is_alphabetic)
    };
    let comment = line.match_indices(['%', '#']).map(|(at, _)| at).find(starts_comment);
    line[..comment.unwrap_or(line.len())].trim_end()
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
    let [object, layout, field, symmetry] = words.split_whitespace().collect::<Vec<_>>()[..] else {
        return line.wrong(format!("a banner has five words, such as `{BANNER}`"));
    };
    let axes = match object {
        "matrix" => 2,
        "vector" => 1,
        _ => return line.wrong("the second word must be `matrix` or `vector`"),
    };
    let coordinate = match layout {
        "coordinate" => true,
        "array" => false,
        _ => return line.wrong("the format must be `coordinate` or `array`"),
    };
    let field = match field {
        "real" | "double" => Field::Real,
        "integer" | "unsigned-integer" => Field::Integer,
        "pattern" if coordinate => Field::Pattern,
        "pattern" => return line.wrong("only a `coordinate` file can be a `pattern`"),
        "complex" => return line.wrong("save the real and imaginary parts as two matrices"),
        _ => return line.wrong("the field must be `real`, `integer` or `pattern`"),
    };
    let symmetry = match symmetry {
        "general" => Symmetry::General,
        _ if axes == 1 => return line.wrong("a `vector` must be `general`"),
        "symmetric" | "hermitian" => Symmetry::Symmetric,
        "skew-symmetric" => Symmetry::Skew,
        _ => return line.wrong("the symmetry must be `general`, `symmetric` or `skew-symmetric`"),
    };
    Ok(Form { axes, coordinate, field, symmetry })
}

pub fn parse(text: &str) -> Parsed<Loaded> {
    // Ctrl-Z ends a text file of DOS.
    let text = text.trim_end().trim_end_matches('\x1a');
    let all = text.lines().zip(1..).map(|(text, number)| Line { number, text: text.trim() });
    let mut remarks =
        all.clone().take_while(|l| l.text.is_empty() || l.text.starts_with(['%', '#']));
    let Some(first) = remarks.find(|line| banner(line.text).is_some()) else {
        return Err(format!("it has no banner; a Matrix Market file starts like `{BANNER}`"));
    };
    let form = form(first)?;
    let lines = all.map(|line| Line { text: without_comment(line.text), ..line });
    let mut lines = lines.filter(|line| !line.text.is_empty());

    let size = lines.next().ok_or("it is cut off before the line that gives its size")?;
    let numbers = size.words().take(4).map(|word| size.whole(word)).collect::<Parsed<Vec<_>>>()?;
    if numbers.len() != form.axes + usize::from(form.coordinate) {
        return size.wrong(match (form.axes, form.coordinate) {
            (1, true) => "give the length of the `vector`, and the number of entries",
            (1, false) => "give the length of the `vector`, and nothing else",
            (_, true) => "give the numbers of rows, columns and entries",
            (_, false) => "give the numbers of rows and columns",
        });
    }
    let shape = &numbers[..form.axes];
    Sparse::check_shape(shape).or_else(|problem| size.wrong(problem))?;
    let (rows, columns) = (shape[0], shape.get(1).copied().unwrap_or(1));
    if form.symmetry != Symmetry::General && rows != columns {
        return size.wrong("a symmetric or skew matrix must be square");
    }
    let matrix = Matrix { form, size, shape, rows, columns };
    match numbers.get(form.axes) {
        Some(&entries) => matrix.read_entries(lines, entries).map(Loaded::Sparse),
        None => matrix.read_columns(lines),
    }
}

/// What the banner and the size line say. A vector is one column.
struct Matrix<'a> {
    form: Form,
    size: Line<'a>,
    shape: &'a [usize],
    rows: usize,
    columns: usize,
}

impl Matrix<'_> {
    fn check_count(&self, claimed: usize, held: usize) -> Parsed<()> {
        if claimed == held {
            return Ok(());
        }
        let state = if claimed > held { "it is cut off: " } else { "" };
        let line = self.size.number;
        Err(format!("{state}line {line} calls for {claimed} entries, and it holds {held}"))
    }

    /// The row-major index and the value of an entry, and of its mirror image if it has one.
    fn elements(
        &self,
        row: usize,
        column: usize,
        value: f64,
    ) -> impl Iterator<Item = (usize, f64)> {
        let mirrored = match self.form.symmetry {
            Symmetry::Symmetric if row != column => Some(value),
            Symmetry::Skew if row != column => Some(0.0 - value),
            _ => None,
        };
        let mirror = mirrored.map(|value| (column * self.columns + row, value));
        [(row * self.columns + column, value)].into_iter().chain(mirror)
    }

    /// The row and the column, counting from 1, and the value on a line of a `coordinate` file.
    fn entry(&self, line: Line<'_>) -> Parsed<(usize, usize, f64)> {
        let Form { axes, field, .. } = self.form;
        let mut words = line.words();
        let words = [(); 4].map(|()| words.next().unwrap_or_default());
        let needed = axes + usize::from(field != Field::Pattern);
        if words[needed - 1].is_empty() || !words[needed].is_empty() {
            return line.wrong(match (axes, field) {
                (1, Field::Pattern) => "an entry of a `vector` pattern is one index",
                (1, _) => "an entry of a `vector` is an index and a value, with spaces between",
                (_, Field::Pattern) => "an entry of a pattern is a row and a column",
                _ => "an entry is a row, a column and a value, with spaces between",
            });
        }
        let row = line.whole(words[0])?;
        let column = if axes == 1 { 1 } else { line.whole(words[1])? };
        let value = if field == Field::Pattern { 1.0 } else { line.element(words[axes], field)? };
        Ok((row, column, value))
    }

    fn read_entries<'a>(
        &self,
        lines: impl Iterator<Item = Line<'a>>,
        claimed: usize,
    ) -> Parsed<Sparse> {
        let (rows, columns, symmetry) = (self.rows, self.columns, self.form.symmetry);
        let (mut entries, mut listed, mut held) = (Vec::new(), HashSet::new(), 0);
        for line in lines {
            let (row, column, value) = self.entry(line)?;
            if !(1..=rows).contains(&row) || !(1..=columns).contains(&column) {
                return line.wrong(format!(
                    "rows count from 1 to {rows}, and columns from 1 to {columns}"
                ));
            }
            if symmetry == Symmetry::Skew && row == column && value != 0.0 {
                return line.wrong("the diagonal of a skew matrix is zero");
            }
            if entries.try_reserve(2).and_then(|()| listed.try_reserve(1)).is_err() {
                return line.wrong("the entries up to here fill this machine's memory");
            }
            if symmetry != Symmetry::General && row != column {
                if listed.contains(&(column, row)) {
                    return line.wrong(
                        "its mirror image is listed too; list one triangle, or call the matrix \
                         `general`",
                    );
                }
                listed.insert((row, column));
            }
            entries.extend(self.elements(row - 1, column - 1, value));
            held += 1;
        }
        self.check_count(claimed, held)?;
        Sparse::new(self.shape.into(), Kind::F64, entries)
    }

    /// The first row that an `array` file lists of a column.
    fn first_row(&self, column: usize) -> usize {
        match self.form.symmetry {
            Symmetry::General => 0,
            Symmetry::Symmetric => column,
            Symmetry::Skew => column + 1,
        }
    }

    fn read_columns<'a>(&self, lines: impl Iterator<Item = Line<'a>> + Clone) -> Parsed<Loaded> {
        let (rows, columns, field) = (self.rows, self.columns, self.form.field);
        let claimed = match self.form.symmetry {
            Symmetry::General => rows * columns,
            Symmetry::Symmetric => rows * (rows + 1) / 2,
            Symmetry::Skew => rows * rows.saturating_sub(1) / 2,
        };
        let mut values =
            lines.clone().flat_map(|line| line.words().map(move |word| line.element(word, field)));
        let held = lines.clone().flat_map(Line::words).count();
        // A malformed number may be why the count is wrong, and it has a line to show.
        self.check_count(claimed, held)
            .map_err(|wrong_count| values.find_map(Result::err).unwrap_or(wrong_count))?;
        self.check_layout(lines.clone())?;

        let mut dense = zeroed::<f64>(self.shape)?;
        let elements = dense.as_slice_mut().expect("a new array is in row-major order");
        let places = (0..columns)
            .flat_map(|column| (self.first_row(column)..rows).map(move |row| (row, column)));
        for (value, (row, column)) in values.zip(places) {
            self.elements(row, column, value?).for_each(|(index, value)| elements[index] = value);
        }
        Ok(Loaded::Dense(dense.into()))
    }

    /// The format has one value on each line. Whoever lays values out as the matrix looks means
    /// them by rows, and would silently get another matrix. So several on a line are taken only if
    /// the lines cannot be rows, and either are the columns or are all wrapped at one width.
    fn check_layout<'a>(&self, lines: impl Iterator<Item = Line<'a>> + Clone) -> Parsed<()> {
        let (rows, columns, symmetry) = (self.rows, self.columns, self.form.symmetry);
        let crowded = lines.clone().find(|line| line.words().nth(1).is_some());
        // Rows and columns give the same order in a vector, and in the triangle of a 2 x 2 matrix.
        let shortest = if symmetry == Symmetry::General { 2 } else { 3 };
        let Some(crowded) = crowded.filter(|_| rows.min(columns) >= shortest) else {
            return Ok(());
        };

        let widths = lines.map(|line| line.words().count());
        // Whether a line ends wherever one of these runs of values does.
        let breaks_after = |mut runs: &mut dyn Iterator<Item = usize>| {
            let mut widths = widths.clone();
            (&mut runs).all(|mut left| {
                while let Some(width) = (left > 0).then(|| widths.next()).flatten() {
                    let Some(rest) = left.checked_sub(width) else { return false };
                    left = rest;
                }
                true
            })
        };
        let by_columns =
            breaks_after(&mut (0..columns).map(|column| rows - self.first_row(column)));
        let by_rows = match symmetry {
            Symmetry::General => breaks_after(&mut (0..rows).map(|_| columns)),
            Symmetry::Symmetric => breaks_after(&mut (1..=rows)),
            // The rows of the upper triangle look like the columns of the lower, with the other
            // sign.
            Symmetry::Skew => by_columns || breaks_after(&mut (1..rows)),
        };
        let first = widths.clone().next().unwrap_or(0);
        let mut rest = widths.clone().skip_while(|&width| width == first);
        let is_wrapped = rest.next().is_none_or(|last| last < first) && rest.next().is_none();
        if by_rows || !(by_columns || is_wrapped) {
            return crowded.wrong(
                "an `array` file lists values column by column, one on each line, and these lines \
                 may be rows",
            );
        }
        Ok(())
    }
}
