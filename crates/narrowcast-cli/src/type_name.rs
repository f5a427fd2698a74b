//! Type names as users write them.

use narrowcast::{Element, Scheme, System, TypeNames};
use narrowcast_checkpoint::{Engine, GgufMix};

use crate::print::Printer;

/// For clap.
pub(crate) fn element(name: &str) -> Result<Element, String> {
    name.parse().map_err(|error| explain(name, error))
}

/// Adds the nearest known name to the error for an unknown one.
pub(crate) fn explain(name: &str, error: narrowcast::Error) -> String {
    if !error.is_unknown_name() {
        return error.to_string();
    }
    if name.parse::<Scheme>().is_ok_and(|scheme| written_schemes().any(|known| known == scheme)) {
        return "it is a scheme with scales, not a type; use `narrowcast quantize`".into();
    }
    if name.parse::<GgufMix>().is_ok() {
        return "it is one of llama.cpp's mixes, not a type; use `narrowcast quantize`".into();
    }
    let name = name.to_ascii_lowercase();
    let spellings = TypeNames::ALL.iter().flat_map(|row| {
        let others = System::ALL.iter().filter_map(|&system| row.name_in(system));
        let short = row.name().split_once('_').map(|(_, short)| short);
        [row.name()].into_iter().chain(short).chain(others).map(move |spelling| (row, spelling))
    });
    let nearest = spellings
        .map(|(row, spelling)| {
            (row, strsim::damerau_levenshtein(&name, &spelling.to_ascii_lowercase()))
        })
        .filter(|&(_, distance)| distance <= 1 + name.len() / 5)
        .min_by_key(|&(_, distance)| distance);
    let hint = nearest.map(|(row, _)| format!("did you mean {}? ", row.name())).unwrap_or_default();
    format!("{error}; {hint}`narrowcast types` lists them all")
}

/// Most software means another format by this name, so whoever uses it should hear so.
pub(crate) fn note_if_misleading(printer: &Printer, elements: impl IntoIterator<Item = Element>) {
    if elements.into_iter().any(|element| element == Element::F8E4M3) {
        printer.note(
            "float8_e4m3 is the IEEE-style format, with infinities, up to 240; the E4M3 of PTX, \
             safetensors and most models is float8_e4m3fn, up to 448",
        );
    }
}

/// The schemes that some engine loads.
pub(crate) fn written_schemes() -> impl Iterator<Item = Scheme> {
    let is_written =
        |scheme: &Scheme| Engine::ALL.iter().any(|engine| engine.schemes().contains(scheme));
    Scheme::ALL.iter().copied().filter(is_written)
}
