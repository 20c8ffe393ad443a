//! Holds the table of the kernel API to the headers.

use std::collections::BTreeSet;

use komorebi_kernel_api::{Entry, Table};

use super::declarations::{Declaration, public_functions};

/// A row's signature in plain C++.
fn declaration(row: &Entry) -> Declaration {
    let signature = row.signature();
    let template = signature.template.map(|it| format!("template <{it}> ")).unwrap_or_default();
    let after = row.head.rsplit_once(')').unwrap().1;
    let (result, name, parameters) = (signature.result, signature.name, signature.parameters);
    let text = format!("{template}{result} {name}({parameters}){after}");
    Declaration::new(row.get("class").or(row.get("namespace")).unwrap_or_default(), &text)
}

/// The other functions are generated from their rows.
#[test]
fn each_function_that_a_header_defines_has_a_row_with_its_signature() {
    let table = Table::load();
    let generated = komorebi_kernel_api::headers(&table, "emulator");
    let headers = komorebi::__kernel_headers().into_iter().filter(|(name, _)| {
        let runtime = [
            "kmx.h",
            "komorebi/abi/",
            "komorebi/device/",
            "komorebi/emulator/x280/",
            "komorebi/emulator/hooks.h",
        ];
        !runtime.iter().any(|start| name.starts_with(start))
            && generated.iter().all(|(other, _)| other != name)
    });
    let mut unmatched: Vec<_> =
        table.public_rows().filter(|(_, row)| !row.is_generated()).collect();
    let mut wrong = Vec::new();
    for (file, text) in headers {
        for found in public_functions(&text) {
            // A kernel gets what is under `komorebi/` through the header that its row names.
            let is_its_row = |&(header, row): &(&str, &Entry)| {
                (header == file || file.starts_with("komorebi/")) && declaration(row) == found
            };
            match unmatched.iter().position(is_its_row) {
                Some(at) => drop(unmatched.remove(at)),
                None => wrong.push(format!("{file} defines {found:?}, which has no row")),
            }
        }
    }
    let undefined = |&(header, row)| format!("{header} does not define {:?}", declaration(row));
    wrong.extend(unmatched.iter().map(undefined));
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn each_row_has_a_meaning_and_each_init_a_row() {
    let table = Table::load();
    let names: BTreeSet<_> = table.rows().map(|row| row.signature().name).collect();
    for (_, row) in table.public_rows() {
        assert!(row.meaning.ends_with('.'), "{}", row.head);
        let is_macro = |init: &str| init.starts_with("SFPU_");
        assert!(row.init().is_none_or(|it| names.contains(it) || is_macro(it)), "{}", row.head);
    }
}
