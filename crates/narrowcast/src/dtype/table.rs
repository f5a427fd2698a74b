//! The one table of types and their names.

use super::{DataType as D, TypeCode, TypeNames};
use crate::Element as E;

type Identity = (Option<E>, Option<D>);

const fn float(element: E, data_type: Option<D>) -> Identity {
    (Some(element), data_type)
}

const fn int(bits: u8) -> Identity {
    (Some(E::integer(bits as u32, true)), Some(D::scalar(TypeCode::INT, bits)))
}

const fn uint(bits: u8) -> Identity {
    (Some(E::integer(bits as u32, false)), Some(D::scalar(TypeCode::UINT, bits)))
}

const fn complex(bits: u8) -> D {
    D::scalar(TypeCode::COMPLEX, bits)
}

/// A type that has names, but is no element.
const fn other(lane: D, lanes: u16) -> Identity {
    match lane.with_lanes(lanes) {
        Ok(data_type) => (None, Some(data_type)),
        Err(_) => panic!(),
    }
}

const fn row(
    name: &'static str,
    (element, data_type): Identity,
    onnx_number: u32,
    aliases: &'static [&'static str],
    names: [&'static str; 8],
) -> TypeNames {
    TypeNames { name, element, data_type, names, onnx_number, aliases }
}

/// The second line of a row is Rust, PTX, safetensors, ONNX, PyTorch, NumPy, CUDA and CUTLASS.
#[rustfmt::skip]
pub(super) const ROWS: &[TypeNames] = &[
    row("float64", float(E::F64, Some(D::FLOAT64)), 11, &["fp64"],
        ["f64", "f64", "F64", "DOUBLE", "torch.float64", "float64", "double", "double"]),
    row("float32", float(E::F32, Some(D::FLOAT32)), 1, &["fp32", "single"],
        ["f32", "f32", "F32", "FLOAT", "torch.float32", "float32", "float", "float"]),
    row("tf32", float(E::TF32, None), 0, &["tfloat32"],
        ["TF32", "tf32", "", "", "", "", "", "cutlass::tfloat32_t"]),
    row("float16", float(E::F16, Some(D::FLOAT16)), 10, &["fp16", "half"],
        ["F16", "f16", "F16", "FLOAT16", "torch.float16", "float16", "__half", "cutlass::half_t"]),
    row("bfloat16", float(E::BF16, Some(D::BFLOAT16)), 16, &[],
        ["BF16", "bf16", "BF16", "BFLOAT16", "torch.bfloat16", "bfloat16", "__nv_bfloat16", "cutlass::bfloat16_t"]),
    row("float8_e3m4", float(E::F8E3M4, Some(D::FLOAT8_E3M4)), 0, &["e3m4"],
        ["F8E3M4", "", "", "", "", "float8_e3m4", "", ""]),
    row("float8_e4m3", float(E::F8E4M3, Some(D::FLOAT8_E4M3)), 0, &[],
        ["F8E4M3", "", "", "", "", "float8_e4m3", "", ""]),
    row("float8_e4m3b11fnuz", float(E::F8E4M3B11FNUZ, Some(D::FLOAT8_E4M3B11FNUZ)), 0, &["e4m3b11fnuz"],
        ["F8E4M3B11FNUZ", "", "", "", "", "float8_e4m3b11fnuz", "", ""]),
    row("float8_e4m3fn", float(E::F8E4M3FN, Some(D::FLOAT8_E4M3FN)), 17, &["e4m3fn"],
        ["F8E4M3FN", "e4m3", "F8_E4M3", "FLOAT8E4M3FN", "torch.float8_e4m3fn", "float8_e4m3fn", "__nv_fp8_e4m3", "cutlass::float_e4m3_t"]),
    row("float8_e4m3fnuz", float(E::F8E4M3FNUZ, Some(D::FLOAT8_E4M3FNUZ)), 18, &["e4m3fnuz"],
        ["F8E4M3FNUZ", "", "F8_E4M3FNUZ", "FLOAT8E4M3FNUZ", "torch.float8_e4m3fnuz", "float8_e4m3fnuz", "", ""]),
    row("float8_e5m2", float(E::F8E5M2, Some(D::FLOAT8_E5M2)), 19, &["e5m2"],
        ["F8E5M2", "e5m2", "F8_E5M2", "FLOAT8E5M2", "torch.float8_e5m2", "float8_e5m2", "__nv_fp8_e5m2", "cutlass::float_e5m2_t"]),
    row("float8_e5m2fnuz", float(E::F8E5M2FNUZ, Some(D::FLOAT8_E5M2FNUZ)), 20, &["e5m2fnuz"],
        ["F8E5M2FNUZ", "", "F8_E5M2FNUZ", "FLOAT8E5M2FNUZ", "torch.float8_e5m2fnuz", "float8_e5m2fnuz", "", ""]),
    row("float8_e5m3fnu", float(E::F8E5M3FNU, None), 0, &["e5m3fnu", "e5m3"],
        ["F8E5M3FNU", "ue5m3", "", "", "", "float8_e5m3fnu", "__nv_fp8_ue5m3", ""]),
    row("float8_e8m0fnu", float(E::F8E8M0FNU, Some(D::FLOAT8_E8M0FNU)), 24, &["e8m0fnu", "e8m0"],
        ["F8E8M0FNU", "ue8m0", "F8_E8M0", "FLOAT8E8M0", "torch.float8_e8m0fnu", "float8_e8m0fnu", "__nv_fp8_e8m0", "cutlass::float_ue8m0_t"]),
    row("float6_e2m3fn", float(E::F6E2M3FN, Some(D::FLOAT6_E2M3FN)), 27, &["e2m3fn", "e2m3"],
        ["F6E2M3FN", "e2m3", "F6_E2M3", "FLOAT6E2M3", "", "float6_e2m3fn", "__nv_fp6_e2m3", "cutlass::float_e2m3_t"]),
    row("float6_e3m2fn", float(E::F6E3M2FN, Some(D::FLOAT6_E3M2FN)), 28, &["e3m2fn", "e3m2"],
        ["F6E3M2FN", "e3m2", "F6_E3M2", "FLOAT6E3M2", "", "float6_e3m2fn", "__nv_fp6_e3m2", "cutlass::float_e3m2_t"]),
    row("float4_e2m1fn", float(E::F4E2M1FN, Some(D::FLOAT4_E2M1FN)), 23, &["e2m1fn", "e2m1", "fp4", "float4"],
        ["F4E2M1FN", "e2m1", "F4", "FLOAT4E2M1", "", "float4_e2m1fn", "__nv_fp4_e2m1", "cutlass::float_e2m1_t"]),
    row("int1", int(1), 0, &["i1"],
        ["Int<1>", "", "", "", "torch.int1", "int1", "", ""]),
    row("int2", int(2), 26, &["i2"],
        ["Int<2>", "", "", "INT2", "torch.int2", "int2", "", "cutlass::int2b_t"]),
    row("int3", int(3), 0, &["i3"],
        ["Int<3>", "", "", "", "torch.int3", "", "", "cutlass::int3b_t"]),
    row("int4", int(4), 22, &["i4"],
        ["Int<4>", "s4", "", "INT4", "torch.int4", "int4", "", "cutlass::int4b_t"]),
    row("int5", int(5), 0, &["i5"],
        ["Int<5>", "", "", "", "torch.int5", "", "", ""]),
    row("int6", int(6), 0, &["i6"],
        ["Int<6>", "", "", "", "torch.int6", "", "", "cutlass::int6b_t"]),
    row("int7", int(7), 0, &["i7"],
        ["Int<7>", "", "", "", "torch.int7", "", "", ""]),
    row("int8", int(8), 3, &["Int<8>", "byte"],
        ["i8", "s8", "I8", "INT8", "torch.int8", "int8", "int8_t", "int8_t"]),
    row("int16", int(16), 5, &["short"],
        ["i16", "s16", "I16", "INT16", "torch.int16", "int16", "int16_t", "int16_t"]),
    row("int32", int(32), 6, &["int", "intc"],
        ["i32", "s32", "I32", "INT32", "torch.int32", "int32", "int32_t", "int32_t"]),
    row("int64", int(64), 7, &["long", "longlong"],
        ["i64", "s64", "I64", "INT64", "torch.int64", "int64", "int64_t", "int64_t"]),
    row("uint1", uint(1), 0, &["u1"],
        ["UInt<1>", "", "", "", "torch.uint1", "uint1", "", "cutlass::uint1b_t"]),
    row("uint2", uint(2), 25, &["u2"],
        ["UInt<2>", "", "", "UINT2", "torch.uint2", "uint2", "", "cutlass::uint2b_t"]),
    row("uint3", uint(3), 0, &["u3"],
        ["UInt<3>", "", "", "", "torch.uint3", "", "", "cutlass::uint3b_t"]),
    row("uint4", uint(4), 21, &[],
        ["UInt<4>", "u4", "", "UINT4", "torch.uint4", "uint4", "", "cutlass::uint4b_t"]),
    row("uint5", uint(5), 0, &["u5"],
        ["UInt<5>", "", "", "", "torch.uint5", "", "", ""]),
    row("uint6", uint(6), 0, &["u6"],
        ["UInt<6>", "", "", "", "torch.uint6", "", "", "cutlass::uint6b_t"]),
    row("uint7", uint(7), 0, &["u7"],
        ["UInt<7>", "", "", "", "torch.uint7", "", "", ""]),
    row("uint8", uint(8), 2, &["UInt<8>", "ubyte"],
        ["u8", "u8", "U8", "UINT8", "torch.uint8", "uint8", "uint8_t", "uint8_t"]),
    row("uint16", uint(16), 4, &["ushort"],
        ["u16", "u16", "U16", "UINT16", "torch.uint16", "uint16", "uint16_t", "uint16_t"]),
    row("uint32", uint(32), 12, &["uintc"],
        ["u32", "u32", "U32", "UINT32", "torch.uint32", "uint32", "uint32_t", "uint32_t"]),
    row("uint64", uint(64), 13, &["ulonglong"],
        ["u64", "u64", "U64", "UINT64", "torch.uint64", "uint64", "uint64_t", "uint64_t"]),
    row("bool", other(D::BOOL, 1), 9, &[],
        ["bool", "pred", "BOOL", "BOOL", "torch.bool", "bool", "bool", "bool"]),
    row("complex32", other(complex(32), 1), 0, &["chalf"],
        ["", "", "", "", "torch.complex32", "complex32", "", ""]),
    row("complex64", other(complex(64), 1), 14, &["cfloat"],
        ["", "", "C64", "COMPLEX64", "torch.complex64", "complex64", "cuFloatComplex", "cutlass::complex<float>"]),
    row("complex128", other(complex(128), 1), 15, &["cdouble"],
        ["", "", "", "COMPLEX128", "torch.complex128", "complex128", "cuDoubleComplex", "cutlass::complex<double>"]),
    row("bcomplex32", other(D::scalar(TypeCode::BCOMPLEX, 32), 1), 0, &[],
        ["", "", "", "", "", "bcomplex32", "", ""]),
    row("float32x2", other(D::FLOAT32, 2), 0, &[],
        ["", "f32x2", "", "", "", "", "float2", ""]),
    row("float16x2", other(D::FLOAT16, 2), 0, &[],
        ["", "f16x2", "", "", "", "", "__half2", ""]),
    row("bfloat16x2", other(D::BFLOAT16, 2), 0, &[],
        ["", "bf16x2", "", "", "", "", "__nv_bfloat162", ""]),
    row("float8_e4m3fnx2", other(D::FLOAT8_E4M3FN, 2), 0, &[],
        ["", "e4m3x2", "", "", "", "", "__nv_fp8x2_e4m3", ""]),
    row("float8_e4m3fnx4", other(D::FLOAT8_E4M3FN, 4), 0, &[],
        ["", "e4m3x4", "", "", "", "", "__nv_fp8x4_e4m3", ""]),
    row("float8_e5m2x2", other(D::FLOAT8_E5M2, 2), 0, &[],
        ["", "e5m2x2", "", "", "", "", "__nv_fp8x2_e5m2", ""]),
    row("float8_e5m2x4", other(D::FLOAT8_E5M2, 4), 0, &[],
        ["", "e5m2x4", "", "", "", "", "__nv_fp8x4_e5m2", ""]),
    row("float8_e8m0fnux2", other(D::FLOAT8_E8M0FNU, 2), 0, &[],
        ["", "ue8m0x2", "", "", "", "", "__nv_fp8x2_e8m0", ""]),
    row("float8_e8m0fnux4", other(D::FLOAT8_E8M0FNU, 4), 0, &[],
        ["", "", "", "", "", "", "__nv_fp8x4_e8m0", ""]),
    row("float6_e2m3fnx2", other(D::FLOAT6_E2M3FN, 2), 0, &[],
        ["", "e2m3x2", "", "", "", "", "__nv_fp6x2_e2m3", ""]),
    row("float6_e2m3fnx4", other(D::FLOAT6_E2M3FN, 4), 0, &[],
        ["", "e2m3x4", "", "", "", "", "__nv_fp6x4_e2m3", ""]),
    row("float6_e3m2fnx2", other(D::FLOAT6_E3M2FN, 2), 0, &[],
        ["", "e3m2x2", "", "", "", "", "__nv_fp6x2_e3m2", ""]),
    row("float6_e3m2fnx4", other(D::FLOAT6_E3M2FN, 4), 0, &[],
        ["", "e3m2x4", "", "", "", "", "__nv_fp6x4_e3m2", ""]),
    row("float4_e2m1fnx2", other(D::FLOAT4_E2M1FN, 2), 0, &[],
        ["", "e2m1x2", "", "", "torch.float4_e2m1fn_x2", "", "__nv_fp4x2_e2m1", ""]),
    row("float4_e2m1fnx4", other(D::FLOAT4_E2M1FN, 4), 0, &[],
        ["", "e2m1x4", "", "", "", "", "__nv_fp4x4_e2m1", ""]),
];
