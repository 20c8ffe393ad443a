//! Makes sure that the host lays out typed arguments as the kernels read them.
//!
//! The compiler confirms what the parser read, through assertions in each kernel's
//! epilogue. A load also compares the structs with those that were read earlier.

use std::collections::BTreeMap;

use komorebi_device::cpp::{
    handlers::{Declared, Scope},
    signature::{Field, Signature},
};

use super::assertions::{static_assert, unless_declared};
use crate::Kernel;

/// The handlers' structs, by their qualified names.
fn structs(handlers: &[Declared]) -> BTreeMap<String, &Signature> {
    let signatures = handlers.iter().filter_map(|handler| handler.signature.as_ref());
    signatures.map(|it| (Scope::prefix(&it.scopes) + &it.name, it)).collect()
}

/// What the compiler prints when a field, or with none the size, is not as it was read.
fn failure_text(structure: &str, field: Option<&Field>) -> String {
    match field {
        Some(field) => format!("{structure}::{} was misread.", field.name),
        None => format!("the size of {structure} was misread."),
    }
}

/// Assertions of each struct's size, and of each field's type and offset. They are in a template, so
/// that a kernel which does not declare the struct can pass `void`.
pub(super) fn assertions(handlers: &[Declared]) -> String {
    let mut text = String::new();
    for (index, (structure, signature)) in structs(handlers).into_iter().enumerate() {
        let Signature { name, scopes, fields, bytes, .. } = signature;
        let mut body = String::new();
        for field @ Field { name, kind, length, offset, .. } in fields {
            let array = length.map_or(String::new(), |length| format!("[{length}]"));
            let holds = format!(
                "km::detail::kSameType<decltype(km_struct::{name}), {}{array}> && \
                 offsetof(km_struct, {name}) == {offset}",
                kind.cpp_name()
            );
            body += &static_assert(&holds, &failure_text(&structure, Some(field)));
        }
        let holds = format!("sizeof(km_struct) == {bytes}");
        body += &static_assert(&holds, &failure_text(&structure, None));
        text += &unless_declared(scopes, format!("using {name} = void;"));
        text += &format!(
            "\ntemplate <class km_struct> struct km_layout_{index} {{\n{body}}};\n\
             template <> struct km_layout_{index}<void> {{}};\n\
             static_assert(sizeof(km_layout_{index}<{structure}>) == 1);\n"
        );
    }
    if text.is_empty() { text } else { format!("#ifdef KM_TYPED_ARGUMENTS\n{text}#endif\n") }
}

/// Says which line the compiler disagrees about, if its message is one of the assertions'.
pub(super) fn disagreement(
    header: &str,
    handlers: &[Declared],
    kernel: Kernel,
    message: &str,
) -> Option<String> {
    let (line, reading) = structs(handlers).into_iter().find_map(|(structure, signature)| {
        let Signature { name, fields, bytes, line, .. } = signature;
        let failed = |field| message.contains(&failure_text(&structure, field));
        match fields.iter().find(|&field| failed(Some(field))) {
            Some(field @ Field { line, offset, .. }) => {
                Some((*line, format!("`{name}` was read to have `{field}` at byte {offset}")))
            }
            None => failed(None)
                .then(|| (*line, format!("`{name}` was read as the {bytes} bytes `{signature}`"))),
        }
    })?;
    Some(format!(
        "{header}:{line}: {reading}, but the C++ compiler lays it out differently in the {kernel} \
         kernel; write its fields outside any #if and `#pragma pack`, or give the program the \
         macros that decide them"
    ))
}

/// Compares the names and fields of structs as they were `before` with a header's handlers `now`.
/// The text ends where it can be told when that was.
pub(super) fn changed_layout(
    header: &str,
    before: &[(impl AsRef<str>, impl AsRef<str>)],
    now: &[Declared],
) -> Option<String> {
    before.iter().map(|(name, was)| (name.as_ref(), was.as_ref())).find_map(|(name, was)| {
        let mut signatures = now.iter().filter_map(|handler| handler.signature.as_ref());
        match signatures.find(|signature| signature.name == name) {
            Some(signature) if signature.to_string() == was => None,
            Some(signature @ Signature { line, .. }) => {
                Some(format!("{header}:{line}: `{name}` is `{signature}`, and it was `{was}`"))
            }
            None => Some(format!("{header} has no handler that takes `{name}`, and it had one")),
        }
    })
}
