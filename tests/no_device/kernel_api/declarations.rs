//! Finds the public functions that a header defines, with just enough reading of C++.

/// A function as it is compared with a row of the table.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Declaration {
    /// Its class, or else its namespace.
    pub scope: String,
    /// Its tokens, without the names of its parameters.
    pub signature: String,
}

fn tokens(code: &str) -> Vec<&str> {
    let in_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let (mut all, mut rest) = (Vec::new(), code.trim_start());
    while let Some(first) = rest.chars().next() {
        let length = match first {
            '/' if rest.starts_with("/*") => rest.find("*/").unwrap() + 2,
            '/' if rest.starts_with("//") => rest.find('\n').unwrap(),
            '#' => rest.match_indices('\n').find(|(at, _)| !rest[..*at].ends_with('\\')).unwrap().0,
            '"' | '\'' => rest[1..].find(first).unwrap() + 2,
            ':' if rest.starts_with("::") => 2,
            _ => rest.find(|c| !in_word(c)).unwrap_or(rest.len()).max(first.len_utf8()),
        };
        let token = &rest[..length];
        if !["/*", "//", "#"].iter().any(|start| token.starts_with(start)) {
            all.push(token);
        }
        rest = rest[length..].trim_start();
    }
    all
}

impl Declaration {
    /// `signature` is in C++'s own order, with `template <...>` first.
    pub fn new(scope: &str, signature: &str) -> Self {
        let signature = signature.replace("__attribute__ ( ( always_inline ) )", "");
        let signature = signature.replace("[ [ nodiscard ] ]", "");
        let all = tokens(&signature);
        let is_type = |word: &str| ["bool", "int", "float", "unsigned"].contains(&word);
        let is_name = |at: usize| {
            let follows_type =
                all[at - 1].ends_with(|c: char| c.is_alphanumeric() || "&*>.".contains(c));
            let ends_parameter = all.get(at + 1).is_some_and(|next| "=,)>".contains(next));
            let lowercase = all[at].starts_with(char::is_lowercase) && !all[at].ends_with("_t");
            follows_type && ends_parameter && lowercase && !is_type(all[at])
        };
        let kept = (0..all.len()).filter(|&at| at == 0 || !is_name(at)).map(|at| all[at]);
        let kept: Vec<_> = kept.filter(|token| !token.starts_with("KM_")).collect();
        Self { scope: scope.into(), signature: kept.join(" ") }
    }
}

/// A namespace, a class, or any other braces.
struct Scope {
    name: String,
    is_class: bool,
    /// Whether a function here is part of the API.
    public: bool,
    /// Whether a `public:` would make it so.
    visible: bool,
}

/// Constructors and operators are left out: the text about their class describes them.
pub fn public_functions(header: &str) -> Vec<Declaration> {
    let global = Scope { name: String::new(), is_class: false, public: true, visible: true };
    let (mut scopes, mut found, mut head, mut parentheses) = (vec![global], vec![], vec![], 0);
    for token in tokens(header) {
        parentheses += i32::from(token == "(") - i32::from(token == ")");
        let scope = scopes.last_mut().unwrap();
        match (token, &head[..]) {
            (_, _) if parentheses > 0 => head.push(token),
            (":", [access @ ("public" | "protected" | "private")]) => {
                scope.public = scope.visible && *access == "public";
                head.clear();
            }
            ("{", _) => {
                let inner = enter(scope, &head, &mut found);
                scopes.push(inner);
                head.clear();
            }
            ("}" | ";", _) => {
                scopes.truncate(scopes.len() - usize::from(token == "}"));
                head.clear();
            }
            _ => head.push(token),
        }
    }
    assert_eq!(scopes.len(), 1, "unbalanced braces in {header}");
    found
}

/// The scope that starts after `head`. If that is a public function, it is added to `found`.
fn enter(outer: &Scope, head: &[&str], found: &mut Vec<Declaration>) -> Scope {
    let mut scope = Scope { name: String::new(), is_class: false, public: false, visible: false };
    let opening = head.iter().position(|&token| token == "(");
    let class = head.iter().rposition(|&token| token == "class" || token == "struct");
    if let ["namespace", name @ ..] = head {
        scope.name = name.concat();
        scope.public = outer.public && name.first() != Some(&"km");
    } else if let Some(at) = class.filter(|_| opening.is_none()) {
        scope.name = head.get(at + 1).copied().unwrap_or_default().into();
        // The buffers' base class is ours, but its methods are tt-metal's. The traits and SFPI's
        // classes are used only by way of `Noc` and of operators.
        let hidden = scope.name == "noc_traits_t" || outer.name == "sfpi";
        scope.visible = outer.public && !hidden || scope.name == "Queue";
        (scope.is_class, scope.public) = (true, scope.visible && head[at] == "struct");
    } else if outer.public && opening.is_some() && !head.contains(&"operator") {
        let calls = head.windows(2).filter(|pair| pair[1] == "(").map(|pair| pair[0]);
        let name = { calls }.find(|name| !["__attribute__", "("].contains(name)).unwrap();
        let constructor = outer.is_class && name == outer.name;
        if !constructor && !name.starts_with("km_") && !name.starts_with("__") && name != "requires"
        {
            found.push(Declaration::new(&outer.name, &head.join(" ")));
        }
    }
    scope
}
