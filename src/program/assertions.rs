//! Pieces of the C++ that is compiled after each kernel, to confirm what was read from a header.

use komorebi_device::cpp::handlers::Scope;

/// Declares `stand_in` in some scopes, for a kernel that lacks the real declaration.
///
/// C++ looks for a qualified name in a namespace of `using namespace` only if the named namespace
/// does not declare it. So what is declared in such a namespace is found exactly when the real one is
/// absent.
pub(super) fn unless_declared(scopes: &[Scope], stand_in: String) -> String {
    let depth = scopes.iter().take_while(|scope| matches!(scope, Scope::Namespace(_))).count();
    let within = |scopes: &[Scope], body: String| {
        scopes.iter().rfold(body, |body, (Scope::Namespace(name) | Scope::Type(name))| {
            format!("namespace {name} {{ {body} }}")
        })
    };
    let (space, stand_in) = (format!("km_undeclared_{depth}"), within(&scopes[depth..], stand_in));
    within(&scopes[..depth], format!("namespace {space} {{ {stand_in} }} using namespace {space};"))
}

/// An assertion that prints `failure`, which ends in a full stop.
pub(super) fn static_assert(condition: &str, failure: &str) -> String {
    // The text is in two parts, so that a quotation of this line is not mistaken for a failure.
    format!("static_assert({condition}, \"{}\" \".\");\n", failure.trim_end_matches('.'))
}
