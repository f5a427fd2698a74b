//! The `narrowcast` command.

fn main() -> std::process::ExitCode {
    narrowcast_cli::run(std::env::args_os()).into()
}
