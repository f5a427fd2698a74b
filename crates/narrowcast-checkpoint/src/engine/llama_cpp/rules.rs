//! Which tensors each mix widens, and what takes the place of a type that does not fit.

use narrowcast_ggml::Type;

use super::role::{Role, layer_of, why_left_alone};
use super::{Architecture, GgufMix as Mix};
use crate::container::TensorInfo;

#[derive(Clone, Copy)]
pub(crate) enum Choice {
    /// For this reason.
    LeftAlone(&'static str),
    /// If its rows are whole blocks of this type. See [`fitting`].
    Wanted(Type),
}

impl Choice {
    pub(crate) fn is_wanted(&self) -> bool {
        matches!(self, Self::Wanted(_))
    }
}

/// The choice for each of a model's tensors. The rules differ a little where there is an imatrix.
pub(crate) fn choose_types(
    tensors: &[&TensorInfo],
    model: &Architecture,
    mix: Mix,
    has_imatrix: bool,
) -> Vec<Choice> {
    let count = |role| tensors.iter().filter(|tensor| Role::of(tensor.name()) == role).count();
    let mut rules = Rules {
        model,
        mix,
        has_imatrix,
        embedding_is_output: count(Role::Output) == 0,
        next_values: Depth { index: 0, count: count(Role::Values) as u64 },
        next_down: Depth { index: 0, count: model.layers },
    };
    // The rules count tensors in this order, whatever the file's.
    let mut order: Vec<_> = (0..tensors.len()).collect();
    order.sort_by_cached_key(|&index| (layer_of(tensors[index].name()), tensors[index].name()));
    let mut choices = vec![Choice::Wanted(mix.main_type()); tensors.len()];
    for index in order {
        if let Some(reason) = why_left_alone(tensors[index], model) {
            choices[index] = Choice::LeftAlone(reason);
        } else if let Some(wider) = rules.exception(tensors[index]) {
            choices[index] = Choice::Wanted(wider);
        }
    }
    choices
}

/// `wanted`, or else a type with shorter blocks and no less precision that fits such rows.
pub(crate) fn fitting(wanted: Type, row_length: u64) -> Type {
    let shorter = match wanted {
        Type::IQ4_XS => Type::IQ4_NL,
        Type::Q2_K | Type::Q3_K => Type::Q4_0,
        Type::Q4_K => Type::Q5_0,
        Type::Q5_K => Type::Q5_1,
        Type::Q6_K => Type::Q8_0,
        other => other,
    };
    [wanted, shorter].into_iter().find(|to| to.bytes(row_length).is_some()).unwrap_or(Type::F16)
}

/// The place of a tensor among those of its role.
#[derive(Clone, Copy)]
struct Depth {
    index: u64,
    count: u64,
}

impl Depth {
    fn advance(&mut self) -> Self {
        let current = *self;
        self.index += 1;
        current
    }

    fn is_in_first(self, parts: u64) -> bool {
        self.index < self.count / parts
    }

    /// About half are: the first and last eighths, and every third between them.
    fn is_sensitive(self) -> bool {
        self.is_in_first(8)
            || self.index >= self.count.saturating_mul(7) / 8
            || (self.index - self.count / 8) % 3 == 2
    }
}

struct Rules<'a> {
    model: &'a Architecture,
    mix: Mix,
    has_imatrix: bool,
    embedding_is_output: bool,
    next_values: Depth,
    next_down: Depth,
}

impl Rules<'_> {
    /// The tensor's type, unless that is the mix's main one.
    fn exception(&mut self, tensor: &TensorInfo) -> Option<Type> {
        let role = match Role::of(tensor.name()) {
            Role::Embedding if self.embedding_is_output => Role::Output,
            role => role,
        };
        let is_stack = matches!(*tensor.shape(), [.., matrices, _, _] if matrices > 1);
        match role {
            _ if matches!(self.mix, Mix::F16 | Mix::BF16 | Mix::F32) => None,
            Role::Output => Some(self.output(tensor.matrix()[1])),
            _ if self.mix == Mix::MXFP4_MOE => (!is_stack).then_some(Type::Q8_0),
            Role::Keys | Role::Values if self.model.has_eight_experts() => Some(Type::Q8_0),
            Role::Values => {
                let depth = self.next_values.advance();
                self.values(depth)
            }
            Role::Down => {
                let mut depth = self.next_down.advance();
                // A layer of experts can have several, so counting them would not find the layer.
                if self.model.experts > 1 {
                    depth.index = layer_of(tensor.name())?;
                }
                self.down(depth)
            }
            Role::AttentionOutput => self.attention_output(),
            Role::Embedding | Role::Keys | Role::Other => None,
        }
    }

    fn output(&self, row_length: u64) -> Type {
        let needs_eight_bits = matches!(self.mix, Mix::Q8_0 | Mix::MXFP4_MOE)
            || self.model.is_falcon()
            || self.mix.main_type().bytes(row_length).is_none();
        if needs_eight_bits { Type::Q8_0 } else { Type::Q6_K }
    }

    fn values(&self, depth: Depth) -> Option<Type> {
        let is_shared = self.model.shares_values();
        let wider = match self.mix {
            Mix::Q2_K | Mix::Q2_K_S if is_shared => Some(Type::Q4_K),
            Mix::Q2_K => Some(Type::Q3_K),
            Mix::Q3_K_M if depth.index < 2 => Some(Type::Q5_K),
            Mix::Q3_K_M => Some(Type::Q4_K),
            Mix::Q3_K_L => Some(Type::Q5_K),
            Mix::IQ4_NL | Mix::IQ4_XS if is_shared => Some(Type::Q5_K),
            Mix::Q4_K_S if depth.index < 4 => Some(Type::Q5_K),
            Mix::Q4_K_M | Mix::Q5_K_M if depth.is_sensitive() => Some(Type::Q6_K),
            _ => None,
        };
        match wider.unwrap_or(self.mix.main_type()) {
            Type::Q3_K | Type::Q4_K if self.model.is_70b() => Some(Type::Q5_K),
            _ => wider,
        }
    }

    fn down(&self, depth: Depth) -> Option<Type> {
        let is_falcon = self.model.is_falcon();
        let is_early = depth.is_in_first(8);
        Some(match self.mix {
            Mix::Q2_K => Type::Q3_K,
            Mix::Q2_K_S if is_early => Type::Q4_K,
            Mix::Q3_K_M if depth.is_in_first(16) => Type::Q5_K,
            Mix::Q3_K_M if !is_falcon || depth.is_sensitive() => Type::Q4_K,
            Mix::Q3_K_L if is_falcon => Type::Q4_K,
            Mix::Q3_K_L => Type::Q5_K,
            Mix::IQ4_NL | Mix::IQ4_XS if is_early && !self.has_imatrix => Type::Q5_K,
            Mix::Q4_0 if is_early && self.has_imatrix => Type::Q4_1,
            Mix::Q5_0 if is_early && self.has_imatrix => Type::Q5_1,
            Mix::Q4_K_S if is_early && !is_falcon => Type::Q5_K,
            Mix::Q4_K_M if is_falcon && depth.is_in_first(16) => Type::Q6_K,
            Mix::Q4_K_M if is_falcon && depth.is_sensitive() => Type::Q5_K,
            Mix::Q4_K_M | Mix::Q5_K_M if depth.is_sensitive() => Type::Q6_K,
            _ => return None,
        })
    }

    fn attention_output(&self) -> Option<Type> {
        use Mix::*;
        match self.mix {
            mix if self.model.is_falcon() => (mix == Q3_K_L).then_some(Type::Q4_K),
            mix if self.model.has_eight_experts() => {
                matches!(mix, Q2_K | Q3_K_S | Q3_K_M | IQ4_NL | IQ4_XS | Q4_K_S | Q4_K_M)
                    .then_some(Type::Q5_K)
            }
            Q2_K => Some(Type::Q3_K),
            Q3_K_M => Some(Type::Q4_K),
            Q3_K_L => Some(Type::Q5_K),
            _ => None,
        }
    }
}
