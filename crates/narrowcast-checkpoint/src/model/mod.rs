//! What a model and its tensors are, whatever the layout.

mod dtype;

pub(crate) use dtype::{
    MODEL_TYPES, loads_as, model_type, preserve_model_type, require_model_type, set_model_type,
};
