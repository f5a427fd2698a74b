//! What the parts of a tensor's name say.

/// Words in the names of modules that hold another modality.
const TOWER_WORDS: [&str; 13] = [
    "vision",
    "visual",
    "vit",
    "vpm",
    "sam",
    "image",
    "video",
    "audio",
    "speech",
    "projector",
    "connector",
    "merger",
    "resampler",
];

pub(crate) fn is_in_layer(name: &str) -> bool {
    name.split('.').any(is_number)
}

pub(crate) fn is_number(part: &str) -> bool {
    !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit())
}

pub(crate) fn is_tower(part: &str) -> bool {
    part.split('_').any(|word| TOWER_WORDS.contains(&word))
}

/// What comes before `experts.N.` in the name of a weight.
pub(crate) fn layer_of_expert(name: &str) -> Option<&str> {
    let (layer, rest) = name.strip_suffix(".weight")?.rsplit_once("experts.")?;
    is_number(rest.split_once('.')?.0).then_some(layer)
}

/// `a.b.c`, `b.c` and `c`.
pub(crate) fn endings_of(module: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(module), |ending| Some(ending.split_once('.')?.1))
}
