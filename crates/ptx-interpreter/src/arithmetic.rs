//! Instructions that make one register from others. Approximate ones give the exact result.

use std::cmp::Ordering;

use crate::{
    memory,
    types::{Space, Type},
};

pub type Function = Box<dyn Fn([u64; 4]) -> u64 + Send + Sync>;

fn boxed(function: impl Fn([u64; 4]) -> u64 + Send + Sync + 'static) -> Option<Function> {
    Some(Box::new(function))
}

/// `words` are those of the opcode.
pub fn function(words: &[&str], space: Space) -> Option<Function> {
    let of = Type::named(words.last()?)?;
    match words {
        ["mov", _] => boxed(|[a, ..]| a),
        ["selp", _] => boxed(|[a, b, chosen, _]| if chosen & 1 == 1 { a } else { b }),
        ["cvta", "to", ..] => boxed(move |[a, ..]| a.wrapping_sub(memory::window(space))),
        ["cvta", ..] => boxed(move |[a, ..]| a.wrapping_add(memory::window(space))),
        ["cvt", "rn", "bf16x2", "f32"] => boxed(|[high, low, ..]| bf16(high) << 16 | bf16(low)),
        ["cvt", how @ .., to, _] => convert(how, Type::named(to)?, of),
        ["setp", test, _] | ["setp", test, "ftz", _] => compare(test, of),
        [name, how @ .., _] if of.kind == 'f' => float(name, how, of),
        [rest @ .., _] => integer(&rest.join("."), of),
        [] => None,
    }
}

fn bf16(single: u64) -> u64 {
    let bits = single & 0xFFFF_FFFF;
    let rounded = (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
    if f32::from_bits(bits as u32).is_nan() { 0x7FFF } else { rounded }
}

fn real(of: Type, bits: u64) -> f64 {
    if of.bits == 32 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits) }
}

fn whole(of: Type, bits: u64) -> i128 {
    if of.kind == 's' { (of.extend(bits) as i64).into() } else { of.extend(bits).into() }
}

/// Rounds a result to its type, as the words of the opcode say.
fn rounding(how: &[&str], to: Type) -> Option<impl Fn(f64) -> u64 + use<>> {
    let [down, up, inward, clamped, flushed] =
        ["rm", "rp", "rz", "sat", "ftz"].map(|word| how.contains(&word));
    (to.bits == 32 || to.bits == 64 && !(down || up || inward)).then_some(move |exact: f64| {
        let exact = if clamped { f64::max(exact, 0.0).clamp(0.0, 1.0) } else { exact };
        if to.bits == 64 {
            return exact.to_bits();
        }
        let mut near = exact as f32;
        if f64::from(near) > exact && (down || inward && exact > 0.0) {
            near = near.next_down();
        } else if f64::from(near) < exact && (up || inward && exact < 0.0) {
            near = near.next_up();
        }
        (if flushed && near.is_subnormal() { 0.0 * near } else { near }).to_bits().into()
    })
}

fn convert(how: &[&str], to: Type, from: Type) -> Option<Function> {
    let integral: fn(f64) -> f64 = match how.first() {
        Some(&"rni") => f64::round_ties_even,
        Some(&"rzi") => f64::trunc,
        Some(&"rmi") => f64::floor,
        Some(&"rpi") => f64::ceil,
        _ => |value| value,
    };
    match (from.kind == 'f', to.kind == 'f') {
        (true, _) if from.bits < 32 => None,
        (false, false) if how.is_empty() => boxed(move |[a, ..]| to.extend(from.extend(a))),
        (false, false) => None,
        (false, true) => {
            rounding(how, to).and_then(|r| boxed(move |[a, ..]| r(whole(from, a) as f64)))
        }
        (true, true) => {
            rounding(how, to).and_then(|r| boxed(move |[a, ..]| r(integral(real(from, a)))))
        }
        (true, false) => {
            let least = if to.kind == 's' { -1_i128 << (to.bits - 1) } else { 0 };
            let most = least + (1 << to.bits) - 1;
            boxed(move |[a, ..]| (integral(real(from, a)) as i128).clamp(least, most) as u64)
        }
    }
}

fn compare(test: &str, of: Type) -> Option<Function> {
    let unordered = test == "nan" || test.len() == 3 && test.ends_with('u');
    let holds: fn(Ordering) -> bool = match &test[..2] {
        "eq" => Ordering::is_eq,
        "ne" => Ordering::is_ne,
        "lt" | "lo" => Ordering::is_lt,
        "le" | "ls" => Ordering::is_le,
        "gt" | "hi" => Ordering::is_gt,
        "ge" | "hs" => Ordering::is_ge,
        "nu" => |_| true,
        "na" => |_| false,
        _ => return None,
    };
    if of.kind == 'f' {
        boxed(move |[a, b, ..]| {
            real(of, a).partial_cmp(&real(of, b)).map_or(unordered, holds).into()
        })
    } else {
        boxed(move |[a, b, ..]| holds(whole(of, a).cmp(&whole(of, b))).into())
    }
}

/// In f64, whose second rounding changes no single but that of an FMA.
fn float(name: &str, how: &[&str], of: Type) -> Option<Function> {
    let exact: fn(f64, f64, f64) -> f64 = match name {
        "add" => |a, b, _| a + b,
        "sub" => |a, b, _| a - b,
        "mul" => |a, b, _| a * b,
        "div" => |a, b, _| a / b,
        "fma" if of.bits == 32 && how == ["rn"] => {
            |a, b, c| (a as f32).mul_add(b as f32, c as f32).into()
        }
        "fma" => f64::mul_add,
        "min" => |a, b, _| a.min(b),
        "max" => |a, b, _| a.max(b),
        "copysign" => |a, b, _| b.copysign(a),
        "neg" => |a, _, _| -a,
        "abs" => |a, _, _| a.abs(),
        "rcp" => |a, _, _| a.recip(),
        "sqrt" => |a, _, _| a.sqrt(),
        "rsqrt" => |a, _, _| a.sqrt().recip(),
        "ex2" => |a, _, _| a.exp2(),
        "lg2" => |a, _, _| a.log2(),
        _ => return None,
    };
    let round = rounding(how, of)?;
    boxed(move |[a, b, c, _]| round(exact(real(of, a), real(of, b), real(of, c))))
}

fn integer(name: &str, of: Type) -> Option<Function> {
    let (bits, value) = (u64::from(of.bits), move |bits| whole(of, bits));
    let ones = |count: u64| ((1_u128 << count.min(64)) - 1) as u64;
    let funnel = |low: u64, high: u64| high << 32 | low & 0xFFFF_FFFF;
    match name {
        "add" => boxed(|[a, b, ..]| a.wrapping_add(b)),
        "sub" => boxed(|[a, b, ..]| a.wrapping_sub(b)),
        "mul.lo" => boxed(|[a, b, ..]| a.wrapping_mul(b)),
        "mad.lo" => boxed(|[a, b, c, _]| a.wrapping_mul(b).wrapping_add(c)),
        "mul.hi" => boxed(move |[a, b, ..]| (value(a).wrapping_mul(value(b)) >> bits) as u64),
        "mul.wide" | "mad.wide" => {
            boxed(move |[a, b, c, _]| of.extend(a).wrapping_mul(of.extend(b)).wrapping_add(c))
        }
        "div" => boxed(move |[a, b, ..]| value(a).checked_div(value(b)).unwrap_or(-1) as u64),
        "rem" => boxed(move |[a, b, ..]| value(a).checked_rem(value(b)).unwrap_or(-1) as u64),
        "min" => boxed(move |[a, b, ..]| value(a).min(value(b)) as u64),
        "max" => boxed(move |[a, b, ..]| value(a).max(value(b)) as u64),
        "abs" => boxed(move |[a, ..]| value(a).unsigned_abs() as u64),
        "neg" => boxed(|[a, ..]| a.wrapping_neg()),
        "and" => boxed(|[a, b, ..]| a & b),
        "or" => boxed(|[a, b, ..]| a | b),
        "xor" => boxed(|[a, b, ..]| a ^ b),
        "not" => boxed(|[a, ..]| !a),
        "shl" => boxed(|[a, b, ..]| a.checked_shl(b as u32).unwrap_or(0)),
        "shr" => boxed(move |[a, b, ..]| (value(a) >> (b as u32).min(127)) as u64),
        "shf.l.wrap" => boxed(move |[a, b, c, _]| funnel(a, b) << (c & 31) >> 32),
        "shf.r.wrap" => boxed(move |[a, b, c, _]| funnel(a, b) >> (c & 31)),
        "popc" => boxed(move |[a, ..]| of.extend(a).count_ones().into()),
        "clz" => boxed(move |[a, ..]| u64::from(of.extend(a).leading_zeros()) - (64 - bits)),
        "brev" => boxed(move |[a, ..]| a.reverse_bits() >> (64 - bits)),
        "bfe" => boxed(move |[a, start, length, _]| match (length & 255).min(64) as u32 {
            0 => 0,
            bits => Type { bits, ..of }.extend((value(a) >> (start & 255).min(127)) as u64),
        }),
        "bfi" => boxed(move |[field, into, start, length]| {
            let shifted = |bits: u64| bits.checked_shl(start as u32 & 255).unwrap_or(0);
            into & !shifted(ones(length & 255)) | shifted(field & ones(length & 255))
        }),
        "prmt" => boxed(move |[a, b, choices, _]| {
            let byte = |place: u64| {
                let choice = choices >> (4 * place);
                let byte = funnel(a, b) >> (8 * (choice & 7)) & 255;
                (if choice & 8 == 0 { byte } else { byte / 128 * 255 }) << (8 * place)
            };
            (0..4).map(byte).sum()
        }),
        _ => None,
    }
}
