//! From the text of a module to its functions, with every name resolved.
//!
//! Recursion is refused when it happens, so each function has one place for its registers,
//! parameters and locals. Parameters live in local memory.

use std::collections::HashMap;

use crate::{
    decode::{self, Instruction, Operand},
    memory::SHARED_START,
    types::Type,
};

/// The registers that the interpreter fills in. The next is where results go that nobody wants.
pub const SPECIAL: [&str; 5] = ["%tid.x", "%laneid", "%ntid.x", "%ctaid.x", "%nctaid.x"];
const SINK: u32 = SPECIAL.len() as u32;

#[derive(Default)]
pub struct Function {
    pub start: u32,
    /// The address and size in local memory of its result, if any, and then of its parameters.
    pub parameters: Vec<(u64, u64)>,
}

#[derive(Default)]
pub struct Module {
    pub code: Vec<Instruction>,
    pub functions: Vec<Function>,
    pub names: HashMap<String, u64>,
    pub registers: u32,
    pub local_bytes: u64,
    /// The `.global` variables. It never grows, since the code has its address.
    pub variables: Vec<u8>,
}

#[derive(Clone, Copy)]
enum Meaning {
    Register(u32),
    /// `name<count>`.
    Registers(u32),
    Local(u64, u64),
}

struct Parser<'a> {
    tokens: Vec<&'a str>,
    next: usize,
    scopes: Vec<HashMap<&'a str, Meaning>>,
    module: Module,
}

fn tokens(text: &str) -> Vec<&str> {
    let mut all = Vec::new();
    for line in text.lines() {
        let mut rest = line.split("//").next().unwrap_or_default().trim();
        while !rest.is_empty() {
            let in_word = |c: char| c.is_ascii_alphanumeric() || "_$%.:-".contains(c);
            let length = rest.find(|c| !in_word(c)).unwrap_or(rest.len()).max(1);
            all.push(&rest[..length]);
            rest = rest[length..].trim_start();
        }
    }
    all
}

fn number(text: &str) -> Option<u64> {
    match text.split_at_checked(2) {
        Some(("0x" | "0f" | "0F" | "0d" | "0D", digits)) => {
            u64::from_str_radix(digits.trim_end_matches('U'), 16).ok()
        }
        _ => text.trim_end_matches('U').parse::<i128>().ok().map(|value| value as u64),
    }
}

pub fn parse(text: &str) -> Result<Module, String> {
    let module = Module {
        registers: SINK + 1,
        variables: Vec::with_capacity(16 << 20),
        ..Module::default()
    };
    let special = SPECIAL.into_iter().chain(["_"]).zip((0..).map(Meaning::Register)).collect();
    let mut parser = Parser { tokens: tokens(text), next: 0, scopes: vec![special], module };
    while parser.next < parser.tokens.len() {
        match parser.take() {
            ".func" | ".entry" => parser.function()?,
            ".global" | ".const" => parser.variable()?,
            ".shared" => {
                let name = parser.declaration().0;
                parser.module.names.insert(name.into(), SHARED_START);
            }
            _ => {}
        }
    }
    Ok(parser.module)
}

impl<'a> Parser<'a> {
    fn peek(&self) -> &'a str {
        self.tokens[self.next]
    }

    fn take(&mut self) -> &'a str {
        self.next += 1;
        self.tokens[self.next - 1]
    }

    fn takes(&mut self, token: &str) -> bool {
        let found = self.peek() == token;
        self.next += usize::from(found);
        found
    }

    /// A name, the bytes of an element, and the elements.
    fn declaration(&mut self) -> (&'a str, u64, u64) {
        let mut bytes = 1;
        while self.peek().starts_with('.') || number(self.peek()).is_some() {
            bytes = Type::named(&self.take()[1..]).map_or(bytes, Type::bytes);
        }
        let (name, mut count) = (self.take(), 1);
        if self.takes("[") && !self.takes("]") {
            count = number(self.take()).unwrap_or(1);
            self.take();
        }
        (name, bytes, count)
    }

    fn variable(&mut self) -> Result<(), String> {
        let (name, bytes, count) = self.declaration();
        let mut first = Vec::new();
        while !self.takes(";") {
            let token = self.take();
            let value = number(token).or_else(|| self.module.names.get(token).copied());
            first.extend(
                value.iter().flat_map(|v| v.to_le_bytes().into_iter().take(bytes as usize)),
            );
        }
        let variables = &mut self.module.variables;
        self.module.names.insert(name.into(), variables.as_ptr() as u64 + variables.len() as u64);
        first.resize((bytes * count).next_multiple_of(16) as usize, 0);
        if first.len() > variables.capacity() - variables.len() {
            return Err(format!("there is no room for {name}"));
        }
        variables.extend(first);
        Ok(())
    }

    fn define(&mut self, name: &'a str, meaning: Meaning) {
        self.scopes.last_mut().expect("the module's scope stays").insert(name, meaning);
    }

    fn local(&mut self) -> (u64, u64) {
        let (name, bytes, count) = self.declaration();
        let (address, size) = (self.module.local_bytes, bytes * count);
        self.module.local_bytes += size.next_multiple_of(16);
        self.define(name, Meaning::Local(address, size));
        (address, size)
    }

    fn registers(&mut self, count: u32) -> u32 {
        self.module.registers += count;
        self.module.registers - count
    }

    fn parameters(&mut self) -> Vec<(u64, u64)> {
        let mut all = Vec::new();
        if self.takes("(") {
            while !self.takes(")") {
                all.push(self.local());
                self.takes(",");
            }
        }
        all
    }

    fn function(&mut self) -> Result<(), String> {
        self.scopes.push(HashMap::new());
        let mut parameters = self.parameters();
        let fresh = self.module.functions.len() as u64;
        let name = self.take();
        let index = *self.module.names.entry(name.into()).or_insert(fresh) as usize;
        parameters.extend(self.parameters());
        let start = self.module.code.len() as u32;
        self.module.functions.resize_with(fresh.max(index as u64 + 1) as usize, Function::default);
        while !self.takes(";") {
            if self.peek() == "{" {
                self.module.functions[index] = Function { start, parameters };
                self.body(index as u64)?;
                break;
            }
            self.take();
        }
        self.scopes.pop();
        Ok(())
    }

    fn body(&mut self, function: u64) -> Result<(), String> {
        let (depth, mut labels, mut branches) = (self.scopes.len(), HashMap::new(), Vec::new());
        loop {
            match self.take() {
                "{" => self.scopes.push(HashMap::new()),
                "}" if self.scopes.pop().is_some() && self.scopes.len() == depth => break,
                "}" | ";" => {}
                ".local" | ".param" => drop(self.local()),
                ".reg" => self.register_declaration(),
                ".pragma" | ".callprototype" => while self.take() != ";" {},
                label if label.ends_with(':') || self.takes(":") => {
                    labels.insert(label.trim_end_matches(':'), self.module.code.len() as u64);
                }
                first => {
                    let start = self.next - 1;
                    let guard = if first == "@" { Some(self.guard()?) } else { None };
                    let opcode = if first == "@" { self.take() } else { first };
                    let operands = match opcode.split('.').next() {
                        Some("bra") => {
                            branches.push((self.module.code.len(), self.take()));
                            Vec::new()
                        }
                        Some("ret") => vec![vec![Operand::Value(function)]],
                        Some("call") => self.call()?,
                        _ => self.operands()?,
                    };
                    let text = self.tokens[start..self.next].join(" ");
                    self.module.code.push(decode::decode(opcode, guard, operands, text)?);
                }
            }
        }
        for (at, label) in branches {
            let target = labels.get(label).ok_or_else(|| format!("there is no label {label}"))?;
            self.module.code[at].operands.push(Operand::Value(*target));
        }
        self.module.code.push(decode::decode("trap", None, Vec::new(), "a function's end".into())?);
        Ok(())
    }

    fn register_declaration(&mut self) {
        while !self.takes(";") {
            let name = self.declaration().0;
            let meaning = if self.takes("<") {
                let count = number(self.take()).unwrap_or(0) as u32;
                self.take();
                Meaning::Registers(self.registers(count))
            } else {
                Meaning::Register(self.registers(1))
            };
            self.define(name, meaning);
            self.takes(",");
        }
    }

    fn guard(&mut self) -> Result<(Operand, bool), String> {
        let wanted = !self.takes("!");
        let name = self.take();
        Ok((self.resolve(name)?, wanted))
    }

    fn meaning(&self, name: &str) -> Option<Meaning> {
        self.scopes.iter().rev().find_map(|scope| scope.get(name).copied())
    }

    fn resolve(&self, name: &str) -> Result<Operand, String> {
        let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
        Ok(match (self.meaning(name), self.meaning(stem), name[stem.len()..].parse::<u32>()) {
            (Some(Meaning::Register(index)), ..) => Operand::Register(index),
            (Some(Meaning::Local(address, _)), ..) => Operand::Value(address),
            (_, Some(Meaning::Registers(first)), Ok(index)) => Operand::Register(first + index),
            _ if name == "%globaltimer" => Operand::Timer,
            _ => Operand::Value(
                (number(name).or_else(|| self.module.names.get(name).copied()))
                    .ok_or_else(|| format!("{name} means nothing"))?,
            ),
        })
    }

    /// Each operand as a list: a vector's elements, an address's base and offset, or one alone.
    fn operands(&mut self) -> Result<Vec<Vec<Operand>>, String> {
        let (mut all, mut in_vector) = (vec![Vec::new()], false);
        while self.peek() != ";" {
            let token = self.take();
            let list = all.last_mut().expect("it starts with one");
            match token {
                "{" | "}" => in_vector = token == "{",
                "," if !in_vector => all.push(Vec::new()),
                "]" => list.resize(2, Operand::Value(0)),
                "," | "[" | "+" | "|" => {}
                _ => list.push(self.resolve(token)?),
            }
        }
        Ok(all)
    }

    /// The callee, and then the addresses of the result and the arguments.
    fn call(&mut self) -> Result<Vec<Vec<Operand>>, String> {
        let (mut callee, mut places) = (Vec::new(), Vec::new());
        while self.peek() != ";" {
            match self.take() {
                "(" | ")" | "," => {}
                name => match self.meaning(name) {
                    Some(Meaning::Local(address, 1..)) => places.push(Operand::Value(address)),
                    _ if callee.is_empty() => callee.push(self.resolve(name)?),
                    _ => {}
                },
            }
        }
        Ok(vec![callee, places])
    }
}
