//! Finds the struct `NameArgs` of each handler `kHandlerName`.

use std::collections::HashMap;

use super::{
    constants::{Declarations, Definition, Scope},
    declared::{Declared, PREFIX},
    fields::{self, Refusal},
    lexer::{closing, is_name},
    preprocess::Preprocessed,
    signature::Signature,
};

const SUFFIX: &str = "Args";

/// A header whose declarations have been found.
pub struct Header<'a> {
    pub source: &'a Preprocessed,
    /// The text of each of its tokens.
    pub texts: &'a [&'a str],
    pub found: &'a Declarations,
}

impl Header<'_> {
    /// Gives each handler its signature. The error has a line number and what is wrong there.
    pub fn attach(&self, handlers: &mut [Declared]) -> Result<(), (usize, String)> {
        self.try_attach(handlers).map_err(|(place, problem)| {
            let token = &self.source.tokens[place.min(self.texts.len() - 1)];
            let whose = if token.included { "in a file that this line includes, " } else { "" };
            (token.line, format!("{whose}{problem}"))
        })
    }

    fn try_attach(&self, handlers: &mut [Declared]) -> Result<(), Refusal> {
        let mut by_name = HashMap::<_, Vec<_>>::new();
        for definition in &self.found.types {
            by_name.entry(self.texts[definition.name]).or_default().push(definition);
        }
        let (mut used, mut layouts) = (Vec::new(), HashMap::new());
        for handler in handlers.iter_mut().filter(|_| self.source.typed) {
            let name = format!("{}{SUFFIX}", &handler.constant[PREFIX.len()..]);
            let Some(named) = self.only(by_name.get(&*name))? else { continue };
            let definition = match self.texts[named.name + 1..] {
                ["=", other, ";", ..] => self.only(by_name.get(other))?.unwrap_or(named),
                _ => named,
            };
            let signature = self.signature(named, definition)?;
            let this = (name.clone(), signature.to_string());
            if let Some((other, layout)) = layouts.insert(handler.number, this)
                && layout != signature.to_string()
            {
                let problem = format!(
                    "`{name}` and `{other}` differ, and both are for handler {}; give each handler \
                     its own number",
                    handler.number
                );
                return Err((named.name, problem));
            }
            used.extend([named.name, definition.name]);
            handler.signature = Some(signature);
        }
        for definition in &self.found.types {
            let name = self.texts[definition.name];
            if let Some(handler) = name.strip_suffix(SUFFIX).filter(|name| !name.is_empty())
                && !self.source.tokens[definition.name].included
                && !used.contains(&definition.name)
                && self.has_tensor(definition)
            {
                let problem = if self.source.typed {
                    format!(
                        "`{name}` declares a handler's arguments, and this header has no \
                         `{PREFIX}{handler}`; declare that constant, or rename the struct"
                    )
                } else {
                    format!(
                        "`{name}` declares a handler's arguments, which needs \
                         `#include \"komorebi/device/km_args.hpp\"` in this header; add that line"
                    )
                };
                return Err((definition.name, problem));
            }
        }
        Ok(())
    }

    fn only<'d>(
        &self,
        definitions: Option<&Vec<&'d Definition>>,
    ) -> Result<Option<&'d Definition>, Refusal> {
        match definitions.map_or(&[][..], Vec::as_slice) {
            [first, second, ..] => {
                let (name, line) = (self.texts[first.name], self.source.tokens[first.name].line);
                Err((second.name, format!("`{name}` is defined here and on line {line}; keep one")))
            }
            one => Ok(one.first().copied()),
        }
    }

    /// The place of the first token between a definition's braces, and those tokens.
    fn body(&self, definition: &Definition) -> Option<(usize, &[&str])> {
        let after = &self.texts[definition.name..];
        let open = after.iter().position(|token| matches!(*token, "{" | ";"))?;
        let rest = after[open..].strip_prefix(&["{"])?;
        Some((definition.name + open + 1, &rest[..closing(rest)]))
    }

    fn has_tensor(&self, definition: &Definition) -> bool {
        let mut rest = self.body(definition).map_or(&[][..], |(_, body)| body);
        loop {
            rest = match rest {
                [] => return false,
                ["km", "::", "In" | "Out" | "InOut", name, ..] if is_name(name) => return true,
                ["(" | "{", inner @ ..] => &inner[closing(inner)..],
                [_, after @ ..] => after,
            }
        }
    }

    /// `named` has the handler's name, and is either `definition` or an alias of it.
    fn signature(&self, named: &Definition, definition: &Definition) -> Result<Signature, Refusal> {
        let (name, own_name) = (self.texts[named.name], self.texts[definition.name]);
        let refuse = |problem: &str| Err((definition.name, format!("`{own_name}` {problem}")));
        let head =
            fields::without_harmless_attributes(&self.texts[definition.start..definition.name]);
        let body = self.body(definition).filter(|_| head == ["struct"]);
        let Some((first, body)) = body else {
            return refuse(&format!(
                "is a handler's arguments, so it must be a plain struct, with no template, \
                 `typedef` or attribute; write `struct {own_name} {{ ... }};`"
            ));
        };
        if !fields::is_plain_name(name) {
            return refuse(
                "has an unusual character in its name; use ASCII letters, digits and `_`",
            );
        }
        if !matches!(self.texts[definition.name + 1..first], ["{"] | ["final", "{"]) {
            return refuse("has a base, and a handler's arguments cannot; list its fields here");
        }
        if !self.texts[first + body.len()..].starts_with(&["}", ";"]) {
            return refuse(
                "must end with `};`, and have no attribute or variable after its braces",
            );
        }
        let scopes = [&definition.scopes[..], &[Scope::Type(own_name.into())]].concat();
        let reader = fields::Reader {
            structure: own_name,
            evaluate: &|tokens| self.found.evaluate(tokens, &scopes),
            line: &|place| self.source.tokens[first + place].line,
        };
        let (fields, bytes) = reader.read(body).map_err(|(place, why)| (first + place, why))?;
        let (scopes, line) = (named.scopes.clone(), self.source.tokens[named.name].line);
        Ok(Signature { name: name.into(), scopes, fields, bytes, line })
    }
}

#[cfg(test)]
mod tests;
