//! What 0.2 adds to the library's API. The compiler is the test: nothing here runs. The traits behind
//! its new features are in the library's own `released_traits.rs`.

#![expect(dead_code, clippy::extra_unused_lifetimes, clippy::type_complexity)]

use std::fmt::Debug;
use std::hash::Hash;
use std::ops::Range;

use narrowcast::*;

type Checked<T> = Result<T, Error>;

/// Each of these must stay a `const fn`.
const fn constant<T: Scalar>(
    value: T,
    scheme: Scheme,
    converter: &Converter,
    error: &Error,
    weights: &[f32],
) {
    let _: u64 = ulp_distance::<T>(value, value);
    let _: u64 = Element::BF16.ulp_distance(0_u64, 0_u64);
    let _: Option<usize> = swizzled_bytes([0_usize; 2]);
    let _: Option<Offset> = scheme.offset();
    let _: Option<&'static [f32]> = scheme.codebook();
    let _: bool = scheme.has_adjustable_group();
    let _: &'static [ScaleRule] = scheme.scale_rules();
    let _: [u32; 2] = [converter.source_stride_bits(), converter.target_stride_bits()];
    let _: bool = error.is_unknown_name();
    let _: WeightedQuantizer<'_> = Quantizer::new(scheme).importance(weights);
}

fn schemes() {
    let _: [Scheme; 8] = [
        Scheme::INT8,
        Scheme::AFFINE2,
        Scheme::AFFINE3,
        Scheme::AFFINE4,
        Scheme::AFFINE5,
        Scheme::AFFINE6,
        Scheme::AFFINE8,
        Scheme::NF4,
    ];
    let _: [Offset; 2] = [Offset::Added, Offset::ZeroPoint];
    let _: fn(Scheme, Offset) -> Checked<Scheme> = Scheme::with_offset;
    let _: [fn(&[u8], [usize; 2], &mut [u8]) -> Checked<()>; 2] = [swizzle, unswizzle];
}

fn settings(settings: QuantizerSettings) {
    let _: fn(&Quantizer) -> Checked<QuantizerSettings> = Quantizer::settings;
    let _: Scheme = settings.scheme;
    let _: ScaleRule = settings.scale_rule;
    let _: Cast = settings.cast;
    let _: Option<TensorScale> = settings.tensor_scale;
    let _: Option<f32> = settings.largest_magnitude;
    let _: f32 = settings.smallest_scale;
}

fn tensors<'a, 'w, B: BlockSource>() {
    let _: fn(BlockLayout, Vec<u8>, Vec<u8>, Option<TensorScale>) -> Checked<Quantized> =
        Quantized::new;
    let _: fn(&QuantizedView<'a>, Range<usize>) -> Checked<QuantizedView<'a>> = QuantizedView::rows;

    type IntoBuffers<'a, 'w, B, R> =
        fn(&WeightedQuantizer<'w>, &[B], usize, &'a mut [u8], &'a mut [u8]) -> Checked<R>;
    let _: fn(&WeightedQuantizer<'w>, &[B], usize) -> Checked<Quantized> =
        WeightedQuantizer::quantize;
    let _: IntoBuffers<'a, 'w, B, QuantizedView<'a>> = WeightedQuantizer::quantize_into;
    let _: IntoBuffers<'a, 'w, B, QuantizedView<'a>> = WeightedQuantizer::par_quantize_into;
    let _: IntoBuffers<'a, 'w, B, (QuantizedView<'a>, Losses)> =
        WeightedQuantizer::quantize_into_counted;
}

fn traits() {
    fn plain<T: Copy + Debug + Send + Sync>() {}
    fn comparable<T: PartialEq>() {}
    fn key<T: Eq + Hash>() {}
    plain::<(Offset, QuantizerSettings, WeightedQuantizer<'_>)>();
    comparable::<QuantizerSettings>();
    key::<Offset>();
}
