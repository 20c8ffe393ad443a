//! The variables that `scripts/with-ptx-interpreter` lists.

pub fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().expect(name))
}
