use globset::{Glob, GlobSet};

use crate::error::{Error, Result};
use crate::layout::{Model, Part};

/// The patterns of tensors to leave as they are.
pub(crate) struct Keep<'a> {
    patterns: &'a [String],
    set: GlobSet,
}

impl<'a> Keep<'a> {
    /// Reports of the first release have these words.
    pub(crate) const REASON: &'static str = "matches --keep";

    pub(crate) fn new(patterns: &'a [String]) -> Result<Self> {
        let globs: Result<Vec<_>, _> = patterns.iter().map(|pattern| Glob::new(pattern)).collect();
        let set = globs
            .and_then(GlobSet::new)
            .map_err(|error| Error::usage(format_args!("`keep`: {error}")))?;
        Ok(Self { patterns, set })
    }

    pub(crate) fn matches(&self, name: &str) -> bool {
        self.set.is_match(name)
    }

    /// A note for each pattern that matches no tensor, since that is usually a slip.
    pub(crate) fn notes(&self, model: &Model<'_>) -> Vec<String> {
        let mut used = vec![false; self.patterns.len()];
        let names = model.parts().flat_map(|part| match part {
            Part::Plain(tensor) | Part::Auxiliary(tensor, _) => [Some(tensor.name()), None],
            Part::Weight(weight) => [Some(weight.info.name()), Some(weight.elements.name())],
        });
        for index in names.flatten().flat_map(|name| self.set.matches(name)) {
            used[index] = true;
        }
        let unused = self.patterns.iter().zip(used).filter(|(_, used)| !used);
        unused
            .map(|(pattern, _)| {
                format!("`keep` '{pattern}' matches no tensor; a pattern must match a whole name")
            })
            .collect()
    }
}
