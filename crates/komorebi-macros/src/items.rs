//! Writes the Rust items of `handlers!`.
//!
//! Text from the header reaches the code only as a string literal, or as a name that has been
//! checked to be ASCII letters, digits and `_`.

use std::collections::HashMap;

use komorebi_device::cpp::{
    handlers::{Constant, Declared, Integer, Scope, snake_case},
    signature::{Field, Signature, Type},
};

use crate::header::Header;

/// Stands for the SDK's crate, whatever the caller has named it.
pub const SDK: &str = "__komorebi";

const ALLOW: &str = "#[allow(dead_code, unreachable_pub, non_camel_case_types, non_snake_case, \
                     clippy::all, clippy::pedantic, rustdoc::all)]";

/// A struct for each typed handler, and a constant for each integer constant.
pub fn items(header: &Header) -> Result<String, String> {
    let refuse = |line, problem| Err(format!("{}:{line}: {problem}", header.path.display()));
    let mut code = header.dependencies();
    let mut structs = Vec::new();
    for handler in &header.contents.handlers {
        let Some(signature) = &handler.signature else { continue };
        let name = signature.name.strip_suffix("Args").unwrap_or_default();
        if name == "Self" {
            return refuse(
                handler.line,
                "Rust cannot name a struct `Self`; rename the handler".into(),
            );
        }
        if !structs.contains(&name) {
            code += &structure(header, name, handler, signature);
            structs.push(name);
        }
    }
    let mut constants = HashMap::new();
    for constant in &header.contents.constants {
        let (Some(name), Some(value)) = (constant_name(constant), constant_value(constant)) else {
            continue;
        };
        if let Some(Constant { name: other, line, .. }) = constants.insert(name.clone(), constant) {
            let problem = format!(
                "`{}` and `{other}` of line {line} would both be `{name}` in Rust; rename one",
                constant.name
            );
            return refuse(constant.line, problem);
        }
        let doc = format!("`{}`.{}", constant.name, header.comment(constant.line));
        code += &format!("#[doc = {doc:?}] {ALLOW} pub const {name}: {value};");
    }
    Ok(code)
}

fn structure(header: &Header, name: &str, handler: &Declared, signature: &Signature) -> String {
    let has_tensor = signature.fields.iter().any(|field| field.kind.is_tensor());
    let lifetime = if has_tensor { "'a," } else { "" };
    let [mut defaults, mut bounds, mut parameters] = [(); 3].map(|()| lifetime.to_owned());
    let (mut fields, mut arguments) = (String::new(), String::new());
    for (index, field) in signature.fields.iter().enumerate() {
        let mut kind = rust_type(field);
        if !field.kind.is_tensor() {
            // No handler's name starts with `_`, so this hides no struct.
            let parameter = format!("_T{index}");
            defaults += &format!("{parameter}: {SDK}::Argument<{kind}> = {kind},");
            bounds += &format!("{parameter}: {SDK}::Argument<{kind}>,");
            parameters += &format!("{parameter},");
            kind = parameter;
        }
        let own = match &*field.name {
            name @ ("self" | "Self" | "super" | "crate" | "_") => format!("{name}_"),
            name => format!("r#{name}"),
        };
        let comment = (field.line != signature.line).then(|| header.comment(field.line));
        let doc = format!("`{field}`.{}", comment.unwrap_or_default());
        fields += &format!("#[doc = {doc:?}] pub {own}: {kind},");
        arguments += &format!(".arg({:?}, given.{own})", field.name);
    }
    let comments = header.comment(handler.line) + &header.comment(signature.line);
    let doc = format!("The arguments of the handler `{}`.{comments}", handler.name);
    let (this, layout) = (format!("{name}<{parameters}>"), signature.to_string());
    let handler = &handler.name;
    format!(
        "#[doc = {doc:?}] {ALLOW}
        #[derive(::core::clone::Clone, ::core::marker::Copy, ::core::fmt::Debug)]
        #[must_use = \"a command does nothing until it is submitted\"]
        pub struct {name}<{defaults}> {{ {fields} }}

        {ALLOW} impl<{bounds}> {this} {{
            #[doc = \"The command, for these cores of its program. With `into`, it is for all of them.\"]
            pub fn on<_N: ::core::convert::TryInto<i64>>(self, cores: ::core::ops::Range<_N>) -> {SDK}::Command {{
                {SDK}::Command::from(self).cores(cores)
            }}
        }}

        {ALLOW} impl<{bounds}> ::core::convert::From<{this}> for {SDK}::Command {{
            #[allow(unused_variables)]
            fn from(given: {this}) -> Self {{
                Self::new({handler:?}).built_for({layout:?}){arguments}
            }}
        }}

        {ALLOW} impl<{bounds}> ::core::convert::From<{this}> for {SDK}::engines::Task {{
            fn from(given: {this}) -> Self {{
                Self::new({SDK}::Command::from(given))
            }}
        }}"
    )
}

fn rust_type(field: &Field) -> String {
    let element = match field.kind {
        Type::In | Type::Out | Type::InOut => &format!("&'a {SDK}::Tensor"),
        Type::U32 => "u32",
        Type::I32 => "i32",
        Type::F32 => "f32",
        Type::F64 => "f64",
        Type::Bool => "bool",
    };
    field.length.map_or(element.into(), |length| format!("[{element}; {length}]"))
}

/// `kInput` is `INPUT`, and `cb::kLeftOver` is `CB_LEFT_OVER`.
fn constant_name(Constant { name, scopes, .. }: &Constant) -> Option<String> {
    let own = name.strip_prefix('k').filter(|rest| rest.starts_with(char::is_uppercase));
    let scopes = scopes.iter().map(|(Scope::Namespace(name) | Scope::Type(name))| &**name);
    let parts = scopes.chain([own.unwrap_or(name)]).filter(|part| !part.is_empty());
    let name = Vec::from_iter(parts.map(snake_case)).join("_").to_ascii_uppercase();
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    is_plain.then_some(name)
}

/// Its type and value, such as `u32 = 4`, if both are certain.
fn constant_value(constant: &Constant) -> Option<String> {
    let value = constant.value?;
    let fits = |bits: u32| matches!(value >> (bits - 1), 0 | -1);
    Some(match constant.kind? {
        Integer::Bool => format!("bool = {}", value != 0),
        Integer::Unsigned(bits @ ..=32) => format!("u{bits} = {}", value & ((1 << bits) - 1)),
        Integer::Unsigned(bits) if value >= 0 => format!("u{bits} = {value}"),
        Integer::Signed(bits) if fits(bits) => format!("i{bits} = {value}"),
        Integer::Size if u32::try_from(value).is_ok() => format!("usize = {value}"),
        Integer::Unknown if u32::try_from(value).is_ok() => format!("u32 = {value}"),
        _ => return None,
    })
}
