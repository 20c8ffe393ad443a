//! Messages as bytes. Decoding trusts nothing, since a kernel may have overwritten them.

use std::ops::Range;

use komorebi_faults::{Code, Kernel};
use komorebi_tile::{Fidelity, Format, Geometry, Paging, Scalar};

/// A value that can cross the channel.
pub trait Wire: Sized {
    /// Appends the value.
    fn put(&self, out: &mut Vec<u8>);

    /// Reads a value from the front of `input`.
    fn take(input: &mut &[u8]) -> Option<Self>;
}

macro_rules! integers {
    ($($integer:ty),*) => {$(
        impl Wire for $integer {
            fn put(&self, out: &mut Vec<u8>) {
                out.extend_from_slice(&self.to_le_bytes());
            }

            fn take(input: &mut &[u8]) -> Option<Self> {
                let (bytes, rest) = input.split_first_chunk()?;
                *input = rest;
                Some(Self::from_le_bytes(*bytes))
            }
        }
    )*};
}
integers!(u8, u32, u64, u128, usize, isize);

/// Bytes that are copied in one piece.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Blob(pub Vec<u8>);

impl Wire for Blob {
    fn put(&self, out: &mut Vec<u8>) {
        self.0.len().put(out);
        out.extend_from_slice(&self.0);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        let length = usize::take(input)?;
        input.split_off(..length).map(|bytes| Self(bytes.to_vec()))
    }
}

impl Wire for String {
    fn put(&self, out: &mut Vec<u8>) {
        self.len().put(out);
        out.extend_from_slice(self.as_bytes());
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        Self::from_utf8(Blob::take(input)?.0).ok()
    }
}

impl<T: Wire> Wire for Vec<T> {
    fn put(&self, out: &mut Vec<u8>) {
        self.len().put(out);
        for item in self {
            item.put(out);
        }
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        let length = usize::take(input).filter(|&length| length <= input.len())?;
        (0..length).map(|_| T::take(input)).collect()
    }
}

impl<T: Wire> Wire for Option<T> {
    fn put(&self, out: &mut Vec<u8>) {
        self.is_some().put(out);
        if let Some(value) = self {
            value.put(out);
        }
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        if bool::take(input)? { T::take(input).map(Some) } else { Some(None) }
    }
}

impl<A: Wire, B: Wire> Wire for (A, B) {
    fn put(&self, out: &mut Vec<u8>) {
        self.0.put(out);
        self.1.put(out);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        Some((A::take(input)?, B::take(input)?))
    }
}

impl<T: Wire> Wire for Range<T> {
    fn put(&self, out: &mut Vec<u8>) {
        self.start.put(out);
        self.end.put(out);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        Some(T::take(input)?..T::take(input)?)
    }
}

/// Implements [`Wire`] through a pair of conversions to a type that has it.
macro_rules! wire_as {
    ($type:ty, $plain:ty, $to:expr, $from:expr) => {
        impl Wire for $type {
            fn put(&self, out: &mut Vec<u8>) {
                $to(*self).put(out);
            }

            fn take(input: &mut &[u8]) -> Option<Self> {
                $from(<$plain>::take(input)?)
            }
        }
    };
}
wire_as!(bool, u8, u8::from, |byte| Some(byte != 0));
wire_as!(f64, u64, f64::to_bits, |bits| Some(f64::from_bits(bits)));
wire_as!(Code, u8, |code| code as u8, |index| Code::ALL.get(usize::from(index)).copied());
wire_as!(Kernel, u8, |kernel| kernel as u8, |number: u8| Some(Kernel::from_number(number.into())));
wire_as!(Format, u8, Format::code, Format::from_code);
wire_as!(Scalar, u8, Scalar::code, Scalar::from_code);
wire_as!(Fidelity, u32, Fidelity::phases, Fidelity::from_phases);

impl Wire for Geometry {
    fn put(&self, out: &mut Vec<u8>) {
        for size in [self.batches(), self.rows(), self.columns()] {
            size.put(out);
        }
        self.format().put(out);
        (if let Paging::Tiles { rows } = self.paging() { Some(rows) } else { None }).put(out);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        let (batches, rows, columns) = (Wire::take(input)?, Wire::take(input)?, Wire::take(input)?);
        let format = Format::take(input)?;
        let paging = <Option<u32> as Wire>::take(input)?;
        let paging = paging.map_or(Paging::Rows, |rows| Paging::Tiles { rows });
        Self::new(batches, rows, columns, format, paging).ok()
    }
}

/// Implements [`Wire`] for structs, and enums with named fields, from the names of all their parts.
macro_rules! wire_parts {
    ($(struct $name:ty { $($field:ident),* })*) => {$(
        impl Wire for $name {
            fn put(&self, out: &mut Vec<u8>) {
                $(self.$field.put(out);)*
            }

            fn take(input: &mut &[u8]) -> Option<Self> {
                Some(Self { $($field: Wire::take(input)?,)* })
            }
        }
    )*};
    ($(enum $name:ty { $($variant:ident $({ $($field:ident),* })?),* })*) => {$(
        const _: () = {
            enum Tag { $($variant),* }

            impl Wire for $name {
                fn put(&self, out: &mut Vec<u8>) {
                    match self {$(
                        Self::$variant $({ $($field),* })? => {
                            out.push(Tag::$variant as u8);
                            $($($field.put(out);)*)?
                        }
                    )*}
                }

                fn take(input: &mut &[u8]) -> Option<Self> {
                    let tag = <u8 as Wire>::take(input)?;
                    $(if tag == Tag::$variant as u8 {
                        return Some(Self::$variant $({ $($field: Wire::take(input)?),* })?);
                    })*
                    None
                }
            }
        };
    )*};
}

/// Defines structs, and enums with named fields, and implements [`Wire`] for them.
macro_rules! wire {
    () => {};
    (
        $(#[$meta:meta])* pub struct $name:ident { $($(#[$doc:meta])* pub $field:ident: $type:ty,)* }
        $($rest:tt)*
    ) => {
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq)]
        pub struct $name { $($(#[$doc])* pub $field: $type,)* }

        wire_parts! { struct $name { $($field),* } }
        wire! { $($rest)* }
    };
    (
        $(#[$meta:meta])* pub enum $name:ident {
            $($(#[$doc:meta])* $variant:ident $({ $($field:ident: $type:ty),* $(,)? })?,)*
        }
        $($rest:tt)*
    ) => {
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq)]
        pub enum $name { $($(#[$doc])* $variant $({ $($field: $type),* })?,)* }

        wire_parts! { enum $name { $($variant $({ $($field),* })?),* } }
        wire! { $($rest)* }
    };
}
pub(super) use {wire, wire_parts};
