//! Rewrites a preprocessed kernel to get round two faults of older g++.
//! `scripts/ttnn/trial.py` does the same.

const UNROLL: &str = "#pragma GCC unroll";
const CRASH: &str = "internal compiler error";

/// Whether a failed compile with these messages is worth another try after [`rewrite`].
pub fn may_help(messages: &str) -> bool {
    messages.contains(UNROLL) || messages.contains(CRASH)
}

/// The same program, with each line in its place.
///
/// Before GCC 14, the count of an unroll pragma cannot be a template's parameter, so those go.
pub fn rewrite(source: &str) -> String {
    let lines = source.split('\n').map(|line| if line.starts_with(UNROLL) { "" } else { line });
    let source = lines.collect::<Vec<_>>().join("\n");
    let statement = |text: &str| with_auto_parameters(text).unwrap_or_else(|| text.into());
    source.split_inclusive(';').map(statement).collect()
}

/// GCC 12 crashes on an alias template with a parameter of class type, if an argument's type is
/// dependent. So `template <Spec S> using A = B<S.id>;` becomes
/// `template <auto S> using A = B<static_cast<Spec>(S).id>;`.
fn with_auto_parameters(statement: &str) -> Option<String> {
    let (start, alias) = statement.rsplit_once("using ")?;
    let (before, list) = start.rsplit_once("template <")?;
    let (list, space) = list.rsplit_once('>').filter(|(_, space)| space.trim().is_empty())?;
    let (mut parameters, mut alias) = (Vec::new(), alias.to_owned());
    for parameter in list.split(',') {
        let words: Vec<_> = parameter.split_whitespace().collect();
        parameters.push(match words[..] {
            [class, name]
                if class != "auto" && uses(&alias, name).any(|at| is_object(&alias, at)) =>
            {
                for end in uses(&alias, name).collect::<Vec<_>>().into_iter().rev() {
                    let cast = format!("static_cast<{class}>({name})");
                    alias.replace_range(end - name.len()..end, &cast);
                }
                parameter.replacen(class, "auto", 1)
            }
            _ => parameter.into(),
        });
    }
    Some(format!("{before}template <{}>{space}using {alias}", parameters.join(",")))
}

/// Where each use of a name ends.
fn uses<'a>(code: &'a str, name: &'a str) -> impl Iterator<Item = usize> + 'a {
    let in_word = |c: char| c.is_alphanumeric() || c == '_';
    code.match_indices(name).map(move |(at, _)| (at, at + name.len())).filter_map(
        move |(at, end)| {
            let joined = code[..at].ends_with(|c| in_word(c) || c == '.' || c == ':');
            (!joined && !code[end..].starts_with(in_word)).then_some(end)
        },
    )
}

/// Whether a member's name follows this place.
fn is_object(code: &str, end: usize) -> bool {
    code[end..].starts_with('.') && !code[end..].starts_with("...")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_alias_templates_objects_and_unroll_pragmas_change() {
        let same = "using std::size_t; template <class... T> using L = List<T...>;\n\
                    template <Spec S> int f() { using X = B<S.id>; }";
        assert_eq!(rewrite(same), same);
        assert_eq!(
            rewrite("#pragma GCC unroll N\ntemplate <int N,\n Spec S>\nusing A = B<S.S, g(S, N)>;"),
            "\ntemplate <int N,\n auto S>\n\
             using A = B<static_cast<Spec>(S).S, g(static_cast<Spec>(S), N)>;"
        );
    }
}
