//! Patterns that find a layer under whatever name a loader looks it up.
//!
//! vLLM asks for `qkv_proj` where the checkpoint has `q_proj`, for one expert in place of all, and
//! under parents of its own: Falcon-H1's `model.layers.3.mamba.in_proj` is its
//! `model.3.mixer.in_proj`. If the config misses a layer, that takes the default scheme, often in
//! silence. Only the layer's number and the last part of its name are sure to be there, so the
//! patterns ask for no more, wherever that is enough.

use std::collections::HashSet;

use indexmap::{IndexMap, IndexSet};

use super::modules::{distinct_ending, ending_in, escape, exactly};
use crate::model::{
    Choice, Selection, endings_of, fused_names, is_number, layer_of_expert, module_of_stack,
};

/// What vLLM may call an expert's projections. It asks for `None` where there is no gate.
const PROJECTIONS: &[&str] = &["gate_proj", "up_proj", "down_proj", "w1", "w2", "w3", "None"];

/// What stays of a module's name, whatever a loader calls it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key<'a> {
    number: &'a str,
    is_expert: bool,
    last: &'a str,
}

/// A module of the checkpoint, or the first expert of a layer for them all.
struct Module<'a> {
    /// With its dot.
    parent: String,
    is_expert: bool,
    /// The last parts of its names: its own, and those that a loader may have.
    lasts: Vec<&'a str>,
}

impl<'a> Module<'a> {
    fn of(selection: &Selection, choice: &'a Choice) -> Self {
        if let Some(experts) = module_of_stack(choice.info()) {
            let parent = format!("{experts}.0.");
            return Self { parent, is_expert: true, lasts: PROJECTIONS.into() };
        }
        let name = choice.info().name();
        let module = choice.info().module_and_last().0;
        let (parent, last) = split_last(module);
        let is_projection = |layer: &&str| {
            let number = parent[layer.len()..].strip_prefix("experts.");
            number.and_then(|number| number.strip_suffix('.')).is_some_and(is_number)
        };
        let (parent, is_expert, aliases) = match layer_of_expert(name).filter(is_projection) {
            Some(layer) => (format!("{layer}experts.0."), true, PROJECTIONS),
            None => (parent.into(), false, fused_names(selection, name)),
        };
        let own = (!aliases.contains(&last)).then_some(last);
        Self { parent, is_expert, lasts: own.into_iter().chain(aliases.iter().copied()).collect() }
    }

    fn keys(&self) -> impl Iterator<Item = Key<'_>> {
        let number = self.parent.split('.').find(|part| is_number(part)).unwrap_or_default();
        self.lasts.iter().map(move |last| Key { number, is_expert: self.is_expert, last })
    }

    /// Whether a loose pattern matches it: the only digits are its layer's number and its expert's.
    fn is_regular(&self) -> bool {
        let parts = self.parent.split('.').filter(|part| part.contains(char::is_numeric));
        parts.clone().all(is_number) && parts.count() == 1 + usize::from(self.is_expert)
    }

    fn names(&self) -> impl Iterator<Item = String> {
        self.lasts.iter().map(|last| format!("{}{last}", self.parent))
    }
}

/// A module's parent, with its dot, and the rest. An index alone would match in any list, and a
/// loader may rename other layers into one, so it keeps the name of its own: `to_out.0`.
fn split_last(module: &str) -> (&str, &str) {
    let last = endings_of(module).filter(|ending| !is_number(ending)).last().unwrap_or(module);
    module.split_at(module.len() - last.len())
}

fn modules<'a>(selection: &Selection, choices: &[&'a Choice]) -> Vec<Module<'a>> {
    let modules = choices.iter().map(|choice| Module::of(selection, choice));
    let mut seen = HashSet::new();
    modules.filter(|module| seen.insert((module.parent.clone(), module.lasts.clone()))).collect()
}

/// Names and patterns that match the layers of `wanted`, and none of `others`.
pub(super) fn patterns(
    selection: &Selection,
    wanted: &[&Choice],
    others: &[&Choice],
) -> IndexSet<String> {
    if wanted.is_empty() {
        return IndexSet::new();
    }
    let [wanted, others] = [wanted, others].map(|choices| modules(selection, choices));
    let taken: HashSet<Key<'_>> = others.iter().flat_map(Module::keys).collect();
    let is_loose = |module: &&Module<'_>| {
        module.is_regular() && module.keys().all(|key| !taken.contains(&key))
    };
    let (loose, strict): (Vec<_>, Vec<_>) = wanted.iter().partition(is_loose);

    // Where a last part is wanted in every layer, even the number may be another.
    let shared: HashSet<_> = taken.iter().map(|key| (key.is_expert, key.last)).collect();
    let keys = loose.into_iter().flat_map(Module::keys).map(|key| {
        let is_shared = shared.contains(&(key.is_expert, key.last));
        if is_shared { key } else { Key { number: r"\d+", ..key } }
    });
    let mut patterns = loose_patterns(keys);
    let other_names: Vec<String> = others.iter().flat_map(Module::names).collect();
    let endings: HashSet<&str> = other_names.iter().flat_map(|name| endings_of(name)).collect();
    for module in strict {
        for name in module.names() {
            let pattern = distinct_ending(&name, &endings).map(ending_in);
            patterns.extend(pattern.map(|pattern| match module.is_expert {
                true => pattern.replace(r"experts\.0\.", r"experts\.\d+\."),
                // transformers takes a pattern with this word for that of the routed experts.
                false => pattern.replace("experts", "expert[s]"),
            }));
            // vLLM translates a whole name into its own, which it cannot do for a pattern.
            patterns.insert(exactly(&name));
        }
    }
    patterns
}

/// One pattern for all the last parts that are wanted in the same layers.
fn loose_patterns<'a>(keys: impl Iterator<Item = Key<'a>>) -> IndexSet<String> {
    let mut numbers = IndexMap::<_, IndexSet<&str>>::new();
    for key in keys {
        numbers.entry((key.is_expert, key.last)).or_default().insert(key.number);
    }
    let mut lasts = IndexMap::<_, Vec<String>>::new();
    for ((is_expert, last), numbers) in numbers {
        let mut numbers = Vec::from_iter(numbers);
        numbers.sort_by_key(|number| (number.len(), *number));
        lasts.entry((is_expert, numbers)).or_default().push(escape(last));
    }
    let pattern = |((is_expert, numbers), lasts): ((bool, Vec<&str>), Vec<String>)| {
        let between = if is_expert { r"\D*experts\.\d+\." } else { r"(\D*\.)?" };
        format!(r"re:(\D*\.)?({})\.{between}({})$", numbers.join("|"), lasts.join("|"))
    };
    lasts.into_iter().map(pattern).collect()
}
