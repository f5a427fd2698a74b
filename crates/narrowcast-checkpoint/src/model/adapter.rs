//! Recognises a low-rank adapter, which is no model by itself.

use super::Selection;
use crate::container::Checkpoint;

/// What PEFT, torchtune, diffusers and kohya call the first matrix of a low-rank update, in lower case.
const ADAPTER_MODULES: [&str; 5] =
    [".lora_a.", ".lora_down.", ".lora.down.", "_lora.down.", ".lora_linear_layer.down."];

/// A whole model can have low-rank updates too, but beside the weights that they update.
pub(crate) fn is_adapter(checkpoint: &Checkpoint, selection: &Selection) -> bool {
    let lacks_its_base = |name: &str| {
        let lower_case = name.to_ascii_lowercase();
        let ends = ADAPTER_MODULES.iter().filter_map(|marker| lower_case.find(marker));
        ends.map(|end| &name[..end]).any(|module| {
            let bases = ["weight", "base_layer.weight", "linear.weight"];
            bases.iter().all(|base| !selection.choices.contains_key(&*format!("{module}.{base}")))
        })
    };
    checkpoint.has_file_named("adapter_model")
        || checkpoint
            .folder()
            .is_some_and(|folder| folder.config.is_none() && folder.has("adapter_config.json"))
        || selection.choices.keys().any(|name| lacks_its_base(name))
}
