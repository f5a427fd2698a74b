//! Dequantizes one tensor: by a dense loop where it has one, and otherwise panel by panel.

use fearless_simd::Level;

use super::decode;
use super::dense::{self, Buffers, DETOUR};
use super::general::{self, GeneralDecoder};
use super::steps::{Steps, read_steps};
use super::sweep::{Context, ExpressLoop, Sweeper};
use crate::block::codec::Codec;
use crate::block::codes::Codes;
use crate::block::panel::{Panel, PanelSize};
use crate::bulk::{Plan, Side};
use crate::simd::has_express_loops;
use crate::simd::isa::Stores;
use crate::simd::wide::{Brain, Half, Single};
use crate::{Cast, Element, QuantizedView};

/// The loops that dequantize to one type. It is made at compile time, so no others are compiled.
pub(in crate::block) struct TargetLoops {
    value_bits: usize,
    dense: Option<[dense::DequantizeLoop; dense::LOOPS]>,
    finish: Plan,
    pub(super) by_codes: [DecodingLoops; Codes::ALL.len()],
}

#[derive(Clone, Copy)]
pub(super) struct DecodingLoops {
    pub express: Option<ExpressLoop>,
    pub widen: Plan,
}

impl TargetLoops {
    #[inline]
    pub(in crate::block) const fn select(target: Element) -> Self {
        #[inline]
        const fn of(codes: Codes, target: Element) -> DecodingLoops {
            let express = match target {
                Element::F32 => Some(decode::select::<Single>(codes)),
                Element::BF16 => Some(decode::select::<Brain>(codes)),
                Element::F16 => Some(decode::select::<Half>(codes)),
                _ => None,
            };
            DecodingLoops { express, widen: general::widening(codes.traits().element) }
        }
        let mut by_codes = [of(Codes::ALL[0], target); _];
        let mut index = 1;
        while index < Codes::ALL.len() {
            by_codes[index] = of(Codes::ALL[index], target);
            index += 1;
        }
        let finish =
            Plan::new(Side::unpacked(Element::F32), Side::unpacked(target), Cast::new(), false);
        let dense = match target {
            Element::F32 => Some(dense::dequantize_loops::<Single>()),
            Element::BF16 => Some(dense::dequantize_loops::<Brain>()),
            Element::F16 => Some(dense::dequantize_loops::<Half>()),
            _ => None,
        };
        Self { value_bits: 8 * target.bytes(), dense, finish, by_codes }
    }
}

pub(in crate::block) struct Dequantize<'a> {
    pub level: Level,
    pub stores: Stores<'a>,
    pub loops: &'a TargetLoops,
    pub view: &'a QuantizedView<'a>,
}

impl<'a> Dequantize<'a> {
    /// `values` has the length of the tensor.
    #[inline(always)]
    pub(in crate::block) fn run(&self, values: &mut [u8]) {
        let QuantizedView { ref layout, elements, scales, tensor_scale } = *self.view;
        let (Some(loops), Some(index)) = (&self.loops.dense, dense::index(self.level, layout))
        else {
            return self.run_panels(values);
        };
        let done = loops[index](
            self.level,
            self.stores,
            &Codec::new(layout.scheme(), tensor_scale),
            &mut Buffers { values, elements, scales },
        );
        if done < layout.count() {
            self.resume(loops[index], done, values);
        }
    }

    /// Takes turns between the panels and a dense loop that stopped after `done` elements.
    #[inline(never)]
    fn resume(&self, dense: dense::DequantizeLoop, mut done: usize, values: &mut [u8]) {
        let QuantizedView { ref layout, elements, scales, tensor_scale } = *self.view;
        let value_bytes = self.loops.value_bits / 8;
        while done < layout.count() {
            // The dense loop may have written some of this piece.
            self.stores.fence();
            let piece = layout.piece(done..layout.count().min(done + DETOUR));
            let view = QuantizedView {
                layout: piece.layout,
                elements: &elements[piece.elements.clone()],
                scales: &scales[piece.scales.clone()],
                tensor_scale,
            };
            Dequantize { view: &view, ..*self }.run_panels(&mut values[done * value_bytes..]);
            done += piece.layout.count();
            let rest = &mut Buffers {
                values: &mut values[done * value_bytes..],
                elements: &elements[piece.elements.end..],
                scales: &scales[piece.scales.end..],
            };
            done +=
                dense(self.level, self.stores, &Codec::new(layout.scheme(), tensor_scale), rest);
        }
    }

    fn run_panels(&self, values: &mut [u8]) {
        // Nothing is read twice, so a panel is as large as it can be.
        const SIZE: PanelSize = PanelSize { flat_log2: 20, tall_log2: 24, fewest_blocks: 1 };
        let QuantizedView { ref layout, elements, scales, tensor_scale } = *self.view;
        let scheme = layout.scheme();
        let codes = scheme.codes.traits();
        let codec = Codec::new(scheme, tensor_scale);
        let express = self.loops.by_codes[scheme.codes as usize]
            .express
            .filter(|_| has_express_loops(self.level));
        let mut steps = Steps::default();
        let mut general = None;
        for panel in layout.panels(SIZE) {
            let scales = &scales[panel.scales(scheme.bytes_per_block())];
            if let Some(run) = express
                && read_steps(self.level, &codec, scales, decode::unit(codes), &mut steps)
            {
                let mut sweeper = Sweeper {
                    run,
                    source: elements,
                    source_bits: codes.bits,
                    target: values,
                    target_bits: self.loops.value_bits,
                    losses: None,
                };
                let context = Context {
                    level: self.level,
                    stores: self.stores,
                    codes,
                    cast: Cast::new(),
                    steps: &steps.steps,
                    reciprocals: &[],
                    reciprocals_are_exact: false,
                    offset: scheme.offset(),
                    offsets: &steps.offsets,
                };
                if sweeper.sweep(&panel, &context) {
                    continue;
                }
            }
            self.decode_generally(&mut general, &panel, scales, &mut steps, values);
        }
    }

    #[inline(never)]
    fn decode_generally(
        &self,
        decoder: &mut Option<GeneralDecoder<'a>>,
        panel: &Panel,
        scales: &[u8],
        steps: &mut Steps,
        values: &mut [u8],
    ) {
        // An express loop may have written some of the panel.
        self.stores.fence();
        let codec = Codec::new(self.view.layout.scheme(), self.view.tensor_scale);
        read_steps(self.level, &codec, scales, 1.0, steps);
        let widen = &self.loops.by_codes[codec.scheme.codes as usize].widen;
        decoder
            .get_or_insert_with(|| {
                GeneralDecoder::new(
                    self.level,
                    codec.scheme,
                    widen,
                    &self.loops.finish,
                    self.stores,
                )
            })
            .decode(panel, steps, self.view.elements, values);
    }
}
