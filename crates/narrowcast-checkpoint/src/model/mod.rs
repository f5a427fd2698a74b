//! What a model and its tensors are, whatever the layout.

mod adapter;
mod dtype;
mod experts;
mod family;
mod fused;
mod names;
mod role;
mod selection;

pub(crate) use adapter::is_adapter;
pub(crate) use dtype::{
    MODEL_TYPES, loads_as, model_type, preserve_model_type, require_model_type, set_model_type,
};
pub(crate) use experts::{module_of_stack, split_experts};
pub(crate) use family::{CONV1D_FAMILIES, Families, has_conv1d_layers, is_for_diffusers};
pub(crate) use fused::{fused_group, fused_names, is_followed, joint_group};
pub(crate) use names::{endings_of, is_in_layer, is_number, is_tower, layer_of_expert};
pub(crate) use role::{Role, role_of};
pub(crate) use selection::{Choice, Decision, Reason, Relation, Selection, Source};
