//! The `remito` binary.

/// Under load, the system's allocator needs about a sixth of the processor time.
#[cfg(feature = "mimalloc")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    #[cfg(feature = "mimalloc")]
    {
        // In milliseconds. With the default of a second, freed pages add 10 MB to the peak of a busy service.
        mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 2);
        // In kilobytes. Freed copies of attachments would otherwise add 40 MB.
        mimalloc::option_set(mimalloc::sys::mi_option_arena_purge_immediate_size, 1024);
    }
    remito::run_command_line()
}
