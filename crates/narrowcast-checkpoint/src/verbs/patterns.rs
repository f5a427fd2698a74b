//! Patterns that pick tensors by name.

use globset::{Glob, GlobSet};

use crate::error::{Error, Result};
use crate::layout::{Model, Part};

pub(crate) struct Patterns<'a> {
    /// The option that gives them, in backticks.
    option: &'static str,
    patterns: Vec<&'a str>,
    set: GlobSet,
}

impl<'a> Patterns<'a> {
    pub(crate) fn new(option: &'static str, patterns: Vec<&'a str>) -> Result<Self> {
        let globs: Result<Vec<_>, _> = patterns.iter().map(|pattern| Glob::new(pattern)).collect();
        let set = globs
            .and_then(GlobSet::new)
            .map_err(|error| Error::usage(format_args!("{option}: {error}")))?;
        Ok(Self { option, patterns, set })
    }

    /// Those of tensors to leave as they are.
    pub(crate) fn keep(patterns: &'a [String]) -> Result<Self> {
        Self::new("`keep`", patterns.iter().map(String::as_str).collect())
    }

    pub(crate) fn matches(&self, name: &str) -> bool {
        self.set.is_match(name)
    }

    /// The place of the last pattern that matches one of `names`.
    pub(crate) fn last_match<'n>(&self, names: impl IntoIterator<Item = &'n str>) -> Option<usize> {
        names.into_iter().flat_map(|name| self.set.matches(name)).max()
    }

    /// A note for each pattern that matches no tensor, since that is usually a slip.
    pub(crate) fn notes(&self, model: &Model<'_>) -> Vec<String> {
        let names = model.parts().flat_map(|part| match part {
            Part::Plain(tensor) | Part::Auxiliary(tensor, _) => [Some(tensor.name()), None],
            Part::Weight(weight) => [Some(weight.info.name()), Some(weight.elements().name())],
        });
        self.notes_for(names.flatten(), "tensor")
    }

    /// The same among these names, which are those of each `kind` of thing.
    pub(crate) fn notes_for<'n>(
        &self,
        names: impl Iterator<Item = &'n str>,
        kind: &str,
    ) -> Vec<String> {
        let mut is_used = vec![false; self.patterns.len()];
        let mut lacks_weight = is_used.clone();
        for name in names.filter(|_| !self.patterns.is_empty()) {
            self.set.matches(name).into_iter().for_each(|index| is_used[index] = true);
            let layer = name.strip_suffix(".weight");
            let near_misses = layer.into_iter().flat_map(|layer| self.set.matches(layer));
            near_misses.for_each(|index| lacks_weight[index] = true);
        }
        let note = |index: usize| {
            let pattern = self.patterns[index];
            let advice = match lacks_weight[index] {
                true => format!("it must match a tensor's whole name, so write '{pattern}.weight'"),
                false => "a pattern must match a whole name".into(),
            };
            format!("{} '{pattern}' matches no {kind}; {advice}", self.option)
        };
        (0..is_used.len()).filter(|&index| !is_used[index]).map(note).collect()
    }
}
