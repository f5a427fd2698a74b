//! What becomes of each of a model's tensors when it is written for an engine.

use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use narrowcast::{Scheme, TensorScale};

use super::{Families, Role};
use crate::container::TensorInfo;
use crate::values::Values;

/// Numbers that an engine takes as one tensor: a stored tensor's, or a part or a rearrangement of them.
#[derive(Clone)]
pub(crate) struct Source {
    pub values: Values,
    /// The place in the checkpoint of the tensor that they come from, or of the first such.
    pub origin: usize,
    pub relation: Relation,
}

impl Source {
    /// The module in which it is written.
    pub(crate) fn module(&self) -> &str {
        match &self.relation {
            Relation::Renamed(module) | Relation::Stacked(module) => module,
            _ => self.values.info().module_and_last().0,
        }
    }

    /// Whether they are in one stack. A module can have two, of weights and of biases.
    pub(crate) fn is_stacked_with(&self, other: &Self) -> bool {
        matches!(self.relation, Relation::Stacked(_))
            && self.relation == other.relation
            && self.values.info().module_and_last().1 == other.values.info().module_and_last().1
    }
}

/// How a source's numbers relate to their origin. Patterns and calibrations go by the name that
/// its values have, whatever module it is written in.
#[derive(Clone, PartialEq)]
pub(crate) enum Relation {
    Same,
    /// A part of it. It stays whole if none of its parts is quantized.
    Part,
    /// It is written in this module.
    Renamed(Arc<str>),
    /// It is one of a stack in this module, with the sources next to it that say the same.
    Stacked(Arc<str>),
    /// Anything else. It is written even if it is not quantized.
    Other,
}

/// Why a tensor is not quantized.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Reason {
    NotAFloat,
    Role(Role),
    /// The user asked for it.
    Kept,
    /// It is plain in a checkpoint that is only repacked.
    Plain,
    Indivisible,
    Unfit,
    Fused,
    /// One of an engine's own, in words for people.
    Engine(&'static str),
}

impl Reason {
    pub(crate) fn description(self) -> &'static str {
        match self {
            Self::NotAFloat => "not a float",
            Self::Role(role) => role.description(),
            // Reports of the first release have these words.
            Self::Kept => "matches --keep",
            Self::Plain => "not quantized",
            Self::Indivisible => "the block does not divide its rows",
            Self::Unfit => "the engine does not take its shape in this scheme",
            Self::Fused => "fused with a layer that is left alone",
            Self::Engine(description) => description,
        }
    }
}

/// A scheme here has its group size settled. Float scales count as `f32`, whatever type they get.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Decision {
    Encode(Scheme),
    /// Its codes and block scales are carried over.
    Carry(Scheme),
    /// It is written as plain numbers.
    Leave(Reason),
}

/// What becomes of one [`Source`].
pub(crate) struct Choice {
    pub source: Source,
    pub role: Role,
    pub decision: Decision,
    /// The one scale of the whole tensor, if it has one and that is carried over.
    pub carried_scale: Option<TensorScale>,
    /// The tensor scale of the layer's input, if that is quantized to NVFP4 too.
    pub input_scale: Option<TensorScale>,
}

impl Choice {
    pub(crate) fn info(&self) -> &TensorInfo {
        self.source.values.info()
    }

    /// The scheme in which it is written, if any.
    pub(crate) fn scheme(&self) -> Option<Scheme> {
        match self.decision {
            Decision::Encode(scheme) | Decision::Carry(scheme) => Some(scheme),
            Decision::Leave(_) => None,
        }
    }

    /// Leaves it alone, unless there is a reason for that already.
    pub(crate) fn leave(&mut self, reason: Reason) {
        if self.scheme().is_some() {
            self.decision = Decision::Leave(reason);
        }
    }

    pub(crate) fn is_left_as(&self, role: Role) -> bool {
        self.decision == Decision::Leave(Reason::Role(role))
    }
}

/// The choices for a whole model.
pub(crate) struct Selection {
    /// By name, in the order of their origins.
    pub choices: IndexMap<Arc<str>, Choice>,
    pub families: Families,
    /// Whether everything outside the numbered layers is left alone.
    pub layers_only: bool,
    /// Patterns of modules that are left alone, which only the loader knows by these names.
    pub loader_patterns: Vec<&'static str>,
    /// Whether activations are quantized under the schemes that leave it open.
    pub activations: bool,
}

impl Selection {
    pub(crate) fn quantized(&self) -> impl Iterator<Item = (&TensorInfo, Scheme)> + Clone {
        self.choices.values().filter_map(|choice| Some((choice.info(), choice.scheme()?)))
    }

    pub(crate) fn left_alone(&self) -> impl Iterator<Item = &Choice> + Clone {
        self.choices.values().filter(|choice| choice.scheme().is_none())
    }

    /// The schemes that are written, from that of the most layers down.
    pub(crate) fn schemes(&self) -> IndexSet<Scheme> {
        let mut counts = IndexMap::<Scheme, usize>::new();
        self.quantized().for_each(|(_, scheme)| *counts.entry(scheme).or_default() += 1);
        counts.sorted_by(|_, a, _, b| b.cmp(a)).map(|(scheme, _)| scheme).collect()
    }

    /// The places of the choices in each group. `group_of` gives the members of one the same name.
    pub(crate) fn groups(&self, group_of: fn(&Self, &str) -> String) -> Vec<Vec<usize>> {
        let mut groups = IndexMap::<String, Vec<usize>>::new();
        for (place, name) in self.choices.keys().enumerate() {
            groups.entry(group_of(self, name)).or_insert_with(|| Vec::with_capacity(1)).push(place);
        }
        groups.into_values().collect()
    }
}
