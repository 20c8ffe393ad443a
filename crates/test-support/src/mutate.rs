//! Seeded damage to sample files, for the tests of every parser.

use std::env;

use super::random::Random;

/// Numbers at the edges of types and limits.
const NUMBERS: &str = "0 1 2 -1 3 15 16 17 33 64 239 255 256 4097 65535 65536 2147483648 4294967295 \
    4294967296 1099511627776 9223372036854775807 18446744073709551615 0.5 1e308 nan inf";
const MARKS: [&str; 16] =
    ["\n", "\r", "\0", " ", "\"", "'", "\\", ",", "[", "]", "{", "}", "=", "%", "é", "\u{feff}"];

/// `quick` damaged copies of some samples, times `KOMOREBI_TEST_FUZZ` if that is set.
pub fn mutants(samples: &[impl AsRef<[u8]>], quick: u64) -> impl Iterator<Item = Vec<u8>> {
    let factor = env::var("KOMOREBI_TEST_FUZZ").map_or(1, |factor| factor.parse().unwrap());
    (0..quick * factor).map(move |seed| {
        let mut random = Random(seed);
        let mut bytes = samples[random.below(samples.len())].as_ref().to_vec();
        for _ in 0..[1, 1, 2, 4][random.below(4)] {
            mutate(&mut bytes, &mut random);
        }
        bytes
    })
}

/// Most changes keep a text well formed, so as to reach what lies behind its syntax.
fn mutate(bytes: &mut Vec<u8>, random: &mut Random) {
    let numbers: Vec<_> = NUMBERS.split_whitespace().collect();
    let number = numbers[random.below(numbers.len())];
    let mut run_of = |member: fn(&u8) -> bool| {
        let starts = (0..bytes.len())
            .filter(|&at| member(&bytes[at]) && (at == 0 || !member(&bytes[at - 1])));
        let starts: Vec<_> = starts.collect();
        let start = starts.get(random.below(starts.len().max(1))).copied().unwrap_or(0);
        start..start + bytes[start..].iter().take_while(|&byte| member(byte)).count()
    };
    let digits = run_of(u8::is_ascii_digit);
    let [word, other_word] = [(); 2].map(|()| run_of(|&b| b.is_ascii_alphabetic() || b == b'_'));
    let [line, other_line] = [(); 2].map(|()| run_of(|&byte| byte != b'\n'));
    let at = random.below(bytes.len() + 1);
    let span = |length: usize| at..bytes.len().min(at + length);
    let (place, new): (_, Vec<u8>) = match random.below(14) {
        0..5 => (digits, number.into()),
        5 | 6 => (word, bytes[other_word].into()),
        7 => (line, Vec::new()),
        8 => (line, bytes[other_line].into()),
        9 => (span(0), MARKS[random.below(MARKS.len())].into()),
        10 => (span(1), vec![random.next() as u8]),
        11 => (span(random.below(bytes.len() + 1)), Vec::new()),
        _ => {
            let (width, value) = (1 << random.below(4), number.parse().unwrap_or(u64::MAX));
            (span(width), value.to_le_bytes()[..span(width).len()].into())
        }
    };
    bytes.splice(place, new);
}
