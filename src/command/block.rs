//! Checks typed arguments against their handler's struct, and lays them out as C++ does.

use std::sync::Arc;

use komorebi_device::cpp::signature::{Field, Signature, Type};

use super::{
    Command, Value,
    value::{Kind, Variable},
};
use crate::{
    Error, Result, Tensor,
    base::{abi, text},
    chip::Chip,
    values::tensor::Access,
};

/// A command's typed arguments, as its kernels get them.
#[derive(Debug, Default)]
pub(crate) struct Block {
    /// A multiple of 16.
    pub bytes: Vec<u8>,
    pub accesses: Vec<Access>,
    /// Where the scalars of a sequence go: each a patch of `km_script.h`.
    pub patches: Vec<u32>,
    /// Its plain words, any of which may be an address.
    pub words: Vec<u32>,
}

/// The bytes that a handler's block takes.
pub(crate) fn size_of(signature: &Signature) -> u32 {
    signature.bytes.max(1).next_multiple_of(16)
}

impl Command {
    /// The block of a command whose handler has this struct, or has none.
    pub(crate) fn block(
        &self,
        signature: Option<&Signature>,
        chip: &Arc<Chip>,
    ) -> Result<Option<Block>> {
        let Some(signature) = signature else {
            if self.named.is_empty() && self.layout.is_none() {
                return Ok(None);
            }
            return Err(self.error(
                "it is given named arguments, and its handler has no struct of them; declare \
                 `NameArgs` beside `kHandlerName`, in a `handlers.h` that includes `km_args.hpp`",
            ));
        };
        let Signature { name: structure, fields, .. } = signature;
        if !self.args.is_empty() {
            return Err(self.error(format!(
                "its handler takes `{structure} {signature}`, and it is given positional arguments; \
                 give each by name"
            )));
        }
        if let Some(built_for) = self.layout.filter(|_| !self.is_built_for(signature)) {
            return Err(self.error(format!(
                "its Rust struct was built for `{structure} {built_for}`, and the loaded program \
                 has `{structure} {signature}`; build the Rust program again, from that header"
            )));
        }
        let mut given: Vec<Option<&Value>> = vec![None; fields.len()];
        for (place, (name, value)) in self.named.iter().enumerate() {
            // They are usually in order.
            let mut places = (place..fields.len()).chain(0..place.min(fields.len()));
            let Some(index) = places.find(|&index| fields[index].name == *name) else {
                let hint = match text::closest(name, fields.iter().map(|field| &*field.name)) {
                    Some(closest) => format!("did you mean `{closest}`?"),
                    None => format!("it is `{structure} {signature}`"),
                };
                return Err(self.argument_error(name, format!("is not in `{structure}`; {hint}")));
            };
            given[index] = Some(value);
        }
        let mut block = Block { bytes: vec![0; size_of(signature) as usize], ..Block::default() };
        for (field @ Field { name, kind, length, offset, .. }, value) in fields.iter().zip(given) {
            let refuse = |problem| self.argument_error(name, problem);
            let value =
                value.ok_or_else(|| refuse(format!("is missing; `{structure}` has `{field}`")))?;
            let elements = match (length, &value.0) {
                (None, _) => std::slice::from_ref(value),
                (Some(length), Kind::List(values)) if values.len() == *length as usize => values,
                (Some(length), other) => {
                    let problem =
                        format!("is `{field}`, and {other} is given; give a list of {length}");
                    return Err(refuse(problem));
                }
            };
            for (offset, value) in (*offset..).step_by(kind.bytes() as usize).zip(elements) {
                match &value.0 {
                    Kind::Tensor(tensor) if kind.is_tensor() && !tensor.belongs_to(chip) => {
                        let what = format!("argument `{name}` of command `{}`", self.handler);
                        return Err(Error::ForeignTensor { what });
                    }
                    Kind::Tensor(tensor) if kind.is_tensor() => {
                        block.put_tensor(offset, *kind, tensor).map_err(refuse)?;
                    }
                    Kind::Scalar(scalar) if scalar.kind == *kind => {
                        block.put_scalar(offset, *scalar)
                    }
                    _ => block.put_bits(offset, *kind, value.bits(*kind).map_err(refuse)?),
                }
            }
        }
        Ok(Some(block))
    }

    /// Whether it comes from a struct of `handlers!` with just these fields.
    pub(crate) fn is_built_for(&self, signature: &Signature) -> bool {
        self.layout.is_some_and(|layout| layout == signature.to_string())
    }

    fn argument_error(&self, name: &str, problem: String) -> Error {
        Error::Argument { handler: self.handler.to_string(), name: name.into(), problem }
    }
}

impl Block {
    fn put(&mut self, offset: u32, bytes: &[u8]) {
        self.bytes[offset as usize..][..bytes.len()].copy_from_slice(bytes);
    }

    fn put_bits(&mut self, offset: u32, kind: Type, bits: u64) {
        self.words.extend((kind == Type::U32).then_some(bits as u32));
        self.put(offset, &bits.to_le_bytes()[..kind.bytes() as usize]);
    }

    /// Writes a `km::TensorArg`.
    fn put_tensor(&mut self, offset: u32, kind: Type, tensor: &Tensor) -> Result<(), String> {
        if tensor.is_in_l1() {
            return Err(format!(
                "is a `{}`, which is in DRAM, and a sharded tensor is given; declare a `uint32_t`, \
                 and give it `Tensor::address`",
                kind.cpp_name()
            ));
        }
        let access = tensor.access(kind != Type::Out, kind != Type::In);
        let (pages, page_size) = (access.pages, tensor.aligned_page_bytes() as u32);
        let words =
            [pages.count, page_size, access.memory.address(), pages.first, pages.run, pages.pitch];
        self.put(offset, bytemuck::bytes_of(&words));
        self.accesses.extend((pages.count > 0).then_some(access));
        Ok(())
    }

    fn put_scalar(&mut self, offset: u32, Variable { register, kind, .. }: Variable) {
        let width = if kind == Type::Bool { abi::PATCH_BOOL } else { 0 };
        let words = 0..kind.bytes().div_ceil(4);
        self.patches
            .extend(words.map(|word| (offset + 4 * word) | (register + word) << 16 | width));
    }
}
