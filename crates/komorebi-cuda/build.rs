//! Embeds the firmware, the target's headers, and those that the table of the kernel API gives it.

fn main() -> std::io::Result<()> {
    komorebi_kernel_api::embed_headers("cuda")?;
    komorebi_device::embed::folder("include", "headers.rs")
}
