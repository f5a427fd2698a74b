//! Quantizes one tensor: by a dense loop where it has one, and otherwise panel by panel.

use fearless_simd::Level;

use super::dense::{self, Buffers, DETOUR};
use super::general::{self, GeneralEncoder, NarrowingLoops};
use super::measure::{self, Measure, MeasureLoop, Verdict};
use super::steps::Steps;
use super::sweep::{Context, ExpressLoop, Sweeper};
use super::{affine, encode, search};
use crate::block::BlockLayout;
use crate::block::codec::Chooser;
use crate::block::codes::Codes;
use crate::block::importance::Importance;
use crate::block::panel::{Panel, PanelSize};
use crate::bulk::Plan;
use crate::simd::has_express_loops;
use crate::simd::isa::Stores;
use crate::simd::lanes::MAX_LANES;
use crate::simd::wide::{Brain, Half, Single, Wide};
use crate::{Cast, Element, Losses, Rounding, ScaleRule};

/// A value or a block's range is NaN or infinite, and the scheme has no scale to say so.
pub(in crate::block) struct NonFinite;

/// The loops that quantize one type of values, and count the losses or not. It is made at compile
/// time, so no others are compiled.
pub(in crate::block) struct SourceLoops {
    value_bytes: usize,
    counting: bool,
    dense: Option<[dense::QuantizeLoop; dense::LOOPS]>,
    pub(super) measure: MeasureLoop,
    search: MeasureLoop,
    pub(super) measure_ranges: MeasureLoop,
    pub(super) widen: Plan,
    by_codes: [EncodingLoops; Codes::ALL.len()],
}

#[derive(Clone, Copy)]
struct EncodingLoops {
    nearest: Option<ExpressLoop>,
    other_modes: Option<ExpressLoop>,
    narrowing: NarrowingLoops,
}

impl SourceLoops {
    /// `source` is that of a [`BlockSource`](crate::BlockSource).
    #[inline]
    pub(in crate::block) const fn select(source: Element, counting: bool) -> Self {
        match source {
            Element::BF16 => Self::new::<Brain>(source, counting),
            Element::F16 => Self::new::<Half>(source, counting),
            _ => Self::new::<Single>(source, counting),
        }
    }

    const fn new<W: Wide>(source: Element, counting: bool) -> Self {
        const fn of<W: Wide>(codes: Codes, counting: bool) -> EncodingLoops {
            EncodingLoops {
                nearest: encode::select_nearest::<W>(codes, counting),
                other_modes: if counting { None } else { encode::select_other_modes::<W>(codes) },
                narrowing: general::select_narrowing(codes, counting),
            }
        }
        let mut by_codes = [of::<W>(Codes::ALL[0], counting); _];
        let mut index = 1;
        while index < Codes::ALL.len() {
            by_codes[index] = of::<W>(Codes::ALL[index], counting);
            index += 1;
        }
        Self {
            value_bytes: W::BYTES,
            counting,
            dense: if counting { None } else { Some(dense::quantize_loops::<W>()) },
            measure: measure::measure::<W>,
            search: search::search::<W>,
            measure_ranges: affine::measure::<W>,
            widen: general::widening(source),
            by_codes,
        }
    }
}

#[derive(Clone, Copy)]
pub(in crate::block) struct Quantize<'a> {
    pub level: Level,
    pub stores: Stores<'a>,
    pub loops: &'a SourceLoops,
    pub layout: &'a BlockLayout,
    pub chooser: &'a Chooser,
    pub cast: Cast,
    pub importance: Option<&'a Importance<'a>>,
    /// Stands in for the largest magnitude of a block that is the whole tensor.
    pub shared_maximum: Option<f32>,
}

impl<'a> Quantize<'a> {
    /// The buffers have the lengths of the layout.
    #[inline(always)]
    pub(in crate::block) fn run(
        &self,
        values: &[u8],
        elements: &mut [u8],
        scales: &mut [u8],
    ) -> Result<Losses, NonFinite> {
        let Some(dense) = self.dense_loop() else {
            return self.run_panels(values, elements, scales);
        };
        let done =
            dense(self.level, self.stores, self.chooser, &mut Buffers { values, elements, scales });
        if done < self.layout.count() {
            self.resume(dense, done, values, elements, scales)?;
        }
        Ok(Losses::default())
    }

    /// A dense loop rounds ties to even, and does not search.
    #[inline(always)]
    fn dense_loop(&self) -> Option<dense::QuantizeLoop> {
        let is_plain =
            self.cast.rounding == Rounding::TiesToEven && self.chooser.rule != ScaleRule::Search;
        let index = dense::index(self.level, self.layout).filter(|_| is_plain)?;
        Some(self.loops.dense.as_ref()?[index])
    }

    /// Takes turns between the panels and a dense loop that stopped after `done` elements.
    #[inline(never)]
    fn resume(
        &self,
        dense: dense::QuantizeLoop,
        mut done: usize,
        values: &[u8],
        elements: &mut [u8],
        scales: &mut [u8],
    ) -> Result<(), NonFinite> {
        let count = self.layout.count();
        while done < count {
            let piece = self.layout.piece(done..count.min(done + DETOUR));
            let piece_values = &values[done * self.loops.value_bytes..];
            Quantize { layout: &piece.layout, ..*self }.run_panels(
                piece_values,
                &mut elements[piece.elements.clone()],
                &mut scales[piece.scales.clone()],
            )?;
            done += piece.layout.count();
            let rest = &mut Buffers {
                values: &values[done * self.loops.value_bytes..],
                elements: &mut elements[piece.elements.end..],
                scales: &mut scales[piece.scales.end..],
            };
            done += dense(self.level, self.stores, self.chooser, rest);
        }
        Ok(())
    }

    fn run_panels(
        &self,
        values: &[u8],
        elements: &mut [u8],
        scales: &mut [u8],
    ) -> Result<Losses, NonFinite> {
        let scheme = self.layout.scheme();
        let codes = scheme.codes.traits();
        let is_search = self.chooser.rule == ScaleRule::Search;
        // A search has one block in each lane.
        let size = PanelSize {
            flat_log2: 12,
            tall_log2: 17 - self.loops.value_bytes.ilog2(),
            fewest_blocks: if is_search { MAX_LANES } else { 1 },
        };
        if let Some(last_byte) = elements.last_mut() {
            // Nothing else writes its spare bits.
            *last_byte = 0;
        }
        let measure = match scheme.offset() {
            Some(_) => self.loops.measure_ranges,
            None if is_search => self.loops.search,
            None => self.loops.measure,
        };
        let mut steps = Steps::default();
        let mut general = None;
        let mut losses = Losses::default();
        for panel in self.layout.panels(size) {
            let job = Measure {
                level: self.level,
                chooser: self.chooser,
                panel: &panel,
                values: &values[panel.start * self.loops.value_bytes..],
                shared_maximum: self.shared_maximum,
                importance: self.importance.copied(),
            };
            let scales = &mut scales[panel.scales(scheme.bytes_per_block())];
            let verdict = measure(&job, &mut steps, scales);
            if verdict == Verdict::NonFinite && !scheme.scaling.marks_non_finite_blocks() {
                return Err(NonFinite);
            }
            if verdict == Verdict::Usual
                && let Some(run) = self.express_loop(&panel)
            {
                let mut sweeper = Sweeper {
                    run,
                    source: values,
                    source_bits: 8 * self.loops.value_bytes,
                    target: elements,
                    target_bits: codes.bits,
                    losses: self.loops.counting.then_some(&mut losses),
                };
                let context = Context {
                    level: self.level,
                    stores: self.stores,
                    codes,
                    cast: self.cast,
                    steps: &steps.steps,
                    reciprocals: &steps.reciprocals,
                    reciprocals_are_exact: scheme.scaling.is_power_of_two(),
                    offset: scheme.offset(),
                    offsets: &steps.offsets,
                };
                // An encoder accepts all its values, so a panel that it declines is untouched.
                if sweeper.sweep(&panel, &context) {
                    continue;
                }
            }
            losses += self.encode_generally(&mut general, &panel, &steps, values, elements);
        }
        Ok(losses)
    }

    #[inline]
    fn express_loop(&self, panel: &Panel) -> Option<ExpressLoop> {
        let loops = &self.loops.by_codes[self.layout.scheme().codes as usize];
        if !has_express_loops(self.level) {
            return None;
        }
        if self.cast.rounding == Rounding::TiesToEven {
            return loops.nearest;
        }
        let first = self.cast.at(panel.start as u64);
        let last = first.at(((panel.height - 1) * panel.stride + panel.width - 1) as u64);
        loops.other_modes.filter(|_| first.index >> 32 == last.index >> 32)
    }

    #[inline(never)]
    fn encode_generally(
        &self,
        encoder: &mut Option<GeneralEncoder<'a>>,
        panel: &Panel,
        steps: &Steps,
        values: &[u8],
        elements: &mut [u8],
    ) -> Losses {
        let scheme = self.layout.scheme();
        let narrowing = &self.loops.by_codes[scheme.codes as usize].narrowing;
        encoder
            .get_or_insert_with(|| {
                GeneralEncoder::new(self.level, scheme, &self.loops.widen, narrowing, self.cast)
            })
            .encode(panel, steps, values, elements)
    }
}
