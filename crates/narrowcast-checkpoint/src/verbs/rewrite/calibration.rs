//! Reads what `narrowcast.calibrate` recorded of the inputs of each linear layer.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use narrowcast::Element;

use crate::container::{Tensor, safetensors};
use crate::error::{Error, Result};
use crate::io::SourceFile;
use crate::model::{Selection, is_number};
use crate::values::Values;

const VERSION_KEY: &str = "narrowcast_calibration";
const VERSION: &str = "1";
const MEAN_SQUARE: &str = "input_mean_square";
const LARGEST: &str = "input_max";

const FOREIGN: &str = "it is no calibration of a safetensors model";
const CALIBRATE: &str = "Make one for this model with Python's narrowcast.calibrate.";

pub(super) struct Calibration {
    pub file: Arc<SourceFile>,
    /// By the name of the weight, in the model that is quantized.
    layers: HashMap<Arc<str>, Layer>,
}

struct Layer {
    mean_squares: Tensor,
    largest: Tensor,
}

impl Calibration {
    pub(super) fn open(path: &Path, selection: &Selection) -> Result<Self> {
        let refuse = |cause: &str| Error::in_file(path, cause).fix(CALIBRATE);
        let file = Arc::new(SourceFile::new(path)?);
        let header = safetensors::read_header(&file).map_err(|error| match error.io_kind() {
            Some(_) => error,
            None => refuse(FOREIGN),
        })?;
        match header.metadata.as_ref().and_then(|metadata| metadata.get(VERSION_KEY)) {
            Some(version) if version == VERSION => {}
            Some(version) => {
                return Err(refuse(&format!(
                    "it is a calibration of the unknown version {version}"
                )));
            }
            None => return Err(refuse(FOREIGN)),
        }
        let tensors: HashMap<_, _> =
            header.tensors.iter().map(|tensor| (tensor.module_and_last(), tensor)).collect();
        let modules = header.tensors.iter().map(|tensor| tensor.module_and_last());
        let modules: Vec<_> =
            modules.filter(|&(_, last)| last == MEAN_SQUARE).map(|(module, _)| module).collect();
        let Some(weight_of) = find_naming(&modules, selection) else {
            return Err(refuse("it has none of the model's layers"));
        };

        let lists: HashSet<_> =
            selection.choices.keys().filter_map(|name| numbered_layer(name)).collect();
        let mut layers = HashMap::new();
        for module in modules {
            let weight = weight_of(module);
            let Some((name, choice)) = selection.choices.get_key_value(&*weight) else {
                // A loader has modules that no tensor shows, such as a tied head, but no whole layers.
                let is_in_a_known_list = |layer: &str| {
                    let list = layer.trim_end_matches(|c: char| c.is_ascii_digit());
                    lists.contains(&*format!("{list}0"))
                };
                match numbered_layer(&weight) {
                    Some(layer) if !lists.contains(layer) && is_in_a_known_list(layer) => {
                        return Err(refuse(&format!("it has '{layer}', which the model lacks")));
                    }
                    _ => continue,
                }
            };
            if choice.scheme().is_none() {
                continue;
            }
            let floats = |last, count| match tensors.get(&(module, last)) {
                Some(&tensor)
                    if tensor.dtype.element() == Some(Element::F32)
                        && tensor.shape() == [count] =>
                {
                    Ok(tensor.clone())
                }
                _ => Err(refuse(&format!(
                    "'{module}.{last}' must be {count} float32 values to fit the model"
                ))),
            };
            let mean_squares = floats(MEAN_SQUARE, choice.info().matrix()[1])?;
            layers.insert(name.clone(), Layer { mean_squares, largest: floats(LARGEST, 1)? });
        }
        Ok(Self { file, layers })
    }

    /// The mean square of each of a layer's input channels, as one row.
    pub(super) fn importance(&self, weight: &str) -> Option<Values> {
        self.layers.get(weight).map(|layer| Values::plain(&layer.mean_squares))
    }

    /// The largest magnitude among a layer's inputs.
    pub(super) fn largest_input(&self, weight: &str) -> Result<Option<f32>> {
        let Some(Layer { largest, .. }) = self.layers.get(weight) else { return Ok(None) };
        match Values::plain(largest).first()? {
            value @ 0.0..=f32::MAX => Ok(Some(value)),
            value => Err(largest.error(format_args!("it is {value}")).fix(CALIBRATE)),
        }
    }
}

/// How to name the weight of a calibrated module. A model with a head has a prefix, such as `bert.`,
/// that its base lacks, and transformers loads either from the checkpoint of the other.
fn find_naming(modules: &[&str], selection: &Selection) -> Option<impl Fn(&str) -> String + use<>> {
    let prefix_of = |name: &str| name.split_inclusive('.').next().unwrap_or_default().to_owned();
    let (weight, _) = selection.quantized().next()?;
    let namings = [
        (String::new(), String::new()),
        (
            prefix_of(
                modules
                    .iter()
                    .find(|module| numbered_layer(module).is_some())
                    .or(modules.first())?,
            ),
            String::new(),
        ),
        (String::new(), prefix_of(weight.name())),
    ];
    let namings = namings.map(|(removed, added)| {
        move |module: &str| {
            format!("{added}{}.weight", module.strip_prefix(&removed).unwrap_or(module))
        }
    });
    let is_quantized = |name: String| {
        selection.choices.get(&*name).is_some_and(|choice| choice.scheme().is_some())
    };
    namings
        .into_iter()
        .find(|weight_of| modules.iter().any(|module| is_quantized(weight_of(module))))
}

/// A name up to its first number, as in `model.layers.3`.
fn numbered_layer(name: &str) -> Option<&str> {
    let ends = name.match_indices('.').map(|(end, _)| &name[..end]);
    ends.into_iter().find(|start| start.rsplit('.').next().is_some_and(is_number))
}
