//! The flags of every verb that reads a checkpoint's values.

#[derive(clap::Args)]
pub(crate) struct Reading {
    /// Take narrow tensors without known scales at face value, whatever lies beside them
    #[arg(long)]
    pub assume_unscaled: bool,
}
