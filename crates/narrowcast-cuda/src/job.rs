//! What to launch, worked out without a GPU.

use narrowcast::{
    BlockLayout, Cast, Converter, Element, QuantizedView, Quantizer, Rounding, TensorScale,
};

use crate::error::{Error, Result};
use crate::{cubin, source};

// `kernels/threads.cuh` has the same constants and the same struct.
pub(crate) const BLOCK_THREADS: u32 = 256;
const THREAD_ELEMENTS: usize = 32;
const THREAD_ELEMENTS_IN_REDUCTION: usize = 256;

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Arguments {
    pub source: u64,
    pub target: u64,
    pub scales: u64,
    pub tensor_scale_address: u64,
    count: u64,
    row_length: u64,
    seed: u64,
    index: u64,
    tensor_scale: f32,
    pub divides: u32,
    smallest_scale: u32,
}

#[derive(Clone, Debug)]
pub(crate) struct Launch {
    pub kernel: String,
    /// Of [`BLOCK_THREADS`] threads.
    pub blocks: usize,
}

/// Work on buffers of one size, for [`Gpu::launch`](crate::Gpu::launch). Buffers are laid out as on
/// the CPU.
#[derive(Clone, Debug)]
pub struct Job {
    pub(crate) launches: Vec<Launch>,
    pub(crate) arguments: Arguments,
    /// Of the source, the target and the scales.
    pub(crate) lengths: [usize; 3],
    pub(crate) alignments: [usize; 3],
    /// Whether the launch must give the address of one.
    pub(crate) lacks_tensor_scale: bool,
}

impl Job {
    /// Converts `count` elements as `converter` would.
    ///
    /// # Errors
    ///
    /// If `f32` does not hold every value of both types, as with `f64` and `i32`, or if no buffer is
    /// that long.
    pub fn convert(converter: &Converter, count: usize) -> Result<Self> {
        let lengths = converter.source_bytes(count).zip(converter.target_bytes(count));
        let (source, target) =
            lengths.ok_or_else(|| Error::new("the element count is too large for any buffer"))?;
        let mut job = Self::new(count, converter.cast(), [source, target, 0]);
        job.push_convert(converter, "unchanged")?;
        Ok(job)
    }

    /// Quantizes `count` values of type `from` as `quantizer` would, into elements and scales.
    ///
    /// A launch cannot return an error about the values. So in NVFP4, as in MX, a block with a NaN or
    /// an infinity gets a NaN scale and elements of zero.
    ///
    /// NVFP4's tensor scale is the quantizer's, if that has one or a largest magnitude. Otherwise the
    /// launch needs [its address](crate::Addresses::tensor_multiplier), and a block to which it gives
    /// no positive, finite step gets a NaN scale too.
    ///
    /// # Errors
    ///
    /// If the scheme is neither MX nor NVFP4, `from` is not `f32`, bf16 or f16, or a setting or size
    /// is wrong.
    pub fn quantize(
        quantizer: &Quantizer,
        from: Element,
        count: usize,
        row_length: usize,
    ) -> Result<Self> {
        let settings = quantizer.settings()?;
        let layout = settings.scheme.layout(count, row_length)?;
        let source = wide(from)?;
        let scheme = source::scheme(settings.scheme)?;
        let lengths = [count * from.bytes(), layout.element_bytes(), layout.scale_bytes()];
        let mut job =
            Self::new(count, settings.cast, lengths).in_blocks(layout, settings.tensor_scale)?;
        let smallest_scale =
            settings.scheme.scale().encode(settings.smallest_scale.into(), Cast::new());
        job.arguments.smallest_scale = smallest_scale as u32;

        let parts = format!("{source}, {scheme}, scale_rule::{}", settings.scale_rule);
        if blocks_fill_rows(layout) {
            job.push(&format!("quantize<{parts}>"), settings.cast, count.div_ceil(THREAD_ELEMENTS));
        } else {
            job.push(&format!("choose_scales<{parts}>"), Cast::new(), layout.scale_bytes());
            let converter = Converter::between(from, settings.scheme.element(), settings.cast);
            job.push_convert(&converter.packed_target(true), &format!("divided<{scheme}>"))?;
        }
        Ok(job)
    }

    /// Dequantizes elements and scales into values of type `to`, as
    /// [`QuantizedView`] would. For NVFP4 without a `tensor_scale`, the launch needs
    /// [its address](crate::Addresses::tensor_multiplier).
    ///
    /// # Errors
    ///
    /// If the scheme is neither MX nor NVFP4, `f32` does not hold every value of `to`, or
    /// [`QuantizedView::new`] would refuse the tensor scale.
    pub fn dequantize(
        layout: BlockLayout,
        tensor_scale: Option<TensorScale>,
        to: Element,
    ) -> Result<Self> {
        let scaling = format!(
            "multiplied<{}, {}>",
            source::scheme(layout.scheme())?,
            blocks_fill_rows(layout)
        );
        let converter = Converter::between(layout.scheme().element(), to, Cast::new());
        let lengths = [
            layout.element_bytes(),
            layout.count().saturating_mul(to.bytes()),
            layout.scale_bytes(),
        ];
        let mut job =
            Self::new(layout.count(), Cast::new(), lengths).in_blocks(layout, tensor_scale)?;
        job.push_convert(&converter.packed_source(true), &scaling)?;
        Ok(job)
    }

    /// Raises the `f32` in the target to the largest magnitude of `count` values, or to NaN if there
    /// is one. That `f32` must be aligned, and start at zero or at an earlier result.
    ///
    /// # Errors
    ///
    /// If `from` is not `f32`, bf16 or f16, or if no buffer is that long.
    pub fn largest_magnitude(from: Element, count: usize) -> Result<Self> {
        let body = format!("largest_magnitude<{}>", wide(from)?);
        let [source, ..] =
            Self::convert(&Converter::between(from, from, Cast::new()), count)?.lengths;
        let mut job = Self::new(count, Cast::new(), [source, size_of::<f32>(), 0]);
        job.alignments[1] = align_of::<f32>();
        job.push(&body, Cast::new(), count.div_ceil(THREAD_ELEMENTS_IN_REDUCTION));
        Ok(job)
    }

    /// Reads a [largest magnitude](Self::largest_magnitude), and writes the value of
    /// [`TensorScale::multiplier_for`] it, or NaN if it is not finite. Both are an aligned `f32`.
    pub fn tensor_multiplier() -> Self {
        Self::tensor_scale("find_tensor_scale<false>")
    }

    /// As [`tensor_multiplier`](Self::tensor_multiplier), for [`TensorScale::divisor_for`].
    pub fn tensor_divisor() -> Self {
        Self::tensor_scale("find_tensor_scale<true>")
    }

    /// The size of what it reads: values, or the elements to dequantize.
    pub fn source_bytes(&self) -> usize {
        self.lengths[0]
    }

    /// The size of what it writes: values, or the quantized elements.
    pub fn target_bytes(&self) -> usize {
        self.lengths[1]
    }

    /// The size of a block format's scales, or else 0.
    pub fn scale_bytes(&self) -> usize {
        self.lengths[2]
    }

    /// Compiles the job's kernels for an architecture such as `sm_90`, and returns their cubins.
    /// This needs NVRTC but no GPU, so it shows whether a job builds for a chip, and what `nvdisasm`
    /// makes of it. The kernels' number, names and arguments are internal, and may change.
    ///
    /// # Errors
    ///
    /// If NVRTC is missing, or does not know the architecture.
    pub fn compile(&self, architecture: &str) -> Result<Vec<Vec<u8>>> {
        let compile = |launch: &Launch| cubin::of(&launch.kernel, architecture, None);
        self.launches.iter().map(compile).collect()
    }

    fn new(count: usize, cast: Cast, lengths: [usize; 3]) -> Self {
        let seed = if let Rounding::Stochastic { seed } = cast.rounding_mode() { seed } else { 0 };
        let arguments =
            Arguments { count: count as u64, seed, index: cast.index(), ..Arguments::default() };
        Self {
            launches: Vec::new(),
            arguments,
            lengths,
            alignments: [1; 3],
            lacks_tensor_scale: false,
        }
    }

    fn tensor_scale(body: &str) -> Self {
        let mut job = Self::new(1, Cast::new(), [size_of::<f32>(), size_of::<f32>(), 0]);
        job.alignments = [align_of::<f32>(); 3];
        job.push(body, Cast::new(), 1);
        job
    }

    fn in_blocks(mut self, layout: BlockLayout, tensor_scale: Option<TensorScale>) -> Result<Self> {
        self.lacks_tensor_scale = layout.scheme().has_tensor_scale() && tensor_scale.is_none();
        if !self.lacks_tensor_scale {
            // A tensor with no elements, so that the CPU's rule for the scale is the only one.
            QuantizedView::new(layout.scheme().layout(0, 0)?, &[], &[], tensor_scale)?;
        }
        self.arguments.row_length = layout.row_length() as u64;
        self.arguments.tensor_scale = tensor_scale.map_or(1.0, TensorScale::value);
        self.arguments.divides = matches!(tensor_scale, Some(TensorScale::Divisor(_))).into();
        Ok(self)
    }

    fn push_convert(&mut self, converter: &Converter, scaling: &str) -> Result<()> {
        let [from, to] = [converter.source(), converter.target()].map(source::element);
        let from_bits = converter.source_stride_bits();
        let to_bits = converter.target_stride_bits();
        let body = format!("convert<{}, {from_bits}, {}, {to_bits}, {scaling}>", from?, to?);
        self.push(
            &body,
            converter.cast(),
            (self.arguments.count as usize).div_ceil(THREAD_ELEMENTS),
        );
        Ok(())
    }

    /// Adds a launch of at least so many threads, unless that is none.
    fn push(&mut self, body: &str, cast: Cast, threads: usize) {
        if threads > 0 {
            let blocks = threads.div_ceil(BLOCK_THREADS as usize);
            self.launches.push(Launch { kernel: source::kernel(body, cast), blocks });
        }
    }
}

/// The C++ name of a type that blocks are quantized from.
fn wide(element: Element) -> Result<String> {
    if ![Element::F32, Element::BF16, Element::F16].contains(&element) {
        return Err(Error::new(format_args!(
            "the values must be float32, bfloat16 or float16, not {element}"
        )));
    }
    source::element(element)
}

fn blocks_fill_rows(layout: BlockLayout) -> bool {
    matches!(layout.scheme().block(), narrowcast::Block::Group(length) if layout.row_length().is_multiple_of(length))
}
