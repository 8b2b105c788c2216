//! The `tracelift` command. It uses only the public interface of the library.

mod cli;

fn main() -> std::process::ExitCode {
    cli::run()
}
