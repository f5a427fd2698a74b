//! Safe calls on host slices, which copy to the device and back.

use narrowcast::{BlockSource, Cast, Converter, QuantizedView, Quantizer, Scalar};

use crate::error::{Error, Result};
use crate::{Addresses, Buffer, Gpu, Job};

impl Gpu {
    /// Like [`narrowcast::convert`].
    ///
    /// # Errors
    ///
    /// If the slices differ in length, and as for [`Job::convert`] and [`launch`](Self::launch).
    pub fn convert<S: Scalar, T: Scalar>(
        &self,
        source: &[S],
        target: &mut [T],
        cast: Cast,
    ) -> Result<()> {
        let job = Job::convert(&Converter::between(S::ELEMENT, T::ELEMENT, cast), source.len())?;
        check_lengths(&job, [size_of_val(source), size_of_val(target), 0])?;
        self.run(&job, &self.private_copy(source)?, None)?.download_codes(target)
    }

    /// Like [`Quantizer::quantize_into`], errors included.
    ///
    /// # Errors
    ///
    /// Also as for [`Job::quantize`] and [`launch`](Self::launch).
    pub fn quantize_into<'a, T: BlockSource>(
        &self,
        quantizer: &Quantizer,
        values: &[T],
        row_length: usize,
        elements: &'a mut [u8],
        scales: &'a mut [u8],
    ) -> Result<QuantizedView<'a>> {
        let mut quantizer = *quantizer;
        let scheme = quantizer.settings()?.scheme;
        let source = self.private_copy(values)?;
        if scheme.has_tensor_scale() {
            let mut largest = [0.0_f32];
            self.run(&Job::largest_magnitude(T::ELEMENT, values.len())?, &source, None)?
                .download(&mut largest)?;
            if !largest[0].is_finite() {
                // The CPU names the first such value.
                return Ok(quantizer.quantize_into(values, row_length, elements, scales)?);
            }
            if quantizer.settings()?.tensor_scale.is_none() {
                quantizer = quantizer.largest_magnitude(largest[0]);
            }
        }
        let job = Job::quantize(&quantizer, T::ELEMENT, values.len(), row_length)?;
        check_lengths(&job, [size_of_val(values), elements.len(), scales.len()])?;
        let device_scales = self.private_zeros(scales.len())?;
        self.run(&job, &source, Some(&device_scales))?.download(elements)?;
        device_scales.download(scales)?;
        let layout = scheme.layout(values.len(), row_length)?;
        Ok(QuantizedView::new(layout, elements, scales, quantizer.settings()?.tensor_scale)?)
    }

    /// Like [`QuantizedView::dequantize_into`].
    ///
    /// # Errors
    ///
    /// If `values` has another length than the tensor, and as for [`Job::dequantize`] and
    /// [`launch`](Self::launch).
    pub fn dequantize_into<T: Scalar>(
        &self,
        tensor: QuantizedView<'_>,
        values: &mut [T],
    ) -> Result<()> {
        let job = Job::dequantize(tensor.layout(), tensor.tensor_scale(), T::ELEMENT)?;
        check_lengths(&job, [tensor.elements().len(), size_of_val(values), tensor.scales().len()])?;
        let elements = self.private_copy(tensor.elements())?;
        let scales = self.private_copy(tensor.scales())?;
        self.run(&job, &elements, Some(&scales))?.download_codes(values)
    }

    fn private_copy<T: Scalar>(&self, values: &[T]) -> Result<Buffer<'_>> {
        // SAFETY: only `run` uses the buffer, on this stream, which lives as long as the `Gpu`.
        Ok(unsafe { self.upload(values)?.on_stream(self.stream.cast()) })
    }

    fn private_zeros(&self, length: usize) -> Result<Buffer<'_>> {
        // SAFETY: as in `private_copy`.
        Ok(unsafe { self.zeros(length)?.on_stream(self.stream.cast()) })
    }

    /// Returns the target. The other buffers have the job's lengths.
    fn run(
        &self,
        job: &Job,
        source: &Buffer<'_>,
        scales: Option<&Buffer<'_>>,
    ) -> Result<Buffer<'_>> {
        let target = self.private_zeros(job.target_bytes())?;
        let addresses = Addresses::new(source.address(), target.address())
            .scales(scales.map_or(0, Buffer::address));
        // SAFETY: the buffers are separate and have the job's lengths. Freeing one waits for the job.
        unsafe { self.launch(job, addresses, self.stream.cast()) }?;
        Ok(target)
    }
}

fn check_lengths(job: &Job, lengths: [usize; 3]) -> Result<()> {
    let mut buffers =
        ["source", "target", "buffer of scales"].into_iter().zip(lengths).zip(job.lengths);
    buffers.try_for_each(|((name, actual), expected)| Error::check_length(name, expected, actual))
}
