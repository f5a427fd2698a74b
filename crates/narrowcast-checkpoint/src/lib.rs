//! Streams model checkpoints through narrowcast's conversions: the library behind the
//! `narrowcast` command.
//!
//! A job first makes a [`Plan`] from the headers alone, then executes it in bounded chunks on
//! several threads. The output appears whole or not at all. An engine reads a checkpoint through
//! [`Weights`].
//!
//! ```no_run
//! use narrowcast::Element;
//! use narrowcast_checkpoint::{CastOptions, Control, Output, Plan};
//!
//! let options = CastOptions::new(Element::F8E4M3FN).keep("*norm*");
//! let plan = Plan::cast("model", Output::new("model-fp8"), &options)?;
//! let report = plan.execute(&Control::new())?;
//! println!("{:.1} dB", report.outcome.unwrap_or_default().accuracy.sqnr_db());
//! # Ok::<(), narrowcast_checkpoint::Error>(())
//! ```

#![forbid(unsafe_code)]

mod container;
mod engine;
mod error;
mod io;
mod layout;
mod model;
mod output;
mod plan;
mod values;
mod verbs;

pub use container::TensorInfo;
pub use engine::{Engine, GgufMix};
pub use error::{Error, printable};
pub use io::Control;
/// The crate of GGUF's block types, whose `Type` this one takes and gives.
pub use narrowcast_ggml as ggml;
pub use output::Output;
pub use plan::{Action, Outcome, Plan, Report, TensorReport};
pub use values::Accuracy;
pub use verbs::*;
