//! The executable chooses its allocator, and leaves the rest to the library.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    graphpg_events::main()
}
