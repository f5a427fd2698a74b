//! The jobs that are timed, and what the CPU makes of the same values.

use bytemuck::{Pod, cast_slice, pod_collect_to_vec};
use narrowcast::*;
use narrowcast_cuda::Job;

use crate::inputs::{self, WIDE};
use crate::{Outcome, blocks};

pub(crate) const ROW_LENGTH: usize = 4096;
/// No value is larger.
pub(crate) const LARGEST: f32 = 6.0;

/// What is done to the values of a wide type.
#[derive(Clone, Copy)]
pub(crate) enum Workload {
    Convert(Element, Rounding),
    Quantize(Scheme),
    Search(Scheme),
    LargestMagnitude,
}

/// The bytes that a workload writes.
#[derive(Default)]
pub(crate) struct Results {
    pub target: Vec<u8>,
    pub scales: Vec<u8>,
    pub taken_back: Vec<u8>,
}

pub(crate) fn headline(wide: Element) -> Vec<Workload> {
    let nearest = |to| Workload::Convert(to, Rounding::TiesToEven);
    let stochastic = |to| Workload::Convert(to, Rounding::Stochastic { seed: 7 });
    let mut workloads = match wide {
        Element::F32 => vec![nearest(Element::BF16), stochastic(Element::BF16)],
        Element::BF16 => vec![Workload::LargestMagnitude, stochastic(Element::F8E4M3FN)],
        _ => return Vec::new(),
    };
    workloads.extend([Element::F8E4M3FN, Element::F4E2M1FN].map(nearest));
    workloads.extend([Scheme::MXFP8, Scheme::MXFP4, Scheme::NVFP4].map(Workload::Quantize));
    workloads
}

pub(crate) fn all(wide: Element) -> Vec<Workload> {
    let mut workloads = vec![Workload::LargestMagnitude];
    for to in inputs::formats().filter(|&to| to != wide) {
        let in_every_mode = [Element::BF16, Element::F8E4M3FN, Element::F4E2M1FN].contains(&to);
        let modes = inputs::modes().filter(|&mode| in_every_mode || mode == Rounding::TiesToEven);
        workloads.extend(modes.map(|mode| Workload::Convert(to, mode)));
    }
    for scheme in blocks::schemes() {
        workloads.extend([Workload::Quantize(scheme), Workload::Search(scheme)]);
    }
    workloads
}

impl Workload {
    /// The job from the wide type, and then any that takes its result back, with their names.
    pub(crate) fn jobs(self, wide: Element, count: usize) -> Outcome<Vec<(String, Job)>> {
        let convert = |from, to, mode| Job::convert(&converter(from, to, mode), count);
        let quantize = |scheme| Job::quantize(&self.quantizer(scheme), wide, count, ROW_LENGTH);
        Ok(match self {
            Self::Convert(to, mode @ Rounding::TiesToEven) => vec![
                (format!("{wide} → {to}"), convert(wide, to, mode)?),
                (format!("{to} → {wide}"), convert(to, wide, mode)?),
            ],
            Self::Convert(to, mode) => {
                vec![(format!("{wide} → {to}, {mode}"), convert(wide, to, mode)?)]
            }
            Self::Quantize(scheme) => {
                let tensor_scale = self.quantizer(scheme).settings()?.tensor_scale;
                let back = Job::dequantize(scheme.layout(count, ROW_LENGTH)?, tensor_scale, wide)?;
                vec![
                    (format!("{wide} → {scheme}"), quantize(scheme)?),
                    (format!("{scheme} → {wide}"), back),
                ]
            }
            Self::Search(scheme) => vec![(format!("{wide} → {scheme}, search"), quantize(scheme)?)],
            Self::LargestMagnitude => {
                vec![(format!("{wide} → largest magnitude"), Job::largest_magnitude(wide, count)?)]
            }
        })
    }

    pub(crate) fn on_the_cpu(self, wide: Element, source: &[u8]) -> Outcome<Results> {
        let count = source.len() / wide.bytes();
        match self {
            Self::Convert(to, mode) => {
                let target = inputs::convert(converter(wide, to, mode), source, count);
                let back = converter(to, wide, Rounding::TiesToEven);
                let taken_back = inputs::convert(back, &target, count);
                Ok(Results { target, taken_back, ..Results::default() })
            }
            Self::Quantize(scheme) | Self::Search(scheme) => {
                let typed = [quantize::<f32>, quantize::<BF16>, quantize::<F16>];
                let (_, quantize) = WIDE.into_iter().zip(typed).find(|row| row.0 == wide).unwrap();
                quantize(self.quantizer(scheme), source)
            }
            Self::LargestMagnitude => {
                let widen = converter(wide, Element::F32, Rounding::TiesToEven);
                let values: Vec<f32> = pod_collect_to_vec(&inputs::convert(widen, source, count));
                let largest = values.into_iter().map(f32::abs).fold(0.0, f32::max);
                Ok(Results { target: largest.to_le_bytes().into(), ..Results::default() })
            }
        }
    }

    fn quantizer(self, scheme: Scheme) -> Quantizer {
        let quantizer = Quantizer::new(scheme).largest_magnitude(LARGEST);
        if let Self::Search(_) = self { quantizer.scale_rule(ScaleRule::Search) } else { quantizer }
    }
}

fn converter(from: Element, to: Element, mode: Rounding) -> Converter {
    Converter::between(from, to, Cast::new().rounding(mode)).packed_source(true).packed_target(true)
}

fn quantize<T: BlockSource + Pod>(quantizer: Quantizer, source: &[u8]) -> Outcome<Results> {
    let quantized = quantizer.quantize(&pod_collect_to_vec::<u8, T>(source), ROW_LENGTH)?;
    Ok(Results {
        target: quantized.elements().into(),
        scales: quantized.scales().into(),
        taken_back: cast_slice(&quantized.dequantize::<T>()).into(),
    })
}
