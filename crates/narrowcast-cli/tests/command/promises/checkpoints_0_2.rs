//! What release 0.2 added to `narrowcast-checkpoint` and `narrowcast-cli`. The compiler is the test.

#![expect(dead_code)]

use std::borrow::Cow;
use std::ffi::OsString;
use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use bytemuck::Pod;
use narrowcast::{Quantized, Scalar, Scheme, TypeNames};
use narrowcast_checkpoint::ggml::Type;
use narrowcast_checkpoint::*;

type Checked<T> = Result<T, Error>;

fn jobs<P: AsRef<Path>, K: Into<String>>() {
    pin! {
        Plan {
            fn repack(P, Output, &RepackOptions) -> Checked<Plan>;
            fn quantize_gguf(P, Output, &GgufQuantizeOptions) -> Checked<Plan>;
            fn into_report(Plan) -> Report;
        }
        CastOptions { fn assume_unscaled(CastOptions, bool) -> CastOptions; }
        DequantizeOptions { fn assume_unscaled(DequantizeOptions, bool) -> DequantizeOptions; }
        QuantizeOptions {
            fn engine(QuantizeOptions, Engine) -> QuantizeOptions;
            fn layer(QuantizeOptions, K, Scheme) -> QuantizeOptions;
            fn calibration(QuantizeOptions, Option<PathBuf>) -> QuantizeOptions;
            fn activations | assume_unscaled(QuantizeOptions, bool) -> QuantizeOptions;
        }
        RepackOptions {
            fn new(Engine) -> RepackOptions;
            fn assume_unscaled(RepackOptions, bool) -> RepackOptions;
        }
        GgufQuantizeOptions {
            fn new(GgufMix) -> GgufQuantizeOptions;
            fn pure(GgufQuantizeOptions, bool) -> GgufQuantizeOptions;
            fn keep(GgufQuantizeOptions, K) -> GgufQuantizeOptions;
            fn layer(GgufQuantizeOptions, K, Type) -> GgufQuantizeOptions;
            fn calibration(GgufQuantizeOptions, Option<PathBuf>) -> GgufQuantizeOptions;
        }
        Engine {
            fn name(Engine) -> &'static str;
            fn schemes(Engine) -> &'static [Scheme];
        }
        GgufMix {
            fn name(GgufMix) -> &'static str;
            fn main_type(GgufMix) -> Type;
        }
    }
    let _: (&[Engine], &[GgufMix]) = (Engine::ALL, GgufMix::ALL);
    constants!(Action => Action: Repack Merge);
    constants!(Engine => Engine: Transformers Vllm Mlx ComfyUi);
    constants!(GgufMix => GgufMix: Q2_K Q2_K_S Q3_K_S Q3_K_M Q3_K_L IQ4_XS IQ4_NL MXFP4_MOE Q4_0 Q4_1
        Q4_K_S Q4_K_M Q5_0 Q5_1 Q5_K_S Q5_K_M Q6_K Q8_0 F16 BF16 F32);
    implements!(Engine: Default);
    implements!(Engine, GgufMix: Copy + Debug + Display + Eq + Hash + FromStr<Err = Error> + Send + Sync);
    implements!(RepackOptions, GgufQuantizeOptions: Clone + Debug + Send + Sync);
}

fn reading<'a, P: AsRef<Path>, T: Scalar + Pod>(weights: &'a Weights) {
    pin!(@ fn printable, (&'a str) -> Cow<'a, str>);
    pin! {
        ReadOptions {
            fn new() -> ReadOptions;
            fn assume_unscaled(ReadOptions, bool) -> ReadOptions;
            fn inspect(&ReadOptions, P) -> Checked<Inspection>;
            fn inspect_values(&ReadOptions, P, &Control) -> Checked<Inspection>;
            fn compare(&ReadOptions, P, P, &Control) -> Checked<Comparison>;
            fn open_weights(&ReadOptions, P) -> Checked<Weights>;
        }
        Weights {
            fn open(P) -> Checked<Weights>;
            fn get(&'a Weights, &str) -> Checked<&'a Weight>;
        }
        Weight {
            fn info(&Weight) -> &TensorInfo;
            fn scheme(&Weight) -> Option<Scheme>;
            fn is_stored_transposed(&Weight) -> bool;
            fn read_values(&Weight) -> Checked<Vec<T>>;
            fn read_quantized(&Weight) -> Checked<Quantized>;
            fn read_ggml_blocks(&Weight) -> Checked<GgmlBlocks>;
        }
        TensorInfo {
            fn block_type(&TensorInfo) -> Option<Type>;
            fn type_name(&TensorInfo) -> &'static str;
        }
    }
    let _: &dyn ExactSizeIterator<Item = &'a Weight> = &weights.iter();
    fields! {
        GgmlBlocks { block_type: Type, bytes: Vec<u8>, tensor_scales: Vec<f32> }
        Statistics { largest_magnitude_f64: f64 }
    }
    implements!(ReadOptions: Default);
    implements!(ReadOptions, Weights, Weight, GgmlBlocks: Clone + Debug + Send + Sync);
}

fn stored_tensors<P: AsRef<Path>, Stop: FnMut() -> bool>() {
    use narrowcast_checkpoint::stored::StoredTensor;
    pin!(@ fn stored::open, (P) -> Checked<Vec<StoredTensor>>);
    pin!(@ fn stored::save, (P, &[(TensorInfo, &[u8])], Option<&[(String, String)]>, Stop) -> Checked<()>);
    pin! {
        StoredTensor {
            fn info(&StoredTensor) -> &TensorInfo;
            fn read_into(&StoredTensor, &mut [u8], Stop) -> Checked<()>;
        }
        TensorInfo { fn new(&str, &'static TypeNames, &[u64]) -> TensorInfo; }
    }
    implements!(StoredTensor: Clone + Debug + Send + Sync);
}

fn command<Arguments, Words, Supervise, Note>()
where
    Arguments: IntoIterator<Item = OsString>,
    Words: IntoIterator<Item: Into<OsString>>,
    Supervise: Fn(Control) -> Control,
    Note: Fn(&str),
{
    use narrowcast_cli::{Failure, call, run};
    pin!(@ fn run, (Arguments) -> u8);
    pin!(@ fn call, (Words, Supervise, Note) -> Result<String, Failure>);
    pin! { Failure { fn job_error(&Failure) -> Option<&Error>; } }
    implements!(Failure: std::error::Error + From<Error> + Send + Sync);
}
