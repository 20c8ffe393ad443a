//! Numbers that users write as text.

/// Why `value`, the nearest f64 to `text`, is not that number: it overflowed to an infinity, or
/// underflowed to 0. The answer completes "the number is ...".
pub fn out_of_range(text: &str, value: f64) -> Option<&'static str> {
    let digits = || text.chars().take_while(|c| !c.is_alphabetic()).filter(char::is_ascii_digit);
    if value.is_infinite() && digits().next().is_some() {
        Some("too large for an f64")
    } else if value == 0.0 && digits().any(|digit| digit != '0') {
        Some("too small for an f64, which would hold 0")
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_number_that_becomes_zero_or_infinite_is_out_of_range() {
        let refused = |text: &str| out_of_range(text, text.parse().unwrap()).is_some();
        assert!(["1e309", "-1e309", "1e-400", "-0.001E-322"].into_iter().all(refused));
        assert!(
            !["0", "-0.0e-999", "0e5", "5e-324", "1e308", "inf", "nan"].into_iter().any(refused)
        );
    }
}
