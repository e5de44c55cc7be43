//! Writes the man pages into a directory, for `make dist`.

fn main() -> std::io::Result<()> {
    let directory =
        std::env::args_os().nth(1).ok_or_else(|| std::io::Error::other("name a directory"))?;
    clap_mangen::generate_to(graphpg_events::command_line(), directory)
}
